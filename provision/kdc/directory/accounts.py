"""How a principal is written as an Active Directory account, within Windows' limits."""

import hashlib
import re
import time
from collections.abc import Sequence

from keystore.enctypes import AES128_SHA1, AES256_SHA1, name_of
from provision.kdc.common import DISABLED, EXPIRED, LOCKOUT
from provision.model.errors import UsageError
from provision.model.principal import Principal
from provision.model.value import Secret, Value

MAX_CN = 64
MAX_SAM_ACCOUNT_NAME = 20
MAX_PREFIX = 8
DEFAULT_PREFIX = "hdp-"

ACCOUNT_DISABLED = 0x2
LOCKED_OUT = 0x10
NORMAL_ACCOUNT = 0x200
PASSWORD_NEVER_EXPIRES = 0x10000
SMARTCARD_REQUIRED = 0x40000
PASSWORD_EXPIRED = 0x800000
SECONDS_FROM_1601_TO_1970 = 11_644_473_600
RC4 = 23
ENCTYPE_BITS = {AES256_SHA1: 0x10, AES128_SHA1: 0x8, RC4: 0x4}  # A controller prefers them in this order.


class Account(Value, frozen=True):
    dn: str
    sam_account_name: str
    user_principal_name: str
    service_names: tuple[str, ...]
    is_computer: bool
    kvno: int
    enctype_bits: int
    description: str
    password_set_at: int
    control: int = 0  # userAccountControl.
    expires: int = 0  # In tenths of a microsecond since 1601.
    computed_control: int = 0  # LOCKED_OUT and PASSWORD_EXPIRED show only here.

    @property
    def locked(self) -> str:
        has_expired = 0 < self.expires <= (time.time() + SECONDS_FROM_1601_TO_1970) * 10**7
        return DISABLED if self.control & ACCOUNT_DISABLED else EXPIRED if has_expired else ""

    @property
    def enctypes(self) -> list[int]:
        """With none named, the domain's default decides, and that may be any of them."""
        named = [enctype for enctype, bit in ENCTYPE_BITS.items() if self.enctype_bits & bit]
        return named or list(ENCTYPE_BITS)

    def logs_in_as(self, principal: str) -> bool:
        """The directory ignores case, but salts and keytabs do not."""
        wanted, own = Principal.of(principal), Principal.of(self.user_principal_name)
        is_own = (own.name, own.realm.upper()) == (wanted.name, wanted.realm.upper())
        return is_own or self.sam_account_name == wanted.name


def account_of(principal: str, claimants: Sequence[Account]) -> Account | None:
    """The account that the principal logs in as. An explicit name beats an implicit one."""
    matches = (account for account in claimants if account.logs_in_as(principal))
    return min(matches, key=lambda each: each.user_principal_name.lower() != principal.lower(), default=None)


def login_names(principal: str) -> tuple[str, ...]:
    """The sAMAccountNames that Windows tries in turn, before any userPrincipalName (MS-KILE 3.3.5.6.1)."""
    name = short_name(principal).lower()
    return (name, f"{name}$") if Principal.of(name).is_user else ()


def fault(principal: str, account: Account, claimants: Sequence[Account]) -> str:
    """Why the principal cannot work on this account, and what to do. Empty if it can."""
    by_login_name = {each.sam_account_name.lower(): each for each in claimants}
    first = next((by_login_name[name] for name in login_names(principal) if name in by_login_name), account)
    name = short_name(principal)
    if first != account:
        return f"Windows takes this name for the account {first.dn}. Rename that, or use another principal"
    if "." in Principal.of(name).instance:
        serving = (each for each in claimants if name.lower() in map(str.lower, each.service_names))
        if other := next((each for each in serving if each != account), None):
            return f"{other.dn} has it as a servicePrincipalName, and gets its tickets. Take it off there"
        if not account.service_names:
            return f"clients get no tickets for it. Add the servicePrincipalName {name} to {account.dn}"
    if account.computed_control & LOCKED_OUT:
        return f"{LOCKOUT}. Replace any stale copy of its keytab, and then unlock {account.dn}"
    if account.computed_control & PASSWORD_EXPIRED and account.password_set_at:
        return f"its password is too old for the domain's policy. Let that of {account.dn} never expire"
    return ""


def check_settings(prefix: str, enctypes: Sequence[int]) -> None:
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{0,{MAX_PREFIX}}}", prefix):
        raise UsageError(f"kdc.prefix must be at most {MAX_PREFIX} letters, digits, hyphens or underscores.")
    # A controller asks for the AES-256 key at login, whatever the account is said to support.
    if set(enctypes) - {AES128_SHA1} != {AES256_SHA1}:
        raise UsageError(
            f"kdc.enctypes: Active Directory needs {name_of(AES256_SHA1)}, and can add only "
            f"{name_of(AES128_SHA1)}."
        )


def short_name(principal: str) -> str:
    return Principal.of(principal).name


def common_name(principal: str) -> str:
    name = short_name(principal)
    return name if len(name) <= MAX_CN else f"{name[: MAX_CN - 13]}-{_digest(principal)[:12]}"


def sam_account_name(principal: str, prefix: str) -> str:
    return (prefix + _digest(principal))[:MAX_SAM_ACCOUNT_NAME]


def enctype_bits(enctypes: Sequence[int]) -> int:
    return sum(ENCTYPE_BITS[enctype] for enctype in set(enctypes))


def quoted_password(password: Secret) -> bytes:
    return f'"{password.text}"'.encode("utf-16-le")


def new_account(
    principal: str, prefix: str, password: Secret, enctypes: Sequence[int], *, is_person: bool
) -> dict[str, object]:
    """All in one entry: the salt is fixed from the names that the account has when it gets its password."""
    name = short_name(principal)
    attributes: dict[str, object] = {
        "objectClass": "user",
        "sAMAccountName": sam_account_name(principal, prefix),
        "userPrincipalName": principal,
        "unicodePwd": quoted_password(password),
        "userAccountControl": NORMAL_ACCOUNT | (0 if is_person else PASSWORD_NEVER_EXPIRES),
        "accountExpires": 0,
        "msDS-SupportedEncryptionTypes": enctype_bits(enctypes),
        "description": "Managed by provision",
    }
    # Anyone may fetch a ticket for a service's name and guess at its password, so a person gets none.
    if Principal.of(name).instance and not is_person:
        attributes["servicePrincipalName"] = name
    return attributes


def _digest(principal: str) -> str:
    return hashlib.sha256(principal.encode()).hexdigest()
