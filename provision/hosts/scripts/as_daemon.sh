# What a playbook's commands are given. This runs under the daemon's account, with $work set.
export WORK="$work" KRB5CCNAME="FILE:$work/tickets"

setting() {
    while IFS= read -r setting_line; do
        case $setting_line in "$1="?*) printf '%s\n' "${setting_line#*=}" && return ;; esac
    done <"$work/settings"
    printf '%s\n' "$2"
}

settings() {
    cat "$work/settings"
}

# Without kinit, Hadoop's tools log in from $KRB5KEYTAB by themselves.
log_in() {
    [ -z "$KRB5KEYTAB" ] || [ -f "$work/tickets" ] || ! command -v kinit >/dev/null ||
        kinit -k -t "$KRB5KEYTAB" -- "$KRB5PRINCIPAL" >&2
}

run_java() {
    [ -x "$java" ] || java=java
    "$java" -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
        ${KRB5_CONFIG:+"-Djava.security.krb5.conf=$KRB5_CONFIG"} "$@"
}
