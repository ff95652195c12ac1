"""What the back ends share: the realm's own principals, lifetimes, and keys from passwords."""

import re
import secrets
from collections.abc import Iterable, Sequence

from keystore.enctypes import random_key
from provision.model.errors import KdcError
from provision.model.kerberos import KdcEntry, Key
from provision.model.principal import Principal
from provision.model.value import Secret

DAY = 86400
MAX_LIFE = DAY
MAX_RENEWABLE_LIFE = 7 * DAY
# A KDC that is answering a pre-authenticated login writes the entry back, and can undo our change.
SETTLE_SECONDS = 1.0
PEOPLES_POLICY = "provision-people"  # Not `default`, which MIT would give to services too.
EXISTS = "it already exists"
ABSENT = "it does not exist"
DISABLED, EXPIRED = "disabled", "expired"
KEYS_REMOVED = "its keys were removed"
LOCKOUT = "failed logins have locked it out"
SHOWS_KVNOS = "this KDC names every key's version, so no key needs trying"
NO_KEY_LEFT = "that would leave it with no key"


def krbtgt_of(realm: str) -> str:
    return f"krbtgt/{realm}@{realm}"


def guards_realm(principal: str) -> bool:
    """Whoever holds such a key can forge any ticket or administer the realm, so it is never exported."""
    return principal.startswith(("krbtgt/", "kadmin/", "K/M@"))


def may_be_a_person(principal: str) -> bool:
    """`alice` and `alice/admin` may. One whose instance is a host's name may not."""
    parts = Principal.of(principal)
    return not (guards_realm(principal) or parts.is_host or "." in parts.instance)


def check_takes_password(principal: str, realm: str) -> None:
    is_trust = Principal.of(principal).is_krbtgt and principal != krbtgt_of(realm)
    if guards_realm(principal) and not is_trust:
        raise KdcError(f"{principal} belongs to the KDC itself and must not have a password.")


def random_password() -> Secret:
    """256 bits, and every class of character that a password policy can ask for.

    Windows refuses one that contains the account's name, of three characters or more. No name has a `+`.
    """
    return Secret("+".join(["aZ", "7.", *re.findall("..?", secrets.token_urlsafe(32))]).encode())


def keys_from(password: Secret, salt: bytes, kvno: int, enctypes: Sequence[int]) -> tuple[Key, ...]:
    from keystore.string2key import derive

    return tuple(Key(kvno, enctype, Secret(derive(enctype, password.value, salt))) for enctype in enctypes)


def newest_first(keys: Iterable[Key]) -> tuple[Key, ...]:
    return tuple(sorted(keys, key=lambda key: -key.kvno))


def new_entry(keys: Sequence[Key]) -> KdcEntry:
    return KdcEntry(newest_first(keys), MAX_LIFE, MAX_RENEWABLE_LIFE)


def placeholder(enctypes: Sequence[int]) -> tuple[Key, ...]:
    return (Key(0, enctypes[0], None),)


def random_keys(kvno: int, enctypes: Sequence[int]) -> tuple[Key, ...]:
    return tuple(Key(kvno, enctype, Secret(random_key(enctype))) for enctype in enctypes)
