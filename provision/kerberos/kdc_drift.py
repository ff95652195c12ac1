"""Learns keys that the state does not have, from the KDC or from the hosts' keytabs."""

from keystore import enctypes
from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import Next, RestorePrincipal, SaveRecord, StageKeys, SwitchKeys, Wait
from provision.files.keytab import held_keys
from provision.kerberos.key_matching import is_current, known_keys, same_key
from provision.kerberos.rotation import moved_to, rotating
from provision.model.kerberos import KdcEntry, Key
from provision.model.value import replace
from provision.state.schema import PrincipalRecord


def _is_whole(key: Key) -> bool:
    return (
        key.enctype in enctypes.AES
        and key.secret is not None
        and len(key.secret.value) == enctypes.key_size(key.enctype)
    )


def _usable(snapshot: Snapshot, entry: KdcEntry) -> list[Key]:
    allowed = enctypes.AES.union(snapshot.desired.kdc.enctypes)
    return [key for key in entry.current if key.enctype in allowed]


def is_unmoved(snapshot: Snapshot, record: PrincipalRecord, entry: KdcEntry) -> bool:
    exported = [key for key in _usable(snapshot, entry) if key.secret]
    return is_current(entry, record.current) and exported in ([], list(record.current))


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
    return RestorePrincipal(name, Reason.TAKE_FROM_HOSTS, record)


def _with_secrets(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> tuple[Key, ...]:
    """The KDC's current keys. Those that it won't export come from the state or the hosts' keytabs."""
    usable = _usable(snapshot, entry)
    if all(key.secret for key in usable):
        return tuple(usable)
    # A key that cannot be checked is believed only if no holder could contradict it.
    all_seen = all(
        host in snapshot.facts or snapshot.is_offline(host) for host in snapshot.desired.holders[name]
    )
    held = [key for keys in held_keys(snapshot, name) for key in keys if all_seen and _is_whole(key)]
    # Some tools label every key 0. Such a key is believed only where there is nothing better.
    unlabelled = [] if record.keys else [replace(k, kvno=usable[0].kvno) for k in held if k.kvno == 0]
    for source in (known_keys(record), held, unlabelled):
        found = tuple(dict.fromkeys(key for wanted in usable for key in source if same_key(wanted, key)))
        if is_current(entry, found) and len(found) == len({key.enctype for key in found}):
            return found
    return ()


def follow(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    """The KDC has a key that we did not expect. It is the authority, so the keytabs follow."""
    if entry.keys[0] not in _usable(snapshot, entry):
        enctype = enctypes.name_of(entry.keys[0].enctype)
        return Wait(name, WaitReason.UNLISTED_ENCTYPE, detail=enctype)
    current = _with_secrets(snapshot, name, record, entry)
    if not current:
        return _unknown_key(snapshot, name, record, entry)
    if not record.keys:
        reason = None if record.owned else Reason.USE_EXISTING
        return SaveRecord(name, reason, replace(record, keys=current, keyed_at=snapshot.now, staged=None))
    if current[0] in record.current:
        older = tuple(key for key in record.keys if key.kvno < record.kvno)
        return SaveRecord(name, None, replace(record, keys=current + older))
    moved = moved_to(snapshot, record, current, entry)
    if current[0].kvno <= record.kvno and record.owned and (record.rotation or current[0] in record.keys):
        moved = rotating(moved)  # The KDC went back to a key that we had reason to replace.
    return SaveRecord(name, Reason.FOLLOW_KDC, moved)


def _unknown_key(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    if record.owned and record.staged:
        return SwitchKeys(name, Reason.SET_KEY)
    if record.owned and (not record.keys or (record.rotation and record.rotation.allow_gap)):
        if record.rotation is None or not record.rotation.allow_gap:
            return SaveRecord(name, None, rotating(record, allow_gap=True))
        return StageKeys(name, Reason.SET_KEY)
    return Wait(name, WaitReason.KEY_UNKNOWN if record.owned else WaitReason.FOUND_KEY_UNKNOWN)
