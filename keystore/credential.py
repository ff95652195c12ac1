"""The values that stores hold. They live apart so that reading a store needs no X.509 parser."""

import msgspec

from keystore.errors import KeystoreError

MAX_KEYS = 1000
MAX_CERTIFICATES = 200_000


def check_counts(keys: int, certificates: int) -> None:
    """For a reader to call as it goes: an entry can take a hundred times its size in memory."""
    if keys > MAX_KEYS or certificates > MAX_CERTIFICATES:
        raise KeystoreError(
            f"more than {MAX_KEYS:,} keys or {MAX_CERTIFICATES:,} certificates, the limit for a store"
        )


class Credential(msgspec.Struct, frozen=True):
    key: bytes  # Unencrypted PKCS#8, as DER.
    chain: tuple[bytes, ...]  # DER certificates, the key's own first.

    def __repr__(self) -> str:
        return f"Credential(<key>, chain of {len(self.chain)})"


class Store(msgspec.Struct, frozen=True):
    format: str
    credentials: dict[str, Credential]
    trusted: dict[str, bytes]

    @property
    def trusted_by_java(self) -> list[bytes]:
        """Java also trusts the certificate of each key in a truststore."""
        return [*self.trusted.values(), *(each.chain[0] for each in self.credentials.values() if each.chain)]

    def __repr__(self) -> str:
        return f"Store({self.format!r}, credentials={list(self.credentials)}, trusted={list(self.trusted)})"
