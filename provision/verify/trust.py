"""Which hosts' truststores accept a certificate, without asking each in turn."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from keystore.describing import comparable, describe, issued_by
from keystore.errors import KeystoreError

_MOST_NAMESAKES = 8  # CAs with one subject, in one truststore. Java tries only one.


class Trust:
    """A set of truststores is an integer, with one bit for each."""

    def __init__(self) -> None:
        self.stores: list[tuple[str, str]] = []  # Each one's host and path.
        self._holders: dict[bytes, int] = defaultdict(int)
        self._authorities: dict[str, set[bytes]] = defaultdict(set)  # By subject.
        self._subject_of_authority = cache(_subject_of_authority)
        self._vouching_for = cache(self._holders_of_signer)

    def add(self, host: str, path: str, trusted: Iterable[bytes]) -> None:
        bit = 1 << len(self.stores)
        self.stores.append((host, path))
        namesakes: dict[str, int] = defaultdict(int)
        for der in trusted:
            self._holders[der] |= bit
            if (subject := self._subject_of_authority(der)) is not None:
                namesakes[subject] += 1
                if namesakes[subject] <= _MOST_NAMESAKES:
                    self._authorities[subject].add(der)

    def doubters(self, path: Sequence[bytes]) -> int:
        """To be asked once all the stores are added."""
        doubting = (1 << len(self.stores)) - 1
        for der in path:
            doubting &= ~self._holders.get(der, 0)
        for der in reversed(path):
            doubting = doubting and doubting & ~self._vouching_for(der)
        return doubting

    def among(self, bits: int) -> list[tuple[str, str]]:
        return [store for store, bit in zip(self.stores, reversed(f"{bits:b}"), strict=False) if bit == "1"]

    def first_host(self, bits: int) -> str:
        return self.stores[(bits & -bits).bit_length() - 1][0]

    def _holders_of_signer(self, der: bytes) -> int:
        bits = 0
        for authority in self._authorities.get(comparable(describe(der).issuer), ()):
            if issued_by(der, authority):
                bits |= self._holders[authority]
        return bits


def _subject_of_authority(der: bytes) -> str | None:
    with suppress(KeystoreError):
        if (certificate := describe(der)).is_ca:
            return comparable(certificate.subject)
    return None


def signed_path(chain: Sequence[bytes]) -> list[bytes]:
    """The leaf, and those after it for as long as each is a CA that signed the one before."""
    path = [chain[0]]
    for issuer in chain[1:]:
        if not describe(issuer).is_ca or not issued_by(path[-1], issuer):
            break
        path.append(issuer)
    return path
