"""How a principal is written as a FreeIPA entry: `service/host` is a service, and any other name a user."""

import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from provision.kdc import common, marks
from provision.kdc.directory.ipa_api import Answer, Call
from provision.model.kerberos import KdcEntry, Mark
from provision.model.principal import Principal
from provision.model.value import Value, replace

# A service's schema has no description. This attribute of every principal takes any DN, and all may read it.
SERVICE_MARK = "krbobjectreferences"
OUR_SURNAME = "Managed by provision"
NO_SHELL = "/usr/sbin/nologin"

Entry = Mapping[str, Any]


class Listing(Value, frozen=True):
    has_keys: bool
    had_keys: bool  # As far as we may see: only `admins` can read the trace that keys leave.
    keyed_at: str  # Stands for the keys, which FreeIPA may not let us see.
    is_others: bool  # A host, or a user that we did not add.
    description: str
    standing: KdcEntry  # All but its keys.


def listing_of(principal: str, entry: Entry, policy: Answer | None) -> Listing:
    keyed_at = str(entry.get("krblastpwdchange"))
    standing = replace(
        standing_of(entry), requires_preauth=True, changed_at=int(re.sub(r"\D", "", keyed_at) or 0)
    )
    if policy:
        standing = replace(standing, lockout_policy=lockout_policy(policy))
        if policy.entries and _is_locked_out(entry, policy.entries[0]):
            remedy = (
                f"Replace any stale copy of its keytab, and then run `ipa user-unlock {key_of(principal)}`"
            )
            standing = replace(standing, fault=f"{common.LOCKOUT}. {remedy}")
    return Listing(
        has_keys=entry["has_keytab"],
        had_keys="krbextradata" in entry,
        keyed_at=keyed_at,
        is_others=kind_of(principal) != "service" and entry.get("sn") != [OUR_SURNAME],
        description=" ".join(entry.get("description", ())),
        standing=standing,
    )


def standing_of(entry: Entry) -> KdcEntry:
    is_disabled = "true" in str(entry.get("nsaccountlock")).lower()  # A boolean, or LDAP's own list.
    has_expired = 0 < _moment(entry, "krbprincipalexpiration") <= time.time()
    return replace(
        common.new_entry(()),
        locked=common.DISABLED if is_disabled else common.EXPIRED if has_expired else "",
        must_change_password=0 < _moment(entry, "krbpasswordexpiration") <= time.time(),
        mark=marks.found_in(f"{entry.get(SERVICE_MARK)} {entry.get('description')}"),
    )


def names_of(entry: Entry) -> list[str]:
    """Its own principal first, and then any aliases."""
    return [*entry.get("krbcanonicalname", ()), *entry.get("krbprincipalname", ())]


def lockout_policy(policy: Answer) -> str:
    if not policy.entries:
        return "FreeIPA's password policy, which kdc.user may not read"
    name, failures = policy.entries[0]["cn"][0], _number(policy.entries[0], "krbpwdmaxfailure")
    return f"password policy {name} locks it out after {failures} failed logins" if failures else ""


def _is_locked_out(entry: Entry, policy: Entry) -> bool:
    failed_at, seconds = _moment(entry, "krblastfailedauth"), _number(policy, "krbpwdlockoutduration")
    has_failed = 0 < _number(policy, "krbpwdmaxfailure") <= _number(entry, "krbloginfailedcount")
    is_over = failed_at <= _moment(entry, "krblastadminunlock") or 0 < seconds <= time.time() - failed_at
    return has_failed and not is_over


def _number(entry: Entry, attribute: str) -> int:
    return int(entry.get(attribute, [0])[0])


def _moment(entry: Entry, attribute: str) -> float:
    digits = re.search(r"\d{14}", str(entry.get(attribute)))
    return datetime.strptime(digits[0], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp() if digits else 0


def kind_of(principal: str) -> str:
    parts = Principal.of(principal)
    return "host" if parts.is_host else "user" if parts.is_user else "service"


def key_of(principal: str) -> str:
    """What FreeIPA's commands call it."""
    return (
        principal if kind_of(principal) == "service" else Principal.of(principal).name.removeprefix("host/")
    )


def call(verb: str, principal: str, **options: object) -> Call:
    return f"{kind_of(principal)}_{verb}", key_of(principal), options


def marking(principal: str, mark: Mark, description: str = "") -> dict[str, object]:
    if kind_of(principal) == "service":
        return {"setattr": [f"{SERVICE_MARK}=cn={marks.text_of(mark)}"]}
    return {"setattr": [f"description={marks.description(mark, description)}"]}


def adding(principal: str, **options: object) -> Call:
    if kind_of(principal) == "service":  # The name may be a load balancer's, with no host entry.
        return call("add", principal, force=True, skip_host_check=True, **options)
    return call("add", principal, givenname=key_of(principal), sn=OUR_SURNAME, loginshell=NO_SHELL, **options)
