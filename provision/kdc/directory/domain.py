"""Finding and changing accounts on one domain controller."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from ldap3 import BASE, MODIFY_REPLACE, SUBTREE, Connection
from ldap3.utils.conv import escape_filter_chars
from ldap3.utils.dn import escape_rdn

from provision.kdc.directory.accounts import Account, short_name
from provision.kdc.directory.connection import reason
from provision.model.errors import KdcError
from provision.model.principal import Principal

PRINCIPALS_PER_SEARCH = 100  # Well inside the 1,000 results that a controller gives at once.
SIZE_LIMIT_EXCEEDED = 4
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
]

Scope = Literal["BASE", "SUBTREE"]
Row = defaultdict[str, list[str]]  # By attribute, in lower case; "dn" too.


class Domain:
    def __init__(self, ldap: Connection, realm: str, ou: str) -> None:
        self._ldap = ldap
        self._root = ",".join(f"DC={escape_rdn(part)}" for part in realm.split("."))
        self._ou = self._read(ou, "kdc.ou")["dn"][0]  # As the directory spells it.
        if not self._ou.lower().endswith(self._root.lower()):
            raise KdcError(f"kdc.ou, {ou}, is not in the domain {realm}. Check the inventory's realm.")

    def lockout_threshold(self) -> int:
        return int(_first(self._read(self._root, "the domain"), "lockoutthreshold") or 0)

    def claimants(self, principals: Collection[str]) -> dict[str, list[Account]]:
        """The accounts, anywhere in the domain, that answer to each principal's name in any way."""
        names = list(principals)
        found = {}
        for start in range(0, len(names), PRINCIPALS_PER_SEARCH):
            claims = {name: _claims(name) for name in names[start : start + PRINCIPALS_PER_SEARCH]}
            tests = "".join(
                f"({attribute}={escape_filter_chars(value)})"
                for each in claims.values()
                for attribute, value in each
            )
            rows = self._search(self._root, f"(|{tests})", SUBTREE, ATTRIBUTES, "the domain")
            held = [(_account(row), {(a, v.lower()) for a in row for v in row[a]}) for row in rows]
            for name, each in claims.items():
                found[name] = [account for account, values in held if values & each]
        return found

    def accounts(self, principals: Collection[str]) -> dict[str, Account]:
        """The account that each principal logs in as. An explicit name beats an implicit one."""
        found = {}
        for name, claimants in self.claimants(principals).items():
            if matches := [account for account in claimants if account.logs_in_as(name)]:
                found[name] = min(matches, key=lambda each: each.user_principal_name.lower() != name.lower())
        return found

    def descriptions(self, containing: str) -> dict[str, str]:
        """By principal. Of a great many, only as many as the controller gives at once."""
        query = f"(&(objectClass=user)(description=*{escape_filter_chars(containing)}*))"
        rows = self._search(
            self._root, query, SUBTREE, ["userPrincipalName", "description"], "the domain", in_part=True
        )
        return {_first(row, "userprincipalname"): _first(row, "description") for row in rows}

    def login_names(self, prefixes: Collection[str]) -> set[str] | None:
        """All that start so, however many. None if the search failed."""
        tests = "".join(f"(userPrincipalName={escape_filter_chars(each)}*)" for each in prefixes)
        entries = self._ldap.extend.standard.paged_search(
            self._root, f"(|{tests})", attributes=["userPrincipalName"], paged_size=500, generator=False
        )
        found = (each["raw_attributes"] for each in entries if each["type"] == "searchResEntry")
        names = {name.decode() for each in found for name in each["userPrincipalName"]}
        return None if self._ldap.result["result"] else names

    def users_in_ou(self) -> list[Account]:
        query = "(&(objectClass=user)(!(objectClass=computer))(!(servicePrincipalName=*)))"
        entries = self._ldap.extend.standard.paged_search(
            self._ou, query, attributes=ATTRIBUTES, paged_size=500, generator=False
        )
        if self._ldap.result["result"]:
            raise KdcError(f"Cannot search kdc.ou, {self._ou}: {reason(self._ldap)}.")
        return list(map(_account, _rows(entries)))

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

    def _read(self, dn: str, what: str) -> Row:
        if not (rows := self._search(dn, "(objectClass=*)", BASE, ["lockoutThreshold"], what)):
            raise KdcError(f"This account may not read {what}, {dn}.")
        return rows[0]

    def _search(
        self, base: str, query: str, scope: Scope, attributes: list[str], what: str, in_part: bool = False
    ) -> list[Row]:
        self._ldap.search(base, query, scope, attributes=attributes)
        if self._ldap.result["result"] not in (0, SIZE_LIMIT_EXCEEDED * in_part):
            raise KdcError(f"Cannot search {what}, {base}: {reason(self._ldap)}.")
        return _rows(self._ldap.response or ())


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
    claims.add(("samaccountname" if Principal.of(name).is_user else "serviceprincipalname", name))
    if Principal.of(name).is_host:
        claims.add(("dnshostname", name.removeprefix("host/")))
    return claims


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
    )


def _first(row: Row, attribute: str) -> str:
    return row[attribute][0] if row[attribute] else ""
