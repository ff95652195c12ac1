"""What Java's keystores and truststores have in common."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from keystore.errors import Damaged, KeystoreError
from provision.files.handler import Comparison, Handler
from provision.model.desired import TlsSettings
from provision.model.files import KEY_PASSWORD, KEYSTORE_PASSWORD, File, KeystoreFile, PemFile, TruststoreFile
from provision.model.observed import FileFacts
from provision.model.value import Secret, Value

if TYPE_CHECKING:
    from keystore.stores import Store

F = TypeVar("F", bound=KeystoreFile | TruststoreFile)


class Opened(Value, frozen=True):
    store: "Store | None" = None  # None if it is damaged, or shows nothing without its password.
    damaged: bool = False
    unlocked: bool = False

    @property
    def chains(self) -> list[tuple[bytes, ...]]:
        return [credential.chain for credential in self.store.credentials.values()] if self.store else []

    @property
    def trusted(self) -> list[bytes]:
        return self.store.trusted_by_java if self.store else []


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


def chains_in(file: File, facts: FileFacts, passwords: Mapping[str, Secret]) -> list[tuple[bytes, ...]]:
    """The certificates that a host's keystore or PEM chain would serve."""
    if isinstance(file, KeystoreFile):
        return opened(facts, passwords.get(KEYSTORE_PASSWORD), passwords.get(KEY_PASSWORD)).chains
    if isinstance(file, PemFile) and file.holds == "chain" and facts.content:
        from keystore import pem  # Loads X.509 code, which a run that finds no change never needs.

        with suppress(KeystoreError):
            return [tuple(pem.read_certificates(facts.content.value))]
    return []


class StoreHandler(Handler[F]):
    @property
    def tls(self) -> TlsSettings:
        tls = self.files.snapshot.desired.tls
        assert tls is not None
        return tls

    def passwords(self) -> list[Secret | None]:
        return [*map(self.files.passwords.get, self.file.passwords)]

    def open(self, facts: FileFacts) -> Opened:
        return opened(facts, *self.passwords())

    def is_in_format(self, found: Opened) -> bool:
        return found.unlocked and found.store is not None and found.store.format == self.tls.format

    def builder(self) -> ModuleType:
        return import_module("keystore.keytool" if self.tls.builder == "keytool" else "keystore.stores")

    def needs_restart(self, comparison: Comparison) -> bool:
        """Daemons follow a store's content, but not its move to another path."""
        if self.record:
            return False
        files = self.files
        wanted = {file.path for file in files.snapshot.desired.hosts[files.host].files}
        deployed = files.deployment.files.items()
        return any(each.part == "tls" and each.kind == "whole" and p not in wanted for p, each in deployed)
