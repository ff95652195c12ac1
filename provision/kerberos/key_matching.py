"""Whether the keys on the KDC are ones that we know."""

from collections.abc import Iterable

from provision.model.kerberos import KdcEntry, Key
from provision.state.schema import PrincipalRecord


def same_key(on_kdc: Key, known: Key) -> bool:
    labels_match = (on_kdc.kvno, on_kdc.enctype) == (known.kvno, known.enctype)
    return labels_match and known.secret is not None and on_kdc.secret in (None, known.secret)


def shares_a_key(entry: KdcEntry, known: Iterable[Key]) -> bool:
    """Under any kvno, where the KDC shows its keys."""
    secrets = {key.secret for key in entry.keys} - {None}
    return any(key.secret in secrets or any(same_key(on_kdc, key) for on_kdc in entry.keys) for key in known)


def known_keys(record: PrincipalRecord) -> tuple[Key, ...]:
    """A KDC that picks its own keys leaves the staged ones blank until it has answered."""
    return (
        (*(key for key in record.staged.keys if key.secret), *record.keys) if record.staged else record.keys
    )


def is_current(entry: KdcEntry, keys: Iterable[Key]) -> bool:
    return any(same_key(entry.keys[0], key) for key in keys)
