# Describes the files here that are named after $2, which lists the digests that need no content.
# No file of more than $1 bytes is read.
look() {
    limit=$1 known=$2 present='' readable=''
    shift 2
    remove_stale_staging
    redirect_links "$@"
    for file; do
        [ -e "$file" ] && [ ! -L "$file" ] && present=$present$file$newline
    done
    [ -n "$present" ] || return 0
    facts=$(stat -c '%s:%f:%h:%u:%g:passwd=%U:group=%G:%n' ./ $present) || exit
    seen=$seen$facts
    printf 'stat %s\n' $facts
    for line in $facts; do
        case ${line#*:} in 8???:*) [ "${line%%:*}" -le "$limit" ] && readable=$readable./${line##*/}$newline ;; esac
    done
    [ -n "$readable" ] || return 0
    digests=$(sha256sum $readable) || exit
    for line in $digests; do
        printf 'digest %s\n' "$line"
        case $known in *"$line$newline"*) continue ;; esac
        file=./${line##*/}
        { opened_directly "$file" && base64; } <"$file" || exit
    done
}
