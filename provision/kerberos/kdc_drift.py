"""Learns keys that the state does not have, from the KDC or from the hosts' keytabs."""

from keystore import enctypes
from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import Next, RestorePrincipal, SaveRecord, StageKeys, SwitchKeys, TryKeys, Wait
from provision.files.keytab import held_keys
from provision.kerberos.key_matching import is_current, known_keys, same_key
from provision.kerberos.ownership import as_seen
from provision.kerberos.retired_keys import all_retired, went_back
from provision.kerberos.rotation import CLOCK_SKEW, moved_to, rotating
from provision.model.kerberos import KdcEntry, Key
from provision.model.value import replace
from provision.state import ledger
from provision.state.schema import PrincipalRecord, Rotation


def _is_whole(key: Key) -> bool:
    return (
        key.enctype in enctypes.AES
        and key.secret is not None
        and len(key.secret.value) == enctypes.key_size(key.enctype)
    )


def _usable(snapshot: Snapshot, entry: KdcEntry) -> list[Key]:
    allowed = enctypes.AES.union(snapshot.desired.kdc.enctypes)
    return [key for key in entry.current if key.enctype in allowed]


def _left_behind(snapshot: Snapshot, record: PrincipalRecord, entry: KdcEntry) -> tuple[Key, ...]:
    """The keys on record, if a hidden one was set after them. After a removal of keys, kvnos start again."""
    is_later = snapshot.abilities.dates_keys and 0 < record.changed_at < entry.changed_at
    return record.keys if is_later and entry.keys[0].secret is None else ()


def is_unmoved(snapshot: Snapshot, record: PrincipalRecord, entry: KdcEntry) -> bool:
    exported = [key for key in _usable(snapshot, entry) if key.secret]
    is_same = is_current(entry, record.current) and exported in ([], list(record.current))
    return is_same and not _left_behind(snapshot, record, entry)


def restore(snapshot: Snapshot, name: str, known: PrincipalRecord | None, entry: KdcEntry | None) -> Next:
    # Keys are staged in keytabs first, so the newest that every holder has is safe to issue with.
    held = [set(keys) for keys in held_keys(snapshot, name) if keys]
    common = sorted(set.intersection(*held) if held else (), key=lambda key: (-key.kvno, -key.enctype))
    if not common:
        return Wait(name, WaitReason.NO_COMMON_KEY) if held else None
    is_staged = known is not None and common[0] in known_keys(known)
    if entry and (is_staged or common[0].kvno <= entry.keys[0].kvno):
        return None
    record = PrincipalRecord(owned=True, keys=tuple(common), keyed_at=snapshot.now)
    if common[-1].kvno < record.kvno:
        record = replace(record, retirements=((snapshot.now + DAY + CLOCK_SKEW, record.kvno),))
    record = replace(record, rotation=known.rotation if known else None)
    if ledger.is_retired(snapshot.state, "issuing", name, common[0].secret):  # The hosts' disks are old too.
        record = rotating(record, urgent=True)
    return RestorePrincipal(name, Reason.TAKE_FROM_HOSTS, record)


def _unseen(snapshot: Snapshot, name: str) -> tuple[str, ...]:
    holders = snapshot.desired.holders[name]
    return tuple(host for host in holders if host not in snapshot.facts and not snapshot.is_offline(host))


def _with_secrets(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> tuple[Key, ...]:
    """The KDC's current keys. Those that it won't export come from the state or the hosts' keytabs."""
    usable = _usable(snapshot, entry)
    if entry.hides_kvno:
        return ()
    if all(key.secret for key in usable):
        return tuple(usable)
    # A key that cannot be checked is believed only if no holder could contradict it.
    # After a restore of the KDC, the same kvno in a keytab may stand for another key.
    is_credible = not (_unseen(snapshot, name) or (record.retired and record.owned and not record.keys))
    held = [key for keys in held_keys(snapshot, name) for key in keys if is_credible and _is_whole(key)]
    # Some tools label every key 0. Such a key is believed only where there is nothing better.
    unlabelled = [] if record.keys else [replace(k, kvno=usable[0].kvno) for k in held if k.kvno == 0]
    stale = _left_behind(snapshot, record, entry)
    for source in (known_keys(record), held, unlabelled):
        matches = (key for wanted in usable for key in source if same_key(wanted, key))
        found = tuple(dict.fromkeys(key for key in matches if key not in stale))
        if is_current(entry, found) and len(found) == len({key.enctype for key in found}):
            return found
    return ()


def follow(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    """The KDC has a key that we did not expect. It is the authority, so the keytabs follow."""
    if entry.keys[0] not in _usable(snapshot, entry):
        enctype = enctypes.name_of(entry.keys[0].enctype)
        return Wait(name, WaitReason.UNLISTED_ENCTYPE, detail=enctype)
    current = _with_secrets(snapshot, name, record, entry)
    if current and _is_relabelled(record, current):
        return SaveRecord(name, Reason.FOLLOW_KDC, _relabelled(record, current))
    if went_back(record, entry) and (current or record.owned):
        return _follow_back(snapshot, name, record, entry, current)
    if not current:
        return _unknown_key(snapshot, name, record, entry)
    if not record.keys:
        reason = None if record.owned else Reason.USE_EXISTING
        learned = replace(record, keys=current, keyed_at=snapshot.now, staged=None)
        if record.rotation and not (record.keyed_at or record.rotation.beyond or record.staged):
            learned = rotating(learned)  # Adopted and asked to rotate before its key was ever seen.
        return SaveRecord(name, reason, as_seen(snapshot, learned, entry))
    if current[0] in record.current:
        older = tuple(key for key in record.keys if key.kvno < record.kvno)
        return SaveRecord(name, None, replace(record, keys=current + older))
    return SaveRecord(name, Reason.FOLLOW_KDC, moved_to(snapshot, record, current, entry))


def _is_relabelled(record: PrincipalRecord, current: tuple[Key, ...]) -> bool:
    is_same = {key.secret for key in current} == {key.secret for key in record.current}
    return is_same and current[0].kvno != record.kvno and not (record.rotation or record.staged)


def _relabelled(record: PrincipalRecord, current: tuple[Key, ...]) -> PrincipalRecord:
    """The same keys under another kvno, so none is retired."""
    kvno = current[0].kvno
    return replace(
        record,
        keys=current + tuple(key for key in record.keys if key.kvno < min(kvno, record.kvno)),
        retirements=tuple((at, min(kept, kvno)) for at, kept in record.retirements),
        oldest_kvno=min(record.oldest_kvno, kvno),
    )


def _follow_back(
    snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry, current: tuple[Key, ...]
) -> Next:
    """The KDC was restored, or undid a change. Logins fail already, so a gap costs nothing more."""
    retired, kvno = all_retired(record, entry), entry.keys[0].kvno
    is_still_held = bool(current) and kvno < record.kvno and current[0] in record.keys
    if is_still_held or (current and (entry.keys[0].secret or not record.owned)):
        moved = replace(moved_to(snapshot, record, current, entry), retired=retired)
        if not record.owned:
            return SaveRecord(name, Reason.FOLLOW_KDC, moved)
        again = rotating(moved, urgent=not is_still_held, allow_gap=record.rotation is None)
        return SaveRecord(name, Reason.RETIRED_KEY_BACK, again)
    goal = Rotation(
        kvno, urgent=True, allow_gap=True, found=record.rotation.found if record.rotation else None
    )
    keyless = PrincipalRecord(owned=True, rotation=goal, retired=retired, marked=record.marked)
    return SaveRecord(name, Reason.RETIRED_KEY_BACK, as_seen(snapshot, keyless, entry))


def _worth_trying(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> tuple[Key, ...]:
    """The holders' newest keys, if they agree on them, and the KDC is not known to have left them."""
    held = {key for keys in held_keys(snapshot, name) for key in keys if _is_whole(key)}
    kvno = max((key.kvno for key in held), default=0)
    newest = sorted((key for key in held if key.kvno == kvno), key=lambda key: -key.enctype)
    is_stale = not set(newest).isdisjoint(_left_behind(snapshot, record, entry))
    is_agreed = len(newest) == len({key.enctype for key in newest})
    return tuple(newest) if is_agreed and not (is_stale or entry.locked or entry.fault) else ()


def _unknown_key(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    if record.owned and record.staged:
        return SwitchKeys(name, Reason.SET_KEY)
    if record.owned and record.rotation and record.rotation.allow_gap:
        return StageKeys(name, Reason.SET_KEY)
    if record.owned and record.keyed_at and not record.keys:  # We created it, and never heard its key.
        return SaveRecord(name, None, rotating(record, allow_gap=True))
    if entry.hides_kvno and (keys := _worth_trying(snapshot, name, record, entry)):
        return TryKeys(name, Reason.TRY_KEY, keys)
    return Wait(name, WaitReason.KEY_UNKNOWN if record.owned else WaitReason.FOUND_KEY_UNKNOWN)
