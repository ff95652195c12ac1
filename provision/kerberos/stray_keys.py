"""Keys that a host holds and that the inventory gives only to others, as on a clone of another's disk.

They go on record as if we had delivered them. Taking them back is then a revocation like any other: it
needs consent, strips the keytabs and rotates the keys.
"""

from collections.abc import Iterable, Iterator

from keystore.keytab import Entry
from provision.engine.reasons import WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import FileChange, Wait
from provision.files.host_files import HostFiles, is_as_we_left_it
from provision.files.keytab import entries_of
from provision.kerberos.key_matching import known_keys
from provision.kerberos.retired_keys import digest
from provision.model.desired import Desired, Host
from provision.model.principal import Principal
from provision.model.value import replace
from provision.state.schema import Deployment, FileRecord, HostRecord, StateView

KEYTAB_START = b"\x05\x02"


def strays(files: HostFiles, host: Host) -> dict[str, list[Entry]]:
    """In each keytab that we have not read before."""
    found, deployment, snapshot = {}, files.deployment, files.snapshot
    for path, facts in files.facts.items():
        record = deployment.files.get(path)
        if record and (record.kind != "keytab" or (deployment.searched and is_as_we_left_it(facts, record))):
            continue
        if not (facts.content and facts.content.value.startswith(KEYTAB_START)):
            continue
        spared = {*host.principals, *(record.ours if record and record.clean_up else ())}
        others = (entry for entry in entries_of(facts) or () if entry.principal not in spared)
        if entries := genuine(snapshot.desired, snapshot.state, others):
            found[path] = entries
    return found


def as_searched(snapshot: Snapshot, deployment: Deployment) -> Deployment:
    is_news = "keytabs" in snapshot.scope.parts and not deployment.searched
    return replace(deployment, searched=True) if is_news else deployment


def genuine(desired: Desired, state: StateView, entries: Iterable[Entry]) -> list[Entry]:
    """By the key itself, or a host could have any principal rotated by naming it."""
    return [
        entry
        for entry in entries
        if (record := state.principals.get(entry.principal)) and entry.principal in desired.holders
        if digest(entry.key) in record.retired
        or any(key.secret and key.secret.value == entry.key for key in known_keys(record))
    ]


def as_holder(state: StateView, host: HostRecord, entries: list[Entry]) -> HostRecord:
    """Of those keys that log in, and that no rotation is about to replace."""
    if not entries:
        return host
    live = [entry.principal for entry in entries if _is_live(state, entry)]
    return replace(
        host,
        principals=tuple(dict.fromkeys([*host.principals, *live])),
        strays=tuple(dict.fromkeys([*host.strays, *(entry.principal for entry in entries)])),
    )


def as_clone(desired: Desired, state: StateView, name: str, entries: Iterable[Entry]) -> HostRecord:
    """For a host that cannot be searched. With another's own key, it counts as having all that one's."""
    host = state.hosts[name]
    others = genuine(desired, state, (entry for entry in entries if entry.principal not in host.principals))
    originals = {Principal.of(entry.principal).instance for entry in others if _is_live(state, entry)}
    theirs = [
        each for other in sorted(originals & state.hosts.keys()) for each in state.hosts[other].principals
    ]
    host = as_holder(state, host, others)
    return replace(host, principals=tuple(dict.fromkeys([*host.principals, *theirs])))


def _is_live(state: StateView, entry: Entry) -> bool:
    record = state.principals[entry.principal]
    oldest = max(record.kvno, record.rotation.beyond + 1 if record.rotation else 0)
    keys = (key for key in known_keys(record) if key.kvno >= oldest and not record.released)
    return any(key.secret and key.secret.value == entry.key for key in keys)


def noted(
    files: HostFiles, path: str, result: FileChange | FileRecord | None, entries: list[Entry]
) -> FileChange | FileRecord:
    """The file's record, or the one that its change leaves, with these principals as ours to take out."""

    def with_them(record: FileRecord) -> FileRecord:
        return replace(
            record, ours=tuple(dict.fromkeys([*record.ours, *(each.principal for each in entries)]))
        )

    if isinstance(result, FileChange):
        return replace(result, record=result.record and with_them(result.record))
    unmanaged = FileRecord("keytabs", "keytab", files.facts[path].digest)
    return with_them(result or files.deployment.files.get(path, unmanaged))


def waits(snapshot: Snapshot) -> Iterator[Wait]:
    """For a run that is too narrow to take them back."""
    for name in snapshot.facts:
        if (host := snapshot.state.hosts.get(name)) and host.strays:
            kept = set(snapshot.desired.hosts[name].principals)
            if set(host.strays).intersection(host.principals) - kept:
                yield Wait(name, WaitReason.REVOCATION_UNAGREED)
