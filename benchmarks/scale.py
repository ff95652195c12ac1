"""Times large inventories, of which one host is real: `python -m benchmarks.scale [HOSTS...]`."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.lab import Lab
from tests.lab.cluster import PROVISION

PLAIN = 'realm: R.TEST\nhosts: ["dn[00001:{count:05}].r.test"]\n'
HADOOP = """\
realm: R.TEST
hadoop: {{}}
groups:
  masters: {{hosts: [m1.r.test], roles: [namenode, resourcemanager, jobhistory, hbase-master, zookeeper]}}
  workers: {{hosts: ["dn[00001:{count:05}].r.test"], roles: [datanode, nodemanager, hbase-regionserver]}}
keytabs: [{{path: /etc/etl/etl.keytab, principals: [etl], hosts: [workers]}}]
"""
MIXED = """\
realm: R.TEST
hadoop: {}
tls: {format: pkcs12}
groups:
  masters: {hosts: [m1.r.test], roles: [namenode, resourcemanager, jobhistory, hbase-master, zookeeper]}
  edge: {hosts: ["edge[1:3].r.test"], roles: [oozie, hue, hive-metastore], load_balancer: lb.r.test}
"""
RACK_ROLES = (
    "datanode, nodemanager",
    "datanode, hbase-regionserver",
    "nodemanager, hive-client",
    "kafka",
    "gateway, flume",
)
RACK_HOSTS = 40
ONE_HOST = "dn00001.r.test"
COMMANDS = {
    "validate": "validate",
    "diff": "diff inventory.yaml",
    "plan": "build --out out --dry-run",
    "build": "build --out out",
    "again": "build --out out",
    "status": "status",
    "report": "report --out report.html",
    "one host": f"apply --limit {ONE_HOST}",
}


def mixed(count):
    """A group and a shared keytab for each rack, and an entry for each host, one in ten with its own path."""
    racks, keytabs, hosts = [], ["keytabs:"], ["hosts:"]
    for rack, first in enumerate(range(1, count + 1, RACK_HOSTS)):
        names = f"dn[{first:05}:{min(first + RACK_HOSTS - 1, count):05}].r.test"
        racks.append(f'  rack{rack}: {{hosts: ["{names}"], roles: [{RACK_ROLES[rack % len(RACK_ROLES)]}]}}')
        keytabs.append(f"- {{path: /etc/etl/{rack}.keytab, principals: [etl{rack}], hosts: [rack{rack}]}}")
    for n in range(1, count + 1):
        own = "" if n % 10 else f", directories: {{keytabs: /etc/keytabs/dn{n}}}"
        aliases = f"[dn{n}.data.r.test, 10.0.{n // 250}.{n % 250}]"
        hosts.append(f"- {{name: dn{n:05}.r.test, aliases: {aliases}{own}}}")
    return MIXED + "\n".join([*racks, *keytabs, *hosts, ""])


SET_UPS = {"plain": PLAIN.format, "hadoop": HADOOP.format, "mixed": mixed}


def measured(argv, folder):
    """Seconds, and peak MB: the command's own, plus the most that was private to its children."""
    start, ended, children = time.perf_counter(), threading.Event(), [0]
    env = {**os.environ, "XDG_CONFIG_HOME": str(folder)}
    process = subprocess.Popen(
        argv, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )

    def watch():
        while not ended.wait(1):
            listed = subprocess.run(
                ["ps", "-ouss=", f"--ppid={process.pid}"], capture_output=True, check=False
            )
            children.append(sum(map(int, listed.stdout.split())))

    threading.Thread(target=watch).start()
    try:
        _, process.returncode, usage = os.wait4(process.pid, 0)
    finally:
        ended.set()
    if process.returncode:
        sys.exit(f"{argv} failed")
    return time.perf_counter() - start, (usage.ru_maxrss + max(children)) / 1024


def uncache(folder):
    """Or a small build would be read from memory, and a large one partly from the disk."""
    os.sync()
    for parent, _, names in os.walk(folder):
        for name in names:
            with Path(parent, name).open("rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def timed(inventory):
    with tempfile.TemporaryDirectory() as folder, Lab([ONE_HOST], realm=False, accounts=["hbase"]):
        Path(folder, "inventory.yaml").write_text(inventory)
        for title, command in COMMANDS.items():
            if title == "again":
                uncache(Path(folder, "out"))
            yield measured([PROVISION, *command.split()], folder)


def references(folder):
    fastest = [
        min(measured(argv, folder)[0] for _ in range(10))
        for argv in ([PROVISION, "--help"], [sys.executable, "-c", "import typer"])
    ]
    print("--help {:.3f} s; importing typer {:.3f} s".format(*fastest))
    pair = "keytool -genkeypair -keystore k.p12 -storepass secret -keyalg EC -dname CN=h -alias"
    print(
        f"keytool, 10 key pairs: {sum(measured([*pair.split(), str(n)], folder)[0] for n in range(10)):.2f} s"
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        references(folder)
    print(f"{'':14}" + "".join(f"{title:>10}" for title in [*COMMANDS, "peak MB"]))
    for name, inventory in SET_UPS.items():
        for count in map(int, sys.argv[1:] or (10, 1000, 10000)):
            results = list(timed(inventory(count=count)))
            times = "".join(f"{seconds:10.2f}" for seconds, _ in results)
            print(f"{name:7}{count:7}{times}{max(memory for _, memory in results):10.0f}", flush=True)


if __name__ == "__main__":
    main()
