"""Opens a key or trust store that came from a host."""

from functools import lru_cache
from typing import TYPE_CHECKING

from keystore.errors import Damaged, KeystoreError
from provision.model.observed import FileFacts
from provision.model.value import Secret, Value

if TYPE_CHECKING:
    from keystore.stores import Store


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
