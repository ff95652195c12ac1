"""Each principal's next step, from its creation to its deletion."""

from collections.abc import Set

from provision.engine import replication
from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import CreatePrincipal, DeletePrincipal, Next, SaveRecord, Wait
from provision.files import upgrade
from provision.kdc.common import SETTLE_SECONDS
from provision.kerberos import krbtgt, neighbours, ownership
from provision.kerberos.kdc_drift import follow, is_unmoved, restore
from provision.kerberos.key_matching import is_current, known_keys, shares_a_key
from provision.kerberos.retired_keys import is_retired, went_back
from provision.kerberos.rotation import RotationPlanner, retire
from provision.model.files import KeytabFile
from provision.model.kerberos import KdcEntry
from provision.model.principal import Principal
from provision.model.value import replace
from provision.state.schema import PrincipalRecord

UNDO_SECONDS = 60


def _is_the_deleted_one(record: PrincipalRecord, entry: KdcEntry) -> bool | None:
    """And not somebody's new principal of the same name. None where the KDC shows too little to tell."""
    shares = shares_a_key(entry, known_keys(record))
    if is_retired(record, entry) or (shares and entry.keys[0].secret):
        return True
    if entry.changed_at and record.changed_at:
        return entry.changed_at < record.changed_at
    return None if shares or not record.keys else False


def deletion(snapshot: Snapshot, name: str) -> Next:
    record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
    if record is None or not (record.released and record.owned):
        return None
    if step := ownership.settle(snapshot, name, record, entry):
        return step
    if record.deleted_at is None:
        return DeletePrincipal(name, Reason.DELETE)
    if entry and not ownership.is_a_neighbours(snapshot, entry.mark):
        is_back = _is_the_deleted_one(record, entry)
        if is_back or (is_back is None and snapshot.now < record.deleted_at + UNDO_SECONDS):
            return DeletePrincipal(name, Reason.DELETE_AGAIN)
        is_recent = snapshot.now < (record.access_ends or 0)
        if is_back is None and is_recent and name not in snapshot.desired.holders:
            return Wait(name, WaitReason.BACK_ON_KDC)
    # A deletion does not wait for the hosts to vouch for our clock, so its time may be far ahead.
    is_recent = snapshot.kdc_seen_at - SETTLE_SECONDS < record.deleted_at <= snapshot.now
    if not snapshot.abilities.is_ours and is_recent:
        return Wait(name, WaitReason.DELETION_SETTLING, record.deleted_at + SETTLE_SECONDS)
    return None


class KeyPlanner:
    def __init__(self, snapshot: Snapshot, behind: Set[tuple[str, str]] | None) -> None:
        self.snapshot = snapshot
        self._rotations = RotationPlanner(snapshot, behind)

    def next_step(self, name: str) -> Next:
        snapshot = self.snapshot
        if Principal.of(name).is_krbtgt:
            return krbtgt.next_step(snapshot, name)
        record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
        if record and (step := ownership.settle(snapshot, name, record, entry)):
            return step
        if step := deletion(snapshot, name):
            return step
        if name not in snapshot.desired.holders:
            return None
        retired = record.retired if record else ()
        if record and record.released:
            if not record.owned:
                return SaveRecord(name, None, replace(record, released=False))
            record = None
        if (
            snapshot.scope.recover
            and snapshot.abilities.is_ours
            and (step := restore(snapshot, name, record, entry))
        ):
            return step
        if entry is None:
            return self._create(name, record)
        return self._with_entry(name, record, entry, retired)

    def _with_entry(
        self, name: str, record: PrincipalRecord | None, entry: KdcEntry, retired: tuple[bytes, ...]
    ) -> Next:
        snapshot = self.snapshot
        if entry.is_keyless:  # Any new key would undo the administrator's lock.
            return None
        if entry.mark and ownership.is_a_neighbours(snapshot, entry.mark):
            # One that hosts already have is kept working until it is replaced.
            has_moved = record and record.keys and not is_unmoved(snapshot, record, entry)
            step = follow(snapshot, name, record, entry) if record and has_moved else None
            return step or Wait(name, WaitReason.A_NEIGHBOURS, detail=neighbours.name_of(entry.mark))
        if record is None and ownership.has_our_mark(snapshot, entry):
            return SaveRecord(name, None, PrincipalRecord(owned=True, retired=retired))
        if record is None:
            return follow(snapshot, name, PrincipalRecord(owned=False, retired=retired), entry)
        return ownership.marking(snapshot, name, record, entry) or self._keep_up(name, record, entry)

    def _keep_up(self, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
        snapshot = self.snapshot
        if went_back(record, entry):
            return follow(snapshot, name, record, entry)
        if record.staged and is_current(entry, record.staged.keys):
            return self._rotations.confirm(name, record, record.staged, entry)
        if not record.keys or not is_unmoved(snapshot, record, entry):
            return follow(snapshot, name, record, entry)
        if (seen := ownership.as_seen(snapshot, record, entry)) is not record:
            return SaveRecord(name, None, seen)
        step = retire(snapshot, name, record, entry) or self._rotations.rotate(name, record, entry)
        return step or replication.wait(snapshot, name, record)

    def _create(self, name: str, record: PrincipalRecord | None) -> Next:
        if not any(self._is_awaited(name, host) for host in self.snapshot.desired.holders[name]):
            return None
        if not self.snapshot.abilities.creates:
            return CreatePrincipal(name, Reason.REQUEST)
        is_lost = record is not None and bool(record.keys)
        return CreatePrincipal(name, Reason.CREATE_AGAIN if is_lost else Reason.CREATE)

    def _is_awaited(self, name: str, host: str) -> bool:
        """The host is there, and may be given a keytab with it."""
        if host not in self.snapshot.facts:
            return False
        deployment, files = self.snapshot.deployment(host), self.snapshot.desired.hosts[host].files
        keytabs = (file for file in files if isinstance(file, KeytabFile) and name in file.principals)
        return not all(upgrade.is_withheld(deployment, file) for file in keytabs)
