"""Finding and changing accounts on one domain controller."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

from ldap3 import BASE, MODIFY_REPLACE, SUBTREE, Connection
from ldap3.utils.conv import escape_filter_chars
from ldap3.utils.dn import escape_rdn

from provision.kdc.directory.accounts import Account, account_of, login_names, short_name
from provision.kdc.directory.connection import reason
from provision.model.errors import KdcError
from provision.model.principal import Principal

PRINCIPALS_PER_SEARCH = 100
PAGE_SIZE = 500
MAX_COMPUTER_NAME = 15
FOREST_SETTINGS = "CN=Directory Service,CN=Windows NT,CN=Services"
KVNO_HEURISTIC = slice(16, 17)  # fKVNOEmuW2K, in dSHeuristics.
ATTRIBUTES = [
    "sAMAccountName",
    "userPrincipalName",
    "servicePrincipalName",
    "dNSHostName",
    "objectClass",
    "description",
    "pwdLastSet",
    "userAccountControl",
    "accountExpires",
    "msDS-KeyVersionNumber",
    "msDS-SupportedEncryptionTypes",
    "msDS-User-Account-Control-Computed",
]

Scope = Literal["BASE", "SUBTREE"]
Row = defaultdict[str, list[str]]  # By attribute, in lower case; "dn" too.


class SearchFailed(KdcError):
    pass


class Domain:
    def __init__(self, ldap: Connection, realm: str, ou: str) -> None:
        self._ldap = ldap
        self._root = ",".join(f"DC={escape_rdn(part)}" for part in realm.split("."))
        self._ou = self._read(ou, "kdc.ou")["dn"][0]  # As the directory spells it.
        if not self._ou.lower().endswith(self._root.lower()):
            raise KdcError(f"kdc.ou, {ou}, is not in the domain {realm}. Check the inventory's realm.")

    def lockout_threshold(self) -> int:
        return int(_first(self._read(self._root, "the domain", "lockoutThreshold"), "lockoutthreshold") or 0)

    def freezes_kvnos(self) -> bool:
        """Whether the forest gives every key the kvno 1, as Windows 2000 did, as far as we may see."""
        with suppress(SearchFailed):
            forest = self._read("", "the controller's own entry", "configurationNamingContext")
            base = f"{FOREST_SETTINGS},{_first(forest, 'configurationnamingcontext')}"
            heuristics = _first(self._read(base, "the forest's settings", "dSHeuristics"), "dsheuristics")
            return heuristics[KVNO_HEURISTIC] not in ("", "0")
        return False

    def claimants(self, principals: Collection[str]) -> dict[str, list[Account]]:
        """The accounts, anywhere in the domain, that answer to each principal's name in any way."""
        names = list(principals)
        found = {}
        for start in range(0, len(names), PRINCIPALS_PER_SEARCH):
            claims = {name: _claims(name) for name in names[start : start + PRINCIPALS_PER_SEARCH]}
            query = _any_of(_indexed(*claim) for each in claims.values() for claim in each)
            rows = self._search(self._root, query, SUBTREE, ATTRIBUTES, "the domain")
            held = [(_account(row), {(a, v.lower()) for a in row for v in row[a]}) for row in rows]
            for name, each in claims.items():
                found[name] = [account for account, values in held if values & each]
        return found

    def accounts(self, principals: Collection[str]) -> dict[str, Account]:
        return {
            name: account
            for name, claimants in self.claimants(principals).items()
            if (account := account_of(name, claimants))
        }

    def descriptions(self, prefixes: Collection[str]) -> dict[str, str]:
        """By principal, of all the accounts whose principals start so."""
        if not prefixes:
            return {}
        query = _any_of(f"userPrincipalName={escape_filter_chars(each)}*" for each in prefixes)
        rows = self._search(self._root, query, SUBTREE, ["userPrincipalName", "description"], "the domain")
        return {_first(row, "userprincipalname"): _first(row, "description") for row in rows}

    def users_in_ou(self) -> list[Account]:
        query = "(&(objectClass=user)(!(objectClass=computer))(!(servicePrincipalName=*)))"
        return list(map(_account, self._search(self._ou, query, SUBTREE, ATTRIBUTES, "kdc.ou")))

    def is_in_ou(self, account: Account) -> bool:
        return account.dn.lower().endswith(f",{self._ou.lower()}")

    def add(self, common_name: str, attributes: dict[str, object]) -> str | None:
        """Like the other changes, returns the reason if it was refused."""
        dn = f"CN={escape_rdn(common_name)},{self._ou}"
        return self._refusal(self._ldap.add(dn, None, attributes))  # type: ignore[no-untyped-call]

    def replace(self, account: Account, attributes: Mapping[str, object]) -> str | None:
        changes = {name: [(MODIFY_REPLACE, [value])] for name, value in attributes.items()}
        return self._refusal(self._ldap.modify(account.dn, changes))  # type: ignore[no-untyped-call]

    def delete(self, account: Account) -> str | None:
        return self._refusal(self._ldap.delete(account.dn))  # type: ignore[no-untyped-call]

    def _refusal(self, succeeded: bool) -> str | None:
        return None if succeeded else f"the directory answered {reason(self._ldap)}"

    def _read(self, dn: str, what: str, attribute: str = "objectClass") -> Row:
        if not (rows := self._search(dn, "(objectClass=*)", BASE, [attribute], what)):
            raise SearchFailed(f"This account may not read {what}, {dn}.")
        return rows[0]

    def _search(self, base: str, query: str, scope: Scope, attributes: list[str], what: str) -> list[Row]:
        """In pages, since a controller otherwise stops at its MaxPageSize."""
        entries = self._ldap.extend.standard.paged_search(
            base, query, scope, attributes=attributes, paged_size=PAGE_SIZE, generator=False
        )
        if self._ldap.result["result"]:
            raise SearchFailed(f"Cannot search {what}, {base}: {reason(self._ldap)}.")
        return _rows(entries)


def _rows(entries: Iterable[Mapping[str, Any]]) -> list[Row]:
    rows = []
    for entry in entries:
        if entry["type"] == "searchResEntry":
            row: Row = defaultdict(list, dn=[entry["dn"]])
            for attribute, values in entry["raw_attributes"].items():
                row[attribute.lower()] = [value.decode() for value in values or ()]
            rows.append(row)
    return rows


def _claims(principal: str) -> set[tuple[str, str]]:
    name = short_name(principal).lower()
    claims = {("userprincipalname", principal.lower())}
    claims.update(("samaccountname", each) for each in login_names(name))
    if not Principal.of(name).is_user:
        claims.add(("serviceprincipalname", name))
    if Principal.of(name).is_host:
        claims.add(("dnshostname", name.removeprefix("host/")))
    return claims


def _indexed(attribute: str, value: str) -> str:
    """dNSHostName has no index, and one such test makes a controller read the whole domain."""
    if attribute == "dnshostname":
        attribute, value = "samaccountname", f"{value.partition('.')[0][:MAX_COMPUTER_NAME]}$"
    return f"{attribute}={escape_filter_chars(value)}"


def _any_of(tests: Iterable[str]) -> str:
    return f"(|{''.join(f'({each})' for each in tests)})"


def _account(row: Row) -> Account:
    return Account(
        dn=row["dn"][0],
        sam_account_name=_first(row, "samaccountname"),
        user_principal_name=_first(row, "userprincipalname"),
        service_names=tuple(row["serviceprincipalname"]),
        is_computer="computer" in row["objectclass"],
        kvno=int(_first(row, "msds-keyversionnumber") or 0),
        enctype_bits=int(_first(row, "msds-supportedencryptiontypes") or 0),
        description=_first(row, "description"),
        password_set_at=int(_first(row, "pwdlastset") or 0),
        control=int(_first(row, "useraccountcontrol") or 0),
        expires=int(_first(row, "accountexpires") or 0),
        computed_control=int(_first(row, "msds-user-account-control-computed") or 0),
    )


def _first(row: Row, attribute: str) -> str:
    return row[attribute][0] if row[attribute] else ""
