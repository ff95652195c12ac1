"""Questions about certificates that may come from a host, and so may not parse."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from keystore.errors import KeystoreError
from provision.model.value import replace
from provision.state.schema import Root

if TYPE_CHECKING:
    from keystore.describing import Certificate


@lru_cache(maxsize=256)  # Every truststore holds the same pool of issuers.
def described(certificate: bytes) -> "Certificate | None":
    """None if it cannot be read, as what comes from a host may not be."""
    from keystore.describing import describe

    try:
        return describe(certificate)
    except KeystoreError:
        return None


def subject_of(certificate: bytes) -> str:
    """In a form that equals `issuer_of` whatever it has signed."""
    from keystore.describing import comparable

    return comparable(found.subject) if (found := described(certificate)) else ""


def issuer_of(certificate: bytes) -> str:
    from keystore.describing import comparable

    return comparable(found.issuer) if (found := described(certificate)) else ""


def is_signed_by(certificate: bytes, signer: bytes) -> bool:
    from keystore.describing import issued_by

    try:
        return issued_by(certificate, signer)
    except KeystoreError:
        return False  # No client could accept it either.


def revoking(roots: Iterable[Root], issuers: Collection[bytes], now: float) -> tuple[Root, ...]:
    """The roots, each with those of the issuers that it signed on its list."""

    def extended(root: Root) -> Root:
        signed = (described(each) for each in issuers if is_signed_by(each, root.certificate))
        serials = {
            f"{each.serial:x}": now for each in signed if each and each.fingerprint != root.fingerprint
        }
        return replace(root, revoked=tuple((serials | dict(root.revoked)).items()))

    return tuple(map(extended, roots))


def made_by_provision(certificates: Iterable[bytes]) -> list[bytes]:
    return [each for each in certificates if (found := described(each)) and found.is_ours]
