"""A root numbers its issuers, so that an old state can revoke those that it never saw."""

from collections.abc import Collection, Iterable

from provision.model.value import replace
from provision.pki.certificates import described, is_signed_by
from provision.state.ledger import root_name
from provision.state.schema import Root

_NUMBER_BITS = 16
_MOST_ISSUERS = 1 << 32


def serial_of(root: Root, number: int) -> int:
    return (int(root_name(root), 16) << _NUMBER_BITS) + number


def _numbers(root: Root, serials: Iterable[int]) -> set[int]:
    """Those of release 0.2.0 are random, and have none."""
    base = serial_of(root, 0)
    return {serial - base for serial in serials if 0 < serial - base < _MOST_ISSUERS}


def with_next_issuer(root: Root) -> Root:
    revoked = _numbers(root, (int(serial, 16) for serial, _ in root.revoked))
    return replace(root, issued=max([root.issued, *revoked]) + 1)


def revoking_unseen(root: Root, found: Collection[bytes], now: float) -> Root:
    """Every issuer that came before one that the hosts hold, and that they no longer hold."""
    signed = (described(each) for each in found if is_signed_by(each, root.certificate))
    held = _numbers(root, (each.serial for each in signed if each))
    newest = max([root.issued, *held])
    unseen = {f"{serial_of(root, n):x}": now for n in range(root.issued + 1, newest) if n not in held}
    return replace(root, issued=newest, revoked=tuple((unseen | dict(root.revoked)).items()))
