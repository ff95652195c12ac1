# Any user can make the files and processes that are read here, so nothing of theirs is ever run.
room=16777216 most_files=4096 largest=4194304
keytab_magic=$(printf '\005\002')

print_place() {
    case $2 in *"$newline"*) ;; *) printf '%s %s\n' "$1" "$2" ;; esac
}

print_daemons() {
    [ -n "$daemons" ] || return 0
    grep '^btime ' /proc/stat
    sockets=$(awk '$4 == "0A" { print "socket:[" $10 "]", $2 }' /proc/net/tcp /proc/net/tcp6 2>/dev/null)
    count=0
    for process in $daemons; do
        process=${process%/*}
        [ $((count += 1)) -le 64 ] || { echo "skipped $process"; break; }
        read -r status 2>/dev/null <"$process/stat" || continue
        printf 'process %s %s %s\n' "${process#/proc/}" "$(stat -c %U "$process")" "${status##*) }"
        for part in exe cwd; do
            echo "part $part"
            readlink "$process/$part" 2>/dev/null | base64
        done
        for part in cmdline environ; do
            echo "part $part"
            head -c 262144 "$process/$part" 2>/dev/null | base64
        done
        own=$(ls -l "$process/fd" 2>/dev/null | grep -o 'socket:.*')
        for socket in $sockets; do
            case $own in *"${socket% *}"*) echo "listens ${socket##*:}" ;; esac
        done
    done
}

# Describes those of the files after $1 that exist. With `read` it sends them, with `keytabs` those that are
# keytabs, with `profile` those that mention a variable, and with `version` what a jar says of its version.
describe() {
    manner=$1 present='' count=0
    shift
    for file; do
        case $file in *[[:cntrl:]]*) continue ;; esac
        [ -f "$file" ] || continue
        [ $((count += 1)) -le "$most_files" ] || { printf 'skipped %s\n' "$file"; break; }
        present=$present$file$newline
    done
    # The caller has set $variables to a pattern of those that it looks for.
    [ -z "$present" ] || [ "$manner" != profile ] || present=$(grep -lE -e "$variables" $present 2>/dev/null)
    [ -n "$present" ] || return 0
    for line in $(stat -L -c '%s:%a:%Y:%U:%G:%n' $present 2>/dev/null); do
        file=/${line#*:/} size=${line%%:*}
        if [ "$manner" = keytabs ]; then
            start=
            if [ -r "$file" ] && [ "$size" -le "$largest" ]; then
                read -r start 2>/dev/null <"$file"
            else
                case ${file##*/} in *keytab*) printf 'skipped %s\n' "$file" ;; esac
            fi
            case $start in "$keytab_magic"*) ;; *) continue ;; esac
        fi
        printf 'file %s\n' "$line"
        cd -P "${file%/*}/" && print_place folder "$PWD"
        [ ! -L "$file" ] || print_place target "$(readlink -f "$file")"
        if [ "$manner" = version ]; then
            echo "part content"
            unzip -p "$file" '*version-info.properties' 2>/dev/null | head -c 4096 | base64
        elif [ "$manner" = list ]; then
            continue
        elif [ -r "$file" ] && [ "$size" -le "$largest" ] && [ "$size" -le "$room" ]; then
            room=$((room - size))
            echo "part content"
            base64 <"$file"
        elif [ "$manner" = keytabs ]; then
            printf 'skipped %s\n' "$file"
        fi
    done
}
