"""What key and trust stores should hold, and what those on a host do hold."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from keystore.errors import Damaged, KeystoreError
from provision.model.desired import TlsSettings
from provision.model.ledger import Leaf, Ledger, Root
from provision.model.observed import FileFacts
from provision.model.value import Secret, Value, replace
from provision.reconcile.world import World

if TYPE_CHECKING:
    from keystore.describing import Certificate
    from keystore.stores import Store


def has_issuer(tls: TlsSettings) -> bool:
    return tls.trust == "ca" and tls.signed_by != "company"


def may_serve(world: World, host: str, leaf: Leaf) -> bool:
    """An anchor can be gone, if the host was away while it was replaced."""
    anchor = world.ledger.anchors.get(leaf.anchor)
    return anchor is not None and (anchor.spread or world.delivery(host).serving == leaf.anchor)


def is_known_anchor(ledger: Ledger, anchor: str) -> bool:
    return anchor in ledger.anchors or anchor in ledger.former_anchors


class Opened(Value, frozen=True):
    store: "Store | None" = None  # None if it is damaged, or shows nothing without its password.
    damaged: bool = False
    unlocked: bool = False

    @property
    def chains(self) -> list[tuple[bytes, ...]]:
        return [credential.chain for credential in self.store.credentials.values()] if self.store else []

    @property
    def trusted(self) -> list[bytes]:
        """Java also trusts the certificate of each key in a truststore."""
        return (
            [*self.store.trusted.values(), *(chain[0] for chain in self.chains if chain)]
            if self.store
            else []
        )


@lru_cache(maxsize=16)  # A run asks many times, and a store chooses how much work it is to open.
def opened(facts: FileFacts, password: Secret | None, key_password: Secret | None = None) -> Opened:
    from keystore import stores  # Loads X.509 code, which a run that finds no change never needs.

    content = facts.content.value if facts.content else b""
    attempts = [(password.text, key_password.text if key_password else None)] if password else []
    for attempt, key_attempt in (*attempts, (None, None)):
        try:
            return Opened(stores.decode(content, attempt, key_attempt), unlocked=attempt is not None)
        except Damaged:
            return Opened(damaged=True)
        except KeystoreError:
            continue
    return Opened()


def described(certificate: bytes) -> "Certificate | None":
    """None if it cannot be read, as what comes from a host may not be."""
    from keystore.describing import describe

    try:
        return describe(certificate)
    except KeystoreError:
        return None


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
