# Prints the Kerberos profile $1, then those that it includes. $2 is the depth.
print_profile() {
    [ -f "$1" ] && [ "$2" -le 8 ] || return 0
    lines=$(sed 's/^/profile /' "$1") || exit
    printf 'profile [none]\n%s\n' "$lines"
    case $lines in *"profile include"*) ;; *) return 0 ;; esac
    for included in $(sed -n 's/^include[[:blank:]]\{1,\}//p' "$1" | tr -d '\r'); do
        print_profile "$included" $(($2 + 1))
    done
    for folder in $(sed -n 's/^includedir[[:blank:]]\{1,\}//p' "$1" | tr -d '\r'); do
        for included in $(find "$folder/" -maxdepth 1 | grep -E '/[A-Za-z0-9_-]+$|/[^./][^/]*\.conf$' | sort); do
            print_profile "$included" $(($2 + 1))
        done
    done
}

print_kerberos() {
    IFS=:
    set -- ${KRB5_CONFIG:-/etc/krb5.conf}
    IFS=$newline
    for profile; do
        print_profile "$profile" 0
    done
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
