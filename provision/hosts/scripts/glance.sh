# Sets $daemons to the /proc/PID/cmdline of each program in $1 whose arguments match the pattern $2.
find_daemons() {
    daemons=
    set +f
    for process in /proc/[0-9]*; do
        read -r name <"$process/comm" || continue
        # A container's paths are not this host's.
        case $1 in *" $name "*) [ "$process/root" -ef / ] && daemons=$daemons$process/cmdline$newline ;; esac
    done 2>/dev/null
    set -f
    [ -z "$daemons" ] || daemons=$(grep -lE -e "$2" $daemons 2>/dev/null)
}

# Sets $present to those of the named files that exist.
existing() {
    set -f
    present=
    for file; do
        case $file in *"$newline"*) ;; *) [ -f "$file" ] && present=$present$file$newline ;; esac
    done
}

# Prints a line for each daemon, and for each of the files named after $2, that differs once it has changed.
glance() {
    find_daemons "$1" "$2"
    shift 2
    [ -z "$daemons" ] || printf 'glance %s\n' $daemons
    existing "$@"
    [ -z "$present" ] || stat -L -c 'glance %d:%i %s:%Y:%Z %n' $present 2>/dev/null
}
