"""Shell code for a temporary folder that holds keys or tickets, by the rules of keystore/scratch.py."""

from keystore.scratch import MEMORY, PREFIX_IN_MEMORY, PREFIX_ON_DISK

_PLACES = (f"{MEMORY}/{PREFIX_IN_MEMORY}", f'"${{TMPDIR:-/tmp}}"/{PREFIX_ON_DISK}')

# Starts no program unless it finds such a folder, and cannot see the process that holds it.
REMOVE_ABANDONED = f"""case $- in *f*) globbing=-f ;; *) globbing=+f ;; esac
set +f
for left in {" ".join(f"{place}????????" for place in _PLACES)}; do
if [ -d "$left" ] && [ ! -L "$left" ] && [ -O "$left" ]; then
{{ read -r holder <"$left/.pid" && [ "/proc/$holder/fd/8" -ef "$left" ]; }} 2>/dev/null ||
{{ {{ flock -n 8 && rm -rf "$left"; }} 8<"$left"; }} 2>/dev/null
fi
done
set "$globbing"
"""

# Sets $work. The script's children inherit the lock, so the folder stays while any of them runs.
WORK_FOLDER = f"""{REMOVE_ABANDONED}work=
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT PIPE TERM
until [ -d "$work" ]; do
work=$(mktemp -d {_PLACES[0]}XXXXXXXX 2>/dev/null || mktemp -d {_PLACES[1]}XXXXXXXX) || exit
{{ command exec 8<"$work" && flock -s 8; }} 2>/dev/null
done
{{ IFS=' ' read -r holder _ </proc/self/stat && echo "$holder" >"$work/.pid"; }} 2>/dev/null || :
"""
