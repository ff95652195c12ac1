"""What a keytab should hold. Entries of principals that are not ours always stay."""

from collections.abc import Collection, Iterable, Mapping

from keystore import keytab
from keystore.errors import KeystoreError
from keystore.keytab import Entry
from provision.engine.snapshot import Snapshot
from provision.model.files import KeytabFile
from provision.model.kerberos import Key
from provision.model.observed import FileFacts
from provision.model.value import Secret
from provision.state.schema import PrincipalRecord


def entries_of(facts: FileFacts | None) -> list[Entry] | None:
    """None if there is no readable keytab."""
    if facts is None or facts.content is None:
        return None
    try:
        return keytab.decode(facts.content.value)
    except KeystoreError:
        return None


def key_of(entry: Entry) -> Key:
    return Key(entry.kvno, entry.enctype, Secret(entry.key))


def held_keys(snapshot: Snapshot, principal: str) -> list[list[Key]]:
    """The principal's keys in each keytab that should hold it, on the hosts that answered."""
    return [
        [
            key_of(entry)
            for entry in entries_of(snapshot.facts[host].files.get(file.path)) or ()
            if entry.principal == principal
        ]
        for host in snapshot.desired.holders[principal]
        if host in snapshot.facts
        for file in snapshot.desired.hosts[host].files
        if isinstance(file, KeytabFile) and principal in file.principals
    ]


def wanted_entries(records: Mapping[str, PrincipalRecord]) -> list[Entry]:
    entries = []
    for name, record in records.items():
        if record.staged:
            # Under its true kvno, a staged key of the KDC's own enctype would be the one tried at login.
            label = 0 if record.staged.gap else record.staged.keys[0].kvno
            entries += [Entry(name, label, k.enctype, k.secret.value) for k in record.staged.keys if k.secret]
        entries += [Entry(name, k.kvno, k.enctype, k.secret.value) for k in record.keys if k.secret]
    return entries


def merged(
    present: Iterable[Entry],
    records: Mapping[str, PrincipalRecord],
    dropped: Collection[str],
    keep_newer: bool,
) -> list[Entry]:
    wanted = wanted_entries(records)
    labels = {(entry.principal, entry.kvno, entry.enctype) for entry in wanted}
    keys = {(entry.principal, entry.key) for entry in wanted}

    def stays(entry: Entry) -> bool:
        record = records.get(entry.principal)
        if record is None:
            return entry.principal not in dropped
        if (entry.principal, entry.kvno, entry.enctype) in labels or (entry.principal, entry.key) in keys:
            return False
        # An older key from before our time may still be needed by a ticket. A newer one breaks logins.
        return record.oldest_kvno <= entry.kvno and (keep_newer or entry.kvno <= record.kvno)

    return wanted + [entry for entry in present if stays(entry)]


def same_entries(one: Iterable[Entry], other: Iterable[Entry]) -> bool:
    def content_hash(entries: Iterable[Entry]) -> set[tuple[str, int, int, bytes]]:
        return {(entry.principal, entry.kvno, entry.enctype, entry.key) for entry in entries}

    return content_hash(one) == content_hash(other)
