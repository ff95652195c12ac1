# Waits only so long for a name server or a KDC. One watchdog serves the whole script, since starting
# `timeout` costs as much as most of the programs that it would start.
soon() {
    "$@" &
    echo $! >>"$work/running"
    wait $!
    set -- $?
    echo >>"$work/running"
    return "$1"
}

# Ends a program that has been the last line of its input for three naps.
watchdog() {
    running='' naps=0
    while sleep 5 && [ -d "$work" ] && kill -0 $$; do
        naps=$((naps + 1))
        while read -r line; do running=$line naps=0; done
        [ "$naps" = 3 ] && [ -n "$running" ] && kill -9 "$running"
    done
}

cut_off='' logged_in=''
: >"$work/running"
(exec <"$work/running" >/dev/null 2>&1 && watchdog) &
# A shell that has only just been forked can lose any signal that it could catch.
trap "kill -9 $! 2>/dev/null; rm -rf \"\$work\"" EXIT

# Sets $found to the first line that a program prints. `$(soon ...)` would take a second process.
first_line() {
    soon "$@" >"$work/printed" && IFS= read -r found <"$work/printed"
}

# Prints the address that Java would pick, then what that resolves back to.
look_up() {
    first_line getent ahostsv4 "$1" || first_line getent ahosts "$1" || return
    echo "${found%% *}"
    soon getent hosts "${found%% *}"
}

# Prints an account's entry, then its groups. BusyBox's `id` has no -z.
describe_user() {
    soon getent passwd -- "$1" || return
    soon id -Gnz -- "$1" 2>/dev/null || { echo && soon id -Gn -- "$1" 2>/dev/null; }
    return 0
}

# Prints the entry of the account $1, then those of the other arguments that it cannot read.
unreadable() {
    user=$1
    shift
    first_line getent passwd -- "$user" || return
    echo "$found"
    set -- sh -c 'for path; do [ -r "$path" ] || echo "$path"; done' sh "$@"
    group=${found#*:*:*:}
    # The first way is much the quickest, but needs root and a recent util-linux.
    soon setpriv --reuid "$user" --regid "${group%%:*}" --init-groups "$@" 2>/dev/null || as_user "$user" "$@"
}

# Asks for the unknown principal $1, which needs no key. Fails if the answer is not a KDC's.
reach_kdc() {
    said=$(soon kinit -- "$1" 2>&1)
    set -- $?
    echo "$said"
    case $said in *'not found in Kerberos database'*) return 0 ;; esac
    return $(($1 == 0 ? 1 : $1))
}

# Logs in as $2 from the keytab $1. The first time, prints the KDC's clock and this host's.
log_in() {
    [ -z "$cut_off" ] || return "$cut_off"
    soon kinit -k -t "$1" -- "$2" || return
    [ -n "$logged_in" ] || { klist && date +%s; }
    logged_in=$KRB5CCNAME
}

# Any login that worked can ask which kvno the KDC uses for $1.
kvno_in_use() {
    [ -n "$logged_in" ] && soon kvno -c "$logged_in" -- "$1"
}

# Opens a fresh ticket for $2 with the keytab $1.
open_with() {
    [ -n "$logged_in" ] && soon kvno -c "$logged_in" -k "$1" -- "$2"
}

# Prints the accounts in the group $1, less most of those named in $2. Local ones may have it as their own.
other_members() {
    first_line getent group -- "$1" || return
    entry=${found#*:*:} known=$2
    while IFS=: read -r name _ uid gid _; do
        [ "$gid" != "${entry%%:*}" ] || echo "$name::$uid:"
    done </etc/passwd
    set --
    entry=${entry#*:},
    while [ -n "$entry" ]; do
        name=${entry%%,*} entry=${entry#*,}
        case $known in *" $name "*) ;; *) [ -z "$name" ] || set -- "$@" "$name" ;; esac
    done
    [ $# = 0 ] || soon getent passwd -- "$@"
}

# Prints the files that everyone can read and whose names start like these, but go on.
readable_copies() {
    for original; do
        shift
        for copy in "$original"?*; do
            [ ! -f "$copy" ] || set -- "$@" "$copy"
        done
    done
    [ $# = 0 ] || find -L "$@" -prune -perm -004
}

# Prints checksums of the JVM $1, and of the Kerberos profile $2 with all that it includes.
java_setup() {
    java=$(command -v "$1") && [ -x "$java" ] || return 127
    shift
    seen=''
    for _ in 1 2 3; do
        for profile; do
            case $seen in *"<$profile>"*) continue ;; esac
            seen="$seen<$profile>"
            [ -f "$profile" ] && while read -r word rest || [ -n "$word" ]; do
                case $word in
                include) set -- "$@" "$rest" ;;
                includedir) set -- "$@" "$rest"/* ;;
                esac
            done <"$profile"
        done
    done
    soon cksum -- "$java" "$@"
    return 0
}
