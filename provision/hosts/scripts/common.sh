# Functions for every script. Files are only ever named from inside their folder, once `enter` has
# proved which folder that is, so a link that appears later cannot lead anywhere else.
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
unset CDPATH
umask 077
newline='
'
# Lists are lines.
IFS=$newline
set -f
redirected='' last_walked=''
seen='' # What stat has printed: the owner of a file exists.

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Sets $target to what the link $1 points at, if no other user can have made it.
trusted_link() {
    link=$(stat -c '%u %h %i %z' -- "$1") && target=$(readlink -- "$1") || exit
    case $link in
    "0 1 "* | "$(id -u) 1 "*) [ "$link" = "$(stat -c '%u %h %i %z' -- "$1")" ] && return ;;
    esac
    fail "${PWD%/}/$1 is a link that does not belong to root, so it is not followed." \
        "Remove it, or if it is yours run chown -h root on it."
}

# Changes to the folder $1. If it is absent, runs $2 with the name of each missing part.
enter() {
    [ "$1" = "$last_walked" ] && real=$last_reached || real=$1
    cd -P -- "$real" 2>/dev/null && [ "$PWD" = "$real" ] && return
    cd / || exit
    rest=$1 links=0
    while [ -n "$rest" ]; do
        part=${rest%%/*}
        case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
        if [ -z "$part" ] || [ "$part" = . ]; then
            continue
        elif [ "$part" = .. ]; then
            cd -P .. || exit
        elif [ -L "$part" ]; then
            [ $((links += 1)) -le 40 ] || fail "$1 leads into a loop of links."
            trusted_link "$part"
            case $target in /*) cd / ;; esac
            rest=$target/$rest
        elif [ -e "$part" ]; then
            step_into "$part"
        else
            "${2:-false}" "$part" || return
        fi
    done
    last_walked=$1 last_reached=$PWD
}

step_into() {
    expected=${PWD%/}/$1
    [ -d "$1" ] || fail "$expected is not a folder."
    cd -P "./$1" 2>/dev/null || fail "could not open $expected: permission denied. Log in as root, or use sudo."
    [ "$PWD" = "$expected" ] || fail "$expected was swapped for a link while it was in use."
}

# Removes the new files, keys among them, that a killed install left in this folder.
remove_stale_staging() {
    set +f
    set -- ./.provision-staging-*
    set -f
    for stale; do
        [ -d "$stale" ] && [ ! -L "$stale" ] && [ -O "$stale" ] || continue
        [ "$stale" != "./$staging" ] && [ -d "/proc/${stale##*-}" ] || rm -rf "$stale"
    done
}

# For each of these files that is a link, tells the caller where it leads, to ask again.
redirect_links() {
    for file; do
        [ -L "$file" ] || continue
        trusted_link "${file#./}"
        case $target in /*) ;; *) target=${PWD%/}/$target ;; esac
        printf 'link %s%s\n' "${file#./}" "$target"
        redirected=yes
    done
}

# Fails unless standard input is the file $1 itself, and not something that a link led to.
opened_directly() {
    [ "$(readlink /proc/self/fd/0)" = "${PWD%/}${1#.}" ] || fail "${PWD%/}${1#.} was replaced while it was in use."
}

# Prints each of the accounts that the database $1 (passwd or group) lacks.
missing_accounts() {
    database=$1
    shift
    for account; do
        case $seen in *":$database=$account:"*) continue ;; esac
        "is_in_$database" "$account" || getent "$database" "$account" >/dev/null 2>&1 ||
            printf 'missing %s %s\n' "$database" "$account"
    done
}

# These two start no program, and may miss an account. The shell looks up ~NAME by itself.
is_in_passwd() {
    case $1 in [!A-Za-z_]* | *[!A-Za-z0-9._-]*) return 1 ;; esac
    eval "home=~$1"
    [ "$home" != "~$1" ]
}

is_in_group() {
    while IFS=: read -r name rest; do [ "$name" != "$1" ] || return 0; done </etc/group
    return 1
} 2>/dev/null
