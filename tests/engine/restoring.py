"""Backups of the simulated cluster's state and of its hosts' disks, and the ways in which they come back."""

from contextlib import nullcontext

from provision.commands.restore import restore_state
from provision.state.backend import StateBackend
from provision.state.backups import Backup
from provision.state.database import FORMAT_VERSION, connect, rows_of, state_of, unsealed
from provision.state.store import State

# How a state comes back, and so what there is to tell it what it has missed.
OVER_THE_NEWEST = "restored over the newest state"
SAME_MACHINE = "restored in an empty folder"
NEW_MACHINE = "restored on a new machine"
COPIED_BACK = "copied back"
COPIED_TO_NEW_MACHINE = "copied to a new machine"
RESTORES = [OVER_THE_NEWEST, SAME_MACHINE, NEW_MACHINE]
WAYS = [*RESTORES, COPIED_BACK, COPIED_TO_NEW_MACHINE]


class Backend(StateBackend):
    name = "the simulation"

    def __init__(self, cluster, is_there):
        self.cluster, self.is_there = cluster, is_there

    def locked(self):
        return nullcontext()

    def exists(self):
        return self.is_there

    def copy_into(self, database):
        raise NotImplementedError

    def read_file(self, name):
        raise NotImplementedError

    def write_file(self, name, content):
        raise NotImplementedError

    def put(self, image, *, keep_old_as=None):
        self.cluster.step()
        (database := connect()).deserialize(image)
        self.cluster.state, self.is_there = unsealed(database, self.name), True
        self.cluster.step()

    def _copy(self):
        (database := connect()).deserialize(self.cluster.state.database.serialize())
        return State(database, self.cluster.state.seal, "sim")

    def _writable(self):
        return self._copy()


def backup(cluster):
    return Backup(FORMAT_VERSION, cluster.clock.now(), "sim", rows_of(cluster.state), {}), list(cluster.hosts)


def bring_back(cluster, saved, way):
    """The state, and the inventory of its time."""
    state, cluster.hosts = saved[0], list(saved[1])
    cluster.offline &= set(cluster.hosts)
    if way in (OVER_THE_NEWEST, NEW_MACHINE, COPIED_TO_NEW_MACHINE):
        cluster.ledger = {}
    if way in RESTORES:
        backend = Backend(cluster, is_there=way == OVER_THE_NEWEST)
        restore_state(backend, cluster.desired, state, lambda _: None, cluster.ledger)
    else:
        cluster.state = state_of(state.rows)
    cluster.target.contacted.clear()


def put_back(cluster, host, disk):
    cluster.files[host].clear()
    for path, facts in disk.items():
        cluster.put(host, path, facts.content.value, facts.owner, facts.group, facts.mode)
    cluster.excused.add(host)
