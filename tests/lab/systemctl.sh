#!/bin/sh
# Stands in for systemctl on a lab host, which has no systemd. It goes by the installed unit file:
# its command, environment, type, conflicts and assertions, and the folders that it may write to.
verb=$1 unit=${2%.service}.service
pid_file=/var/lib/lab-units/$unit
wanted=/etc/systemd/system/multi-user.target.wants/$unit
for file in "/etc/systemd/system/$unit" "/lib/systemd/system/$unit"; do
    [ ! -e "$file" ] || break
done
[ -s "$file" ] || { echo "Unit $unit not found." >&2; exit 5; }

value() { sed -n "s/^$1=//p" "$file"; }
is_active() { [ -s "$pid_file" ] && kill -0 "$(cat "$pid_file")" 2>/dev/null; }

stop() {
    ! is_active || kill -TERM "-$(cat "$pid_file")"
    while is_active; do sleep 0.02; done
}

start() {
    ! is_active || return 0
    for other in $(value Conflicts); do "$0" stop "$other"; done
    forbidden=$(value AssertPathExists | sed -n 's/^!//p')
    [ ! -e "$forbidden" ] || { echo "Assertion failed on job for $unit." >&2; exit 1; }
    script="set -ae; cd /"
    for each in $(value EnvironmentFile); do script="$script; [ ! -e ${each#-} ] || . ${each#-}"; done
    if [ "$(value ReadOnlyDirectories)" = / ]; then
        for each in $(value ReadWriteDirectories); do
            case ${each#-} in /var/lib/*) script="$script; mount --bind ${each#-} ${each#-}" ;; esac
        done
        script="$script; mount -o remount,bind,ro /etc; mount -o remount,bind,ro /var"
    fi
    mkdir -p "${pid_file%/*}"
    set -- env -i PATH=/usr/sbin:/usr/bin setsid unshare --mount sh -c "$script; exec $(value ExecStart)"
    if [ "$(value Type)" = forking ]; then
        rm -f "$(value PIDFile)"
        "$@" </dev/null >>"$pid_file.log" 2>&1 || { echo "Job for $unit failed." >&2; exit 1; }
        until [ -s "$(value PIDFile)" ]; do sleep 0.02; done
        cp "$(value PIDFile)" "$pid_file"
    else
        "$@" </dev/null >>"$pid_file.log" 2>&1 &
        echo $! >"$pid_file"
        until kill -0 "-$!" 2>/dev/null || ! is_active; do sleep 0.02; done
    fi
}

case $verb in
start) start ;;
stop) stop ;;
restart) stop && start ;;
is-active) is_active ;;
enable) mkdir -p "${wanted%/*}" && ln -sf "$file" "$wanted" ;;
disable) rm -f "$wanted" ;;
is-enabled) [ -L "$wanted" ] ;;
reset-failed) ;;
*) echo "Unknown command verb $verb." >&2; exit 1 ;;
esac
