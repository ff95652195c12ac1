#!/bin/bash
# Stands in for a host's service manager: lab-service start|stop|kill|restart|status NAME.
# Like systemd with a simple unit, it does not wait for the daemon to serve.
set -eu
unit=/etc/lab-services/$2
log=/run/lab/logs/$2-$(hostname).log

status() { [ -f "$unit.pid" ] && kill -0 -- "-$(cat "$unit.pid")" 2>/dev/null; }

stop() {
    status && kill "-$1" -- "-$(cat "$unit.pid")"
    while status; do sleep 0.1; done
    rm -f "$unit.pid"
}

start() {
    status && return
    [ -f "$log" ] && mv --backup=numbered "$log" "$log.old"
    touch "$log"
    cd /
    umask 022
    set -m # A process group of its own, which outlives the SSH session.
    nohup sh "$unit" </dev/null >>"$log" 2>&1 &
    echo $! >"$unit.pid"
}

case $1 in
    start | status) "$1" ;;
    stop) stop TERM ;;
    kill) stop KILL ;;
    restart) stop TERM; start ;;
esac
