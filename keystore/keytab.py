"""MIT's keytab file format, version 2 (0x0502): the one that MIT, Heimdal, Windows and Java write."""

import struct
from collections.abc import Collection, Iterable, Sequence

import msgspec

from keystore import principal as names
from keystore.errors import Damaged, KeystoreError

MAX_BYTES = 64 << 20
MAX_ENTRIES = 1_000_000
SMALL_KVNO, LARGE_KVNO = 128, 240

_MAGIC = b"\x05\x02"
_RECORD_SIZE = struct.Struct(">i")
_COUNT = struct.Struct(">h")
_KEY_HEADER = struct.Struct(">iIBhh")  # name type, timestamp, low byte of the kvno, enctype, key size
_WIDE_KVNO = struct.Struct(">I")


class Entry(msgspec.Struct, frozen=True):
    principal: str
    kvno: int
    enctype: int
    key: bytes
    timestamp: int = 0
    name_type: int = 1

    def __repr__(self) -> str:
        return f"Entry({self.principal!r}, kvno={self.kvno}, enctype={self.enctype})"


def decode(data: bytes) -> list[Entry]:
    """The entries that `klist -k` lists. Where it would silently stop at a broken record, we raise."""
    if len(data) > MAX_BYTES:
        raise KeystoreError(f"larger than {MAX_BYTES >> 20} MB, the limit for a keytab")
    if data.startswith(b"\x05\x01"):
        raise KeystoreError("a keytab in the obsolete version 1 format; copy it with ktutil's rkt and wkt")
    if not data.startswith(_MAGIC):
        raise Damaged("not a keytab" if data else "an empty file, not a keytab")
    entries: list[Entry] = []
    position = len(_MAGIC)
    try:
        while position < len(data):
            (size,) = _RECORD_SIZE.unpack_from(data, position)
            if size == 0:  # MIT's end mark: what follows is a write that never finished.
                break
            start = position + _RECORD_SIZE.size
            end = start + abs(size)
            if end > len(data):
                raise Damaged(f"the keytab is cut short in the record at byte {position}")
            if size > 0:  # A negative size is the hole left by a removed entry.
                if len(entries) == MAX_ENTRIES:
                    raise KeystoreError(f"more than {MAX_ENTRIES:,} entries, the limit for a keytab")
                entries.append(_decode_record(data[start:end]))
            position = end
    except struct.error:
        raise Damaged(f"the keytab is damaged in the record at byte {position}") from None
    return entries


def encode(entries: Iterable[Entry]) -> bytes:
    return _MAGIC + b"".join(map(_encode_record, entries))


def unwrapped(entries: Sequence[Entry], principals: Collection[str]) -> list[Entry]:
    """With the timestamps by which MIT logs these principals in with their highest kvno.

    It takes a small kvno for a large one that has wrapped around, unless its entry is the older of the two.
    """
    limits: dict[str, int] = {}
    for entry in entries:
        if entry.kvno > LARGE_KVNO and entry.principal in principals:
            limits[entry.principal] = min(limits.get(entry.principal, entry.timestamp), entry.timestamp)
    return [
        msgspec.structs.replace(entry, timestamp=limit - 1)
        if (limit := limits.get(entry.principal)) is not None
        and entry.kvno < SMALL_KVNO
        and entry.timestamp >= limit
        else entry
        for entry in entries
    ]


def _decode_record(record: bytes) -> Entry:
    (count,) = _COUNT.unpack_from(record)
    if count <= 0:
        raise struct.error
    position = _COUNT.size
    parts = []
    for _ in range(count + 1):
        (size,) = _COUNT.unpack_from(record, position)
        position += _COUNT.size
        parts.append(_take(record, position, size))
        position += size
    name_type, timestamp, kvno, enctype, key_size = _KEY_HEADER.unpack_from(record, position)
    position += _KEY_HEADER.size
    key = _take(record, position, key_size)
    position += key_size
    if position + _WIDE_KVNO.size <= len(record):
        kvno = _WIDE_KVNO.unpack_from(record, position)[0] or kvno  # Zero is only padding.
    return Entry(names.join(parts[1:], parts[0]), kvno, enctype, key, timestamp, name_type)


def _take(record: bytes, position: int, size: int) -> bytes:
    if size <= 0 or position + size > len(record):
        raise struct.error
    return record[position : position + size]


def _encode_record(entry: Entry) -> bytes:
    components, realm = names.split(entry.principal)
    if not entry.key:
        raise KeystoreError(f"{entry!r} has no key")
    try:
        fields = [_COUNT.pack(len(components))]
        fields += [_COUNT.pack(len(part)) + part for part in (realm, *components)]
        fields += [
            _KEY_HEADER.pack(
                entry.name_type, entry.timestamp, entry.kvno & 0xFF, entry.enctype, len(entry.key)
            ),
            entry.key,
            _WIDE_KVNO.pack(entry.kvno),
        ]
    except struct.error:
        raise KeystoreError(f"{entry!r} does not fit a keytab's fields") from None
    record = b"".join(fields)
    return _RECORD_SIZE.pack(len(record)) + record
