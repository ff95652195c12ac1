"""The keys of the realm's krbtgt and of its trusts. No keytab holds them, so one step changes them.

Their old keys retire as any others do. Until then, whoever stole one can forge tickets with it.
"""

from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import ChangeKrbtgt, Next, SaveRecord, Wait
from provision.kdc.common import krbtgt_of
from provision.kerberos.retired_keys import is_retired, went_back
from provision.kerberos.rotation import moved_to, retire
from provision.model.kerberos import KdcEntry
from provision.model.principal import Principal
from provision.model.value import replace
from provision.state.schema import PrincipalRecord, Rotation


def with_goal(record: PrincipalRecord | None, entry: KdcEntry | None, *, urgent: bool) -> PrincipalRecord:
    if entry is None:
        return PrincipalRecord(owned=True, rotation=Rotation(0))
    record = record or PrincipalRecord(owned=True, keys=entry.current, changed_at=entry.changed_at)
    kvno = entry.keys[0].kvno
    was_dropped = _is_back(record, entry) and not record.oldest_kvno <= kvno < record.kvno
    is_urgent = urgent or was_dropped or bool(record.rotation and record.rotation.urgent)
    return replace(record, rotation=Rotation(kvno, is_urgent))


def _is_back(record: PrincipalRecord, entry: KdcEntry) -> bool:
    return is_retired(record, entry) if record.rotation else went_back(record, entry)


def next_step(snapshot: Snapshot, name: str) -> Next:
    record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
    if record is None:
        return None
    goal, is_trust = record.rotation, name != krbtgt_of(snapshot.desired.kdc.realm)
    if goal and (entry is None or entry.keys[0].kvno <= goal.beyond):
        return ChangeKrbtgt(name, Reason.SET_TRUST_PASSWORD if is_trust else Reason.SET_KEY)
    if entry is None:
        return None
    if _is_back(record, entry):
        if is_trust and not goal:  # The password is not kept, and the other realm has to agree on it.
            return Wait(name, WaitReason.TRUST_KEY_BACK, detail=Principal.of(name).realm)
        return SaveRecord(name, Reason.RETIRED_KEY_BACK, with_goal(record, entry, urgent=False))
    if goal:
        return SaveRecord(name, Reason.FINISH_ROTATION, _finished(snapshot, record, goal, entry))
    if (entry.keys[0].kvno, entry.changed_at) != (record.kvno, record.changed_at):
        return SaveRecord(name, None, _followed(snapshot, record, entry))
    return retire(snapshot, name, record, entry)


def _followed(snapshot: Snapshot, record: PrincipalRecord, entry: KdcEntry) -> PrincipalRecord:
    """The old keys of a change that the KDC's administrator made are the administrator's to drop."""
    kept = tuple(due for due in record.retirements if due[1] <= entry.keys[0].kvno)
    return replace(moved_to(snapshot, record, entry.current, entry), retirements=kept)


def _finished(
    snapshot: Snapshot, record: PrincipalRecord, goal: Rotation, entry: KdcEntry
) -> PrincipalRecord:
    record, kvno = replace(_followed(snapshot, record, entry), rotation=None), entry.keys[0].kvno
    if goal.urgent or entry.keys == entry.current:
        return replace(record, keys=entry.current, retirements=(), oldest_kvno=kvno)
    # No host is asked the time, so a slow clock here must not cut short the tickets that the KDC has issued.
    changed = max(snapshot.now, entry.changed_at)  # MIT's is in seconds.
    # A day more, for a replica that goes on issuing with the old key until it is updated.
    due = changed + max(entry.max_life, entry.max_renewable_life) + DAY
    return replace(record, retirements=(*record.retirements, (due, kvno)))
