# Prints the Kerberos profile $2 at the depth $1, then those that it includes. Starts no program.
print_profile() {
    [ -f "$2" ] && [ -r "$2" ] && [ "$1" -le 8 ] || return 0
    echo 'profile [none]'
    while IFS=$blanks read -r word rest || [ -n "$word" ]; do
        case $word in
        '' | '#'* | ';'*) ;;
        include) set -- "$@" "${rest%"$return"}" ;;
        includedir)
            set +f
            for included in "${rest%"$return"}"/*; do
                case ${included##*/} in *.conf) ;; *[!A-Za-z0-9_-]*) continue ;; esac
                set -- "$@" "$included"
            done
            set -f
            ;;
        *) printf 'profile %s %s\n' "$word" "$rest" ;;
        esac
    done <"$2"
    while [ $# -gt 2 ]; do
        print_profile $(($1 + 1)) "$3"
        depth=$1
        shift 3
        set -- "$depth" '' "$@"
    done
}

print_krb5_conf() {
    IFS=:
    set -- ${KRB5_CONFIG:-/etc/krb5.conf}
    IFS=$newline
    for profile; do
        print_profile 0 "$profile"
    done
}
