"""Times provision and its peers, each on a fresh cluster: `python -m benchmarks.race HOSTS [PEER...]`."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.lab import Lab
from tests.lab.cache import cached
from tests.lab.cluster import PROVISION
from tests.lab.machine import run
from tests.lifecycle.hosts import keytabs_work

PEERS = Path(__file__).with_name("peers")
CONTENDERS = ("provision", "tuned-shell", "pyinfra", "ansible", "bare-logins")


def peer_programs():
    def install(folder):
        run([sys.executable, "-m", "venv", folder])
        run([folder / "bin/pip", "install", "-q", "-r", PEERS / "requirements.txt"], timeout=900)

    return cached("peers", [PEERS / "requirements.txt"], install) / "bin"


def command(name):
    build = f"sh {PEERS}/build.sh hosts && "
    if name == "ansible":
        options = "-f 16 -i hosts -e out=$PWD -e ansible_python_interpreter=/usr/bin/python3"
        return f"{build} ANSIBLE_PIPELINING=1 {peer_programs()}/ansible-playbook {options} {PEERS}/push.yml"
    if name == "pyinfra":
        return f"{build} {peer_programs()}/pyinfra -y inventory.py {PEERS}/push_pyinfra.py"
    return {
        "provision": f"{PROVISION} apply",
        "tuned-shell": f"sh {PEERS}/tuned_shell.sh hosts",
        "bare-logins": f"{sys.executable} {PEERS}/bare_logins.py hosts",
    }[name]


def timed(lab, line):
    """Under the usual soft limit on open files."""
    start = time.perf_counter()
    run(["sh", "-c", f"ulimit -Sn 1024 && {line}"], cwd=lab.work, env=lab.environment(), timeout=3600)
    return time.perf_counter() - start


def own_cpu():
    """Seconds used by the commands that have ended. What hosts do for them is not counted."""
    return os.times().children_user + os.times().children_system


def race(name, count):
    line = command(name)
    with tempfile.TemporaryDirectory() as storage, Lab(count, storage=storage) as lab:
        (lab.work / "hosts").write_text("\n".join(lab.names) + "\n")
        (lab.work / "inventory.py").write_text(f"nodes = {lab.names!r}\n")
        (lab.work / "inventory.yaml").write_text(lab.inventory())
        before = own_cpu()
        seconds = [timed(lab, line), own_cpu() - before, timed(lab, line)]
        if name == "provision":
            seconds.append(timed(lab, f"{PROVISION} rotate keys --yes"))
        if name != "bare-logins" and not keytabs_work(lab, *lab.hosts[:: max(1, count // 10)]):
            sys.exit(f"{name} left a keytab that does not work")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int)
    parser.add_argument("peers", nargs="*", default=CONTENDERS[1:], help=", ".join(CONTENDERS[1:]))
    parser.add_argument("--rounds", type=int, default=1, help="the median of this many, taking turns")
    arguments = parser.parse_args()
    times = {name: [] for name in ("provision", *arguments.peers)}
    for _ in range(arguments.rounds):
        for name in times:
            times[name].append(race(name, arguments.hosts))
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in times.items()
    }
    *ours, rotation = medians["provision"]
    print(f"{arguments.hosts:5} hosts {'first run':>17}{'its CPU here':>17}{'no change':>17}")
    for name, theirs in medians.items():
        cells = (f"{their:8.2f} s {their / our:5.2f}x" for their, our in zip(theirs, ours, strict=False))
        print(f"{name:12}{''.join(cells)}")
    print(f"rotate keys {rotation:8.2f} s, {rotation / ours[0]:.2f} times a first run")


if __name__ == "__main__":
    main()
