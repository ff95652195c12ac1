"""Recognises a key that was replaced, when a restored KDC issues with it again.

The state keeps digests of such keys. Where the KDC hides a key, its kvno and the time at which it was set
stand for it, as the kvno alone repeats after a restore.
"""

from collections.abc import Sequence
from hashlib import sha256

from provision.model.kerberos import KdcEntry, Key
from provision.state.schema import PrincipalRecord

DIGEST_BYTES = 12


def digest(value: bytes) -> bytes:
    return sha256(value).digest()[:DIGEST_BYTES]


def _of_secrets(keys: Sequence[Key]) -> list[bytes]:
    return [digest(key.secret.value) for key in keys if key.secret]


def _of_label(keys: Sequence[Key], changed_at: int) -> list[bytes]:
    return [digest(f"{keys[0].kvno} {changed_at}".encode())] if keys and changed_at else []


def all_retired(record: PrincipalRecord, entry: KdcEntry | None = None) -> tuple[bytes, ...]:
    """The record's digests, with those of its present keys and of the entry's."""
    digests = [*record.retired, *_of_secrets(record.keys), *_of_label(record.keys, record.changed_at)]
    if entry:
        digests += [*_of_secrets(entry.current), *_of_label(entry.keys, entry.changed_at)]
    return tuple(dict.fromkeys(digests))


def is_retired(record: PrincipalRecord, entry: KdcEntry) -> bool:
    if not record.retired:
        return False
    digests = _of_secrets(entry.current) or _of_label(entry.keys, entry.changed_at)
    return any(each in record.retired for each in digests)


def went_back(record: PrincipalRecord, entry: KdcEntry) -> bool:
    """Whether the KDC has left the key on record for an earlier one."""
    times = (entry.changed_at, record.changed_at) if entry.changed_at and record.changed_at else (0, 0)
    kvno = record.kvno or (record.rotation.beyond if record.rotation else 0)
    if entry.hides_kvno or entry.is_keyless:
        return times[0] < times[1]
    now, before = (times[0], entry.keys[0].kvno), (times[1], kvno)
    return now < before or (now != before and is_retired(record, entry))
