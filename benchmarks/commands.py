"""Times each command on real hosts: `python -m benchmarks.commands HOSTS [SET-UP...]`."""

import asyncio
import sys
import tempfile
import threading
import time

from benchmarks.race import timed
from tests.lab import REALM, Lab, wait_for_port
from tests.lab.cluster import PROVISION

ONE_WAY_DELAY = 0.025
RELAY_PORT = 2222
ROLES = """\
hadoop: {{}}
groups:
  masters: {{hosts: [{master}], roles: [namenode, resourcemanager, jobhistory, zookeeper]}}
keytabs: [{{path: /etc/etl/etl.keytab, principals: [etl], hosts: [all]}}]
"""
SETUPS = {
    "plain": ("", ""),
    "hadoop": ("", ROLES),
    "pinned-rsa": ("trust: pinned, key: rsa-2048", ""),
    "far": ("", f"ssh: {{{{user: deploy, jump: 'far.lab.test:{RELAY_PORT}'}}}}\n"),
}
COMMANDS = {
    "apply": "apply",
    "again": "apply",
    "plan": "plan",
    "verify": "verify --only identities",
    "discover": "discover --from hosts --inventory discovered.yaml",
    "restart": "restart --yes",
    "preview": "rotate keys --dry-run",
    "keys": "rotate keys --yes",
    "certs": "rotate certs",
    "remove": "node remove {last} --yes",
    "add": "node add {last} {role}",
}


async def relay(target):
    """A distant bastion: every byte to and from it arrives late."""

    async def forward(reader, writer):
        pending = asyncio.Queue()

        async def deliver():
            while True:
                due, data = await pending.get()
                await asyncio.sleep(due - time.monotonic())
                if not data or writer.is_closing():
                    return writer.close()
                writer.write(data)

        delivery, data = asyncio.create_task(deliver()), True
        while data:
            data = await reader.read(1 << 16)
            pending.put_nowait((time.monotonic() + ONE_WAY_DELAY, data))
        await delivery

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(target, 22)
        await asyncio.gather(forward(reader, far_writer), forward(far_reader, writer), return_exceptions=True)

    await (await asyncio.start_server(connect, "127.0.0.1", RELAY_PORT)).serve_forever()


def start_far_bastion(lab):
    threading.Thread(target=asyncio.run, args=[relay(lab.hosts[0].address)], daemon=True).start()
    wait_for_port("127.0.0.1", RELAY_PORT)
    lab.machine.run("echo 127.0.0.1 far.lab.test >> /etc/hosts")
    with (lab.home / ".ssh/known_hosts").open("a") as known_hosts:
        known_hosts.write(f"[far.lab.test]:{RELAY_PORT} {(lab.dir / 'hostkey.pub').read_text()}")


def measure(setup, count):
    tls, extra = SETUPS[setup]
    with tempfile.TemporaryDirectory() as storage, Lab(count, storage=storage) as lab:
        if setup == "far":
            start_far_bastion(lab)
        roles = "datanode,nodemanager" if setup == "hadoop" else ""
        hosts = "".join(
            f"  - {{name: {name}, roles: [{roles}]}}\n" if roles else f"  - {name}\n" for name in lab.names
        )
        head = f"realm: {REALM}\nkdc: {{backend: kadmin.local}}\ntls: {{reload_seconds: 0, {tls}}}\n"
        (lab.work / "inventory.yaml").write_text(f"{head}hosts:\n{hosts}{extra.format(master=lab.names[0])}")
        (lab.work / "hosts").write_text("\n".join(lab.names))
        fill = {"last": lab.names[-1], "role": roles and f"--role {roles}"}
        return [timed(lab, f"{PROVISION} {command.format(**fill)}") for command in COMMANDS.values()]


def main():
    count = int(sys.argv[1])
    print(f"{count:5} hosts " + "".join(f"{title:>9}" for title in COMMANDS))
    for setup in sys.argv[2:] or SETUPS:
        print(f"{setup:12}" + "".join(f"{seconds:9.1f}" for seconds in measure(setup, count)), flush=True)


if __name__ == "__main__":
    main()
