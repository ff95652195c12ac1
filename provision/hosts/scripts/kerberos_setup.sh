print_kerberos() {
    print_krb5_conf
    if command -v kinit >/dev/null && command -v kvno >/dev/null; then echo kinit; fi
}

# The version of the JVM $1, from its files: any user can run a program called java, so we never run theirs.
java_version() {
    for release in "${1%/bin/java}/release" "${1%/jre/bin/java}/release"; do
        [ -f "$release" ] && head -c 4096 "$release" | sed -n 's/^JAVA_VERSION="\([0-9.]*\).*/\1/p' | grep . && return
    done
    [ -f "${1%/bin/java}/lib/rt.jar" ] || [ -f "${1%/bin/java}/jre/lib/rt.jar" ] && echo 1.8
}

print_jvms() {
    if java=$(command -v java); then
        java=$(readlink -f "$java")
        version=$(java_version "$java" || "$java" -version 2>&1 | sed -n 's/.* version "\([0-9.]*\).*/\1/p')
        printf 'java %s %s\n' "${version%%"$newline"*}" "$java"
    fi
    set +f
    set -- /proc/[0-9]*/exe
    set -f
    for java in $(ls -l "$@" 2>/dev/null | sed -n 's/ (deleted)$//; s|.*/exe -> \(/.*/java\)$|\1|p' | sort -u); do
        version=$(java_version "$java")
        printf 'java %s %s\n' "${version%%"$newline"*}" "$java"
    done
}
