"""Whose a principal is. It is ours by our mark on the KDC, or by `adopt`, and never with another's mark.

In doubt it counts as found: `adopt` undoes that mistake, and nothing undoes a rekey or a deletion.
"""

from provision.engine.reasons import Reason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import MarkPrincipal, Next, SaveRecord
from provision.kdc.marks import is_provisional
from provision.kerberos.key_matching import shares_a_key
from provision.kerberos.retired_keys import is_retired, went_back
from provision.model.kerberos import KdcEntry, Mark
from provision.model.value import replace
from provision.state.schema import PrincipalRecord


def our_mark(snapshot: Snapshot) -> Mark:
    return Mark(snapshot.state.identity, snapshot.desired.kdc.cluster)


def has_our_mark(snapshot: Snapshot, entry: KdcEntry) -> bool:
    if entry.mark is None:
        return is_provisional(entry, our_mark(snapshot))
    return entry.mark.state == snapshot.state.identity


def is_a_neighbours(snapshot: Snapshot, mark: Mark | None) -> bool:
    """The mark of a lost state that this one has replaced counts as none."""
    state = snapshot.state
    return mark is not None and mark.state != state.identity and mark.state not in state.cluster.predecessors


def _is_a_namesake(record: PrincipalRecord, entry: KdcEntry) -> bool:
    """Ours had a mark, so one without it, and with a key that we never had, is somebody's new one."""
    if not record.marked or record.staged or went_back(record, entry) or is_retired(record, entry):
        return False
    is_hidden = entry.keys[0].secret is None
    return not shares_a_key(entry, record.keys) or (is_hidden and entry.changed_at > record.changed_at)


def settle(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry | None) -> Next:
    """Corrects a record that disagrees with the mark."""
    if record.deleted_at is not None:
        return None
    if entry is None:
        is_moot = record.unconfirmed and record.released
        return SaveRecord(name, None, replace(record, unconfirmed=False)) if is_moot else None
    if has_our_mark(snapshot, entry):
        is_settled = record.owned and not record.unconfirmed
        return None if is_settled else SaveRecord(name, None, replace(record, owned=True, unconfirmed=False))
    if record.unconfirmed:
        return SaveRecord(name, Reason.NOT_SURELY_OURS, replace(record, owned=False, unconfirmed=False))
    if record.owned and (is_a_neighbours(snapshot, entry.mark) or _is_a_namesake(record, entry)):
        return SaveRecord(name, Reason.NO_LONGER_OURS, replace(record, owned=False, staged=None, marked=None))
    return None


def marking(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    """For one that was adopted, or made before there were marks, or before the cluster had this name."""
    takes_marks = snapshot.abilities.creates and record.marked is not False
    if record.owned and takes_marks and entry.mark != our_mark(snapshot):
        return MarkPrincipal(name, None if snapshot.abilities.is_ours else Reason.MARK)
    return None


def as_seen(snapshot: Snapshot, record: PrincipalRecord, entry: KdcEntry) -> PrincipalRecord:
    """With what later tells this entry from a restored one, and from a namesake."""
    marked = True if entry.mark and has_our_mark(snapshot, entry) else record.marked
    if (record.changed_at, record.marked) == (entry.changed_at, marked):
        return record
    return replace(record, changed_at=entry.changed_at, marked=marked)
