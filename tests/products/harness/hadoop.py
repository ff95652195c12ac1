"""The lab's Hadoop, with daemons that `provision restart` can restart."""

import shlex
from pathlib import Path

from tests.hadoop.secured import secured_cluster
from tests.lab import REALM
from tests.lab.hadoop.cluster import ROLES, Hadoop
from tests.products.harness.clients import REPEAT, Loop
from tests.products.harness.services import Service, restart_command

READ_AND_WRITE = Path(__file__).parents[2] / "hadoop/ReadAndWrite.java", REPEAT


class ManagedHadoop(Hadoop):
    def _spawn(self, role, host, script):
        return Service(host, role, script, user=self._starter(role), ready=ROLES[role].ready).start(
            wait=False
        )

    def _kill(self, daemon):
        daemon.kill()

    def _wait(self, role, host):
        self.daemons[role, host].wait()

    def pids(self):
        return {(role, host.name): daemon.pid for (role, host), daemon in self.daemons.items()}


def managed_cluster(daemons, *, inventory=None, **options):
    """Like `secured_cluster`, and the inventory says how to restart each daemon."""
    commands = {
        role: {"restart": {"command": restart_command(role)}} for its in daemons.values() for role in its
    }
    inventory = {**(inventory or {}), "roles": commands | (inventory or {}).get("roles", {})}
    return secured_cluster(daemons, inventory=inventory, kind=ManagedHadoop, **options)


def reading_and_writing(cluster, host, *files, user="alice"):
    """A running client that keeps writing and reading these files."""
    keytab = f"/home/{user}/loop.keytab"
    host.write(keytab, cluster.lab.keytab(user).read_bytes(), owner=user, mode=0o400)
    command = [*cluster.daemons.program(*READ_AND_WRITE), f"{user}@{REALM}", keytab, *files]
    return Loop(host, "reading-and-writing", f"exec {shlex.join(command)}", user=user).start()
