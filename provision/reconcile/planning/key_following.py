"""Learns keys that the state does not have, from the KDC or from the hosts' keytabs."""

from keystore import enctypes
from provision.model.kerberos import KdcEntry, Key
from provision.model.ledger import PrincipalRecord
from provision.model.value import replace
from provision.reconcile.planning.key_matching import is_current, known_keys, same_key
from provision.reconcile.planning.key_rotation import moved_to, rotating
from provision.reconcile.planning.keytabs import held_keys
from provision.reconcile.steps import (
    Next,
    Remember,
    RestorePrincipal,
    StageKeys,
    SwitchKeys,
    Wait,
)
from provision.reconcile.world import World


def _is_whole(key: Key) -> bool:
    return (
        key.enctype in enctypes.AES
        and key.secret is not None
        and len(key.secret.value) == enctypes.key_size(key.enctype)
    )


def _usable(world: World, entry: KdcEntry) -> list[Key]:
    allowed = enctypes.AES.union(world.desired.kdc.enctypes)
    return [key for key in entry.current if key.enctype in allowed]


def is_unmoved(world: World, record: PrincipalRecord, entry: KdcEntry) -> bool:
    exported = [key for key in _usable(world, entry) if key.secret]
    return is_current(entry, record.current) and exported in ([], list(record.current))


def restore(world: World, name: str, known: PrincipalRecord | None, entry: KdcEntry | None) -> Next:
    # Keys are staged in keytabs first, so the newest that every holder has is safe to issue with.
    held = [set(keys) for keys in held_keys(world, name) if keys]
    common = sorted(set.intersection(*held) if held else (), key=lambda key: (-key.kvno, -key.enctype))
    if not common:
        return Wait(name, "its holders have no key in common; delete the wrong keytabs") if held else None
    is_staged = known is not None and common[0] in known_keys(known)
    if entry and (is_staged or common[0].kvno <= entry.keys[0].kvno):
        return None
    record = PrincipalRecord(owned=True, keys=tuple(common), keyed_at=world.now)
    return RestorePrincipal(name, "take key from the hosts' keytabs", record)


def _with_secrets(world: World, name: str, record: PrincipalRecord, entry: KdcEntry) -> tuple[Key, ...]:
    """The KDC's current keys. Those that it won't export come from the state or the hosts' keytabs."""
    usable = _usable(world, entry)
    if all(key.secret for key in usable):
        return tuple(usable)
    # A key that cannot be checked is believed only if no holder could contradict it.
    all_seen = all(host in world.facts or world.is_offline(host) for host in world.desired.holders[name])
    held = [key for keys in held_keys(world, name) for key in keys if all_seen and _is_whole(key)]
    # Some tools label every key 0. Such a key is believed only where there is nothing better.
    unlabelled = [] if record.keys else [replace(k, kvno=usable[0].kvno) for k in held if k.kvno == 0]
    for source in (known_keys(record), held, unlabelled):
        found = tuple(dict.fromkeys(key for wanted in usable for key in source if same_key(wanted, key)))
        if is_current(entry, found) and len(found) == len({key.enctype for key in found}):
            return found
    return ()


def follow(world: World, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    """The KDC has a key that we did not expect. It is the authority, so the keytabs follow."""
    if entry.keys[0] not in _usable(world, entry):
        enctype = enctypes.name_of(entry.keys[0].enctype)
        return Wait(name, f"the KDC issues its tickets with {enctype}; add that to `kdc.enctypes`")
    current = _with_secrets(world, name, record, entry)
    if not current:
        return _unknown_key(world, name, record, entry)
    if not record.keys:
        summary = "" if record.owned else "use principal that is already on the KDC, as it is"
        return Remember(name, summary, replace(record, keys=current, keyed_at=world.now, hop=None))
    if current[0] in record.current:
        older = tuple(key for key in record.keys if key.kvno < record.kvno)
        return Remember(name, "", replace(record, keys=current + older))
    moved = moved_to(world, record, current, entry)
    if current[0].kvno <= record.kvno and record.owned and (record.rotation or current[0] in record.keys):
        moved = rotating(moved)  # The KDC went back to a key that we had reason to replace.
    return Remember(name, "follow a key that was changed on the KDC", moved)


def _unknown_key(world: World, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    if record.owned and record.hop:
        return SwitchKeys(name, "set a new key")
    if record.owned and (not record.keys or (record.rotation and record.rotation.allow_gap)):
        if record.rotation is None or not record.rotation.allow_gap:
            return Remember(name, "", rotating(record, allow_gap=True))
        return StageKeys(name, "set a new key")
    remedy = "run" if record.owned else "`provision adopt` it and run"
    return Wait(
        name,
        "the KDC will not export its key, which is believed only when every holder answers and their "
        f"keytabs agree. Mend that, or {remedy} `provision rotate keys --allow-gap` for it",
    )
