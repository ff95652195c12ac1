"""Each principal's next step, from its creation to its deletion."""

from collections.abc import Set

from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import CreatePrincipal, DeletePrincipal, Next, SaveRecord, Wait
from provision.kerberos.kdc_drift import follow, is_unmoved, restore
from provision.kerberos.key_matching import is_current, known_keys, shares_a_key
from provision.kerberos.ownership import Ownership
from provision.kerberos.rotation import SETTLE_SECONDS, RotationPlanner
from provision.model.value import replace
from provision.state.schema import PrincipalRecord

UNDO_SECONDS = 60


def deletion(snapshot: Snapshot, name: str) -> Next:
    record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
    if record is None or record.unconfirmed or not (record.released and record.owned):
        return None
    if record.deleted_at is None:
        return DeletePrincipal(name, Reason.DELETE)
    # A principal of the same name with other keys is somebody's new one.
    if entry and (shares_a_key(entry, known_keys(record)) or not record.keys):
        is_proved = bool(record.keys) and entry.keys[0].secret is not None
        if is_proved or snapshot.now < record.deleted_at + UNDO_SECONDS:
            return DeletePrincipal(name, Reason.DELETE_AGAIN)
        if name not in snapshot.desired.holders:
            return Wait(name, WaitReason.BACK_ON_KDC)
    if not snapshot.abilities.is_ours and snapshot.kdc_seen_at < record.deleted_at + SETTLE_SECONDS:
        return Wait(name, WaitReason.DELETION_SETTLING, record.deleted_at + SETTLE_SECONDS)
    return None


class KeyPlanner:
    def __init__(self, snapshot: Snapshot, behind: Set[tuple[str, str]] | None) -> None:
        self.snapshot = snapshot
        self._ownership = Ownership(snapshot)
        self._rotations = RotationPlanner(snapshot, behind)

    def next_step(self, name: str) -> Next:
        snapshot = self.snapshot
        record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
        if record and record.unconfirmed and (step := self._ownership.settle(name, record)):
            return step
        if step := deletion(snapshot, name):
            return step
        if name not in snapshot.desired.holders:
            return None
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
        if record is None:
            return follow(snapshot, name, PrincipalRecord(owned=False), entry)
        if record.staged and is_current(entry, record.staged.keys):
            return self._rotations.confirm(name, record, record.staged, entry)
        if not record.keys or not is_unmoved(snapshot, record, entry):
            return follow(snapshot, name, record, entry)
        return self._rotations.retire(name, record, entry) or self._rotations.rotate(name, record, entry)

    def _create(self, name: str, record: PrincipalRecord | None) -> Next:
        if not any(host in self.snapshot.facts for host in self.snapshot.desired.holders[name]):
            return None
        if not self.snapshot.abilities.creates:
            return CreatePrincipal(name, Reason.REQUEST)
        is_lost = record is not None and bool(record.keys)
        return CreatePrincipal(name, Reason.CREATE_AGAIN if is_lost else Reason.CREATE)
