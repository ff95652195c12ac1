"""Real Hadoop daemons whose only security is what `provision apply` gave them."""

import json
from contextlib import contextmanager
from itertools import count

from tests.lab import REALM, Lab
from tests.lab.hadoop import Hadoop
from tests.lab.hadoop.distribution import VERSION

MASTER, WORKER, EDGE = "master.lab.test", "worker.lab.test", "edge.lab.test"
DAEMONS = {
    MASTER: ["namenode", "resourcemanager", "jobhistory"],
    WORKER: ["datanode", "nodemanager"],
    EDGE: [],
}


class Secured:
    """`roles` gives each host's roles, and `inventory` adds top-level keys."""

    def __init__(self, lab, daemons, roles, inventory):
        self.lab = lab
        self.daemons = daemons
        self._sessions = count(1)
        self._keytabs = {}
        self.inventory = {
            "realm": REALM,
            "kdc": {"backend": "kadmin.local", "servers": [lab.kdc.name]},
            "hosts": [{"name": name, "roles": its_roles} for name, its_roles in roles.items()],
            **inventory,
            # Maven Central has neither libhadoop nor the container executor.
            "hadoop": {"container_executor": False, **inventory.get("hadoop", {})},
        }

    def apply(self, *options):
        return self.lab.provision("apply", "--yes", *options, inventory=json.dumps(self.inventory, indent=1))

    def ticket(self, host, principal, *, user="alice", keytab=None):
        """The environment in which `user` on `host` holds a ticket. With no keytab, the principal is made."""
        name = self.lab.dir / f"session-{next(self._sessions)}"
        if keytab is None:
            if principal not in self._keytabs:
                self._keytabs[principal] = self.lab.keytab(principal).read_bytes()
            keytab = self._keytabs[principal]
        host.write(f"{name}.keytab", keytab, owner=user, mode=0o400)
        env = {"KRB5CCNAME": f"FILE:/tmp/{name.name}"}
        host.run(["kinit", "-kt", f"{name}.keytab", principal], user=user, env=env)
        return env

    def web(self, host, url, env=None, *options):
        """The status and body that curl gets, trusting `export ca` and offering `env`'s ticket."""
        root = self.lab.dir / "root.pem"
        if not root.exists():
            root.write_text(self.lab.provision("export", "ca").stdout)
            root.chmod(0o644)
        login = ["--negotiate", "--user", ":"] if env else []
        curl = ["curl", "-sSL", "--cacert", root, "--write-out", "\n%{http_code}", *login, *options, url]
        body, _, status = host.run(curl, user="alice", env=env).stdout.rpartition("\n")
        return int(status), body


@contextmanager
def secured_cluster(
    daemons=DAEMONS,
    *,
    roles=None,
    inventory=None,
    changes=None,
    before=None,
    version=VERSION,
    jdk=None,
    kind=Hadoop,
    **lab_options,
):
    """A running cluster. `roles` adds roles whose daemons are not started; `before` precedes `apply`."""
    with Lab(list(daemons), own_network=True, **lab_options) as lab:
        all_roles = {name: [*its, *(roles or {}).get(name, [])] for name, its in daemons.items()}
        hadoop = kind(lab, daemons, changes=changes, version=version, jdk=jdk)
        cluster = Secured(lab, hadoop, all_roles, inventory or {})
        if before:
            before(cluster)
        cluster.apply()
        cluster.daemons.start_all()
        yield cluster
