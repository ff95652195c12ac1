"""What the KDC and the keytabs show about Kerberos keys that changed without this state."""

from collections.abc import Mapping
from statistics import median_low

from provision.engine.snapshot import Snapshot
from provision.engine.steps import SaveRecord
from provision.files.keytab import entries_of, held_keys, key_of
from provision.kerberos.kdc_drift import follow
from provision.kerberos.key_matching import is_current, known_keys, same_key
from provision.kerberos.retired_keys import digest
from provision.kerberos.rotation import rotating
from provision.model.files import KeytabFile
from provision.model.kerberos import KdcEntry, Key
from provision.model.value import replace
from provision.recovery.files import ChangedFiles
from provision.state.ledger import is_retired
from provision.state.schema import Doubt, PrincipalRecord, StateView


def has_moved(record: PrincipalRecord | None, entry: KdcEntry | None) -> bool:
    """Whether our principal was rekeyed or deleted by someone else, or by a later state."""
    if record is None or not (record.owned and record.keys) or record.released:
        return False
    return entry is None or entry.keys[0].kvno > record.kvno + bool(record.staged)


def doubt_about(
    host: str, state: StateView, holders: Mapping[str, tuple[str, ...]], kdc: Mapping[str, KdcEntry]
) -> Doubt:
    """A removal deletes a host's own principals and rotates those that it shared, so the KDC shows both."""
    records = {
        name: record
        for name in state.hosts[host].principals
        if (record := state.principals.get(name)) and record.owned and record.keys and not record.released
    }
    own = [name for name in records if holders.get(name) == (host,)]
    # With a goal of rotation, the state or the ledger accounts for the new key.
    moved = {
        name: record.kvno
        for name, record in records.items()
        if has_moved(record, kdc.get(name)) and not (record.rotation and name in kdc)
    }
    return Doubt(gone=bool(own) and kdc.keys().isdisjoint(own), moved=moved)


def moved_on_hosts(snapshot: Snapshot, name: str) -> bool:
    """The same where only the holders can tell. It takes half of them."""
    record = snapshot.state.principals.get(name)
    if record is None or record.rotation or name not in snapshot.desired.holders:
        return False
    keytabs = held_keys(snapshot, name)
    ahead = [keys for keys in keytabs if any(key.kvno > record.kvno + bool(record.staged) for key in keys)]
    return bool(ahead) and 2 * len(ahead) >= len(keytabs)


def ahead_of_kdc(host: ChangedFiles) -> set[str]:
    """Our principals for which it has a later key than the KDC's, and one that this state never had."""
    snapshot, found = host.snapshot, set()
    for file in (each for each in host.given if isinstance(each, KeytabFile)):
        for held in entries_of(host.changed.get(file.path)) or ():
            record, entry = snapshot.state.principals.get(held.principal), snapshot.kdc.get(held.principal)
            if held.principal not in file.principals or not (record and record.owned and entry):
                continue
            is_known = digest(held.key) in record.retired or any(
                key.secret and key.secret.value == held.key for key in (*record.keys, *entry.keys)
            )
            if held.kvno > record.kvno and is_current(entry, record.current) and not is_known:
                found.add(held.principal)
    return found


def missed_key(snapshot: Snapshot, host: str, doubt: Doubt) -> str | None:
    """A principal whose new key it does not show. A host that was still a member was given that key."""
    wanted = [file for file in snapshot.desired.hosts[host].files if isinstance(file, KeytabFile)]
    for name, kvno in doubt.moved.items():
        record, entry = snapshot.state.principals.get(name), snapshot.kdc.get(name)
        paths = [file.path for file in wanted if name in file.principals]
        entries = (each for path in paths for each in entries_of(snapshot.facts[host].files.get(path)) or ())
        held = [key_of(each) for each in entries if each.principal == name and each.kvno > kvno]
        real = _newer(known_keys(record) if record else (), kvno) or _newer(entry.keys if entry else (), kvno)
        shows_one = any(same_key(key, each) for key in real for each in held) if real else entry and held
        if paths and name in snapshot.principals and not shows_one:
            return name
    return None


def _newer(keys: tuple[Key, ...], kvno: int) -> list[Key]:
    return [key for key in keys if key.kvno > kvno]


def catching_up(snapshot: Snapshot, name: str) -> SaveRecord | None:
    """Follows the KDC as the planner would, but gives no keytab back a key that was retired meanwhile."""
    state, entry = snapshot.state, snapshot.kdc.get(name)
    is_wanted = name in snapshot.desired.holders and has_moved(state.principals.get(name), entry)
    step = follow(snapshot, name, state.principals[name], entry) if entry and is_wanted else None
    if not (
        isinstance(step, SaveRecord) and isinstance(record := step.record, PrincipalRecord) and record.keys
    ):
        return None
    current, keytabs = record.keys[0], held_keys(snapshot, name)
    old = {key for keys in (record.keys, *keytabs) for key in keys if key.kvno < current.kvno}
    floors = [key.kvno + 1 for key in old if is_retired(state, "accepted", name, key.secret)]
    # What most keytabs have let go of, having the new key, was retired too.
    oldest_held = [min(key.kvno for key in keys) for keys in keytabs if current in keys]
    if 2 * len(oldest_held) > len(keytabs):
        floors.append(median_low(oldest_held))
    floor = max([record.oldest_kvno, *floors])
    record = replace(record, keys=tuple(key for key in record.keys if key.kvno >= floor), oldest_kvno=floor)
    if is_retired(state, "issuing", name, current.secret):  # The KDC is from a backup too.
        record = rotating(record, urgent=is_retired(state, "accepted", name, current.secret))
    return replace(step, record=record)
