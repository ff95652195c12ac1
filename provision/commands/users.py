"""user list, disable, enable and remove: the people in the realm."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from provision.commands.principals import qualified
from provision.commands.project import Project
from provision.kdc.common import DISABLED, SETTLE_SECONDS, guards_realm, may_be_a_person
from provision.kdc.contract import Kdc, check_replicas
from provision.kerberos.rotation import CLOCK_SKEW
from provision.model.desired import Desired
from provision.model.errors import KdcError, ProvisionError, UsageError
from provision.model.kerberos import KdcEntry
from provision.model.principal import Principal
from provision.model.value import Value
from provision.report.wording import moment, naming
from provision.state.records import Records

Action = Literal["disable", "enable", "remove"]
MOST_ATTEMPTS = 8


class Person(Value, frozen=True):
    principal: str
    locked: str  # Why they cannot log in; empty if they can.
    must_change_password: bool


def list_people(project: Project) -> list[Person]:
    with project.kdc(write=False) as (state, _, kdc):
        records, found = Records(state), kdc.people(None)
        return [
            Person(name, entry.locked, entry.must_change_password)
            for name, entry in sorted(found.items())
            if not _why_no_person(project.desired, records, name, entry)
        ]


def change_people(
    project: Project, action: Action, given: Sequence[str], consent: Callable[[str], None] | None
) -> list[str]:
    """With no way to ask for `consent`, a dry run. Returns what to tell the operator."""
    names = list(dict.fromkeys(qualified(project.desired, name) for name in given))
    with project.kdc(write=consent is not None) as (state, _, kdc):
        records, entries = Records(state), kdc.people(names)
        for name in names:
            _check(project.desired, records, action, name, entries.get(name))
        # Enabling also lifts a lockout after failed logins, which no listing shows.
        due = [name for name in names if action == "enable" or not _is_done(action, entries[name])]
        said = [f"{name} is {action}d already." for name in names if name not in due]
        if consent and not due:
            check_replicas(kdc)
        if not due or consent is None:
            return [*said, *(f"Would {action} {name}." for name in due)]
        if action == "remove":
            consent(f"This removes {naming(due)} from the realm permanently.")
        records.note(f"{action} user", due)
        _make_hold(kdc, action, due)
        check_replicas(kdc)
    said += [f"{action.capitalize()}d {name}." for name in due]
    if action != "enable":
        life = max(max(entries[name].max_life, entries[name].max_renewable_life) for name in due)
        said.append(
            f"Tickets already issued can work until {moment(time.time() + life + CLOCK_SKEW)}, and Hadoop's "
            "delegation tokens until they end."
        )
    return said


def _why_no_person(desired: Desired, records: Records, name: str, entry: KdcEntry | None) -> str:
    principal, record = Principal.of(name), records.principals.get(name)
    if guards_realm(name) or principal.primary in ("kiprop", "WELLKNOWN"):
        return "belongs to the KDC itself"
    if name in desired.holders or (record and not record.released):
        return "is held in keytabs. Take it out of the inventory, and run `provision apply`"
    if entry and entry.mark:
        return "is a key that an inventory manages"
    if not may_be_a_person(name) or principal.instance in desired.hosts:
        return "is a host's service, not a person"
    return ""


def _check(desired: Desired, records: Records, action: Action, name: str, entry: KdcEntry | None) -> None:
    if cause := _why_no_person(desired, records, name, entry):
        raise UsageError(f"{name} {cause}. Nothing was changed.")
    options = desired.kdc.options
    admin = Principal.of(options.get("principal") or options.get("user", ""))
    if action != "enable" and admin.name.lower() == Principal.of(name).name.lower():
        raise UsageError(f"{name} is the account that provision itself uses. Nothing was changed.")
    # Also for a removal: after a typing mistake, the person meant would still get in.
    if entry is None:
        raise ProvisionError(
            f"The realm has no {name}; `provision user list` shows who it has. Nothing was changed."
        )


def _is_done(action: Action, entry: KdcEntry | None) -> bool:
    if action == "remove" or entry is None:
        return entry is None
    return not entry.locked if action == "enable" else entry.locked == DISABLED


def _state_of(entry: KdcEntry | None) -> str:
    return f"the KDC still has it as {entry.locked or 'enabled'}" if entry else "it is gone"


def _make_hold(kdc: Kdc, action: Action, names: Collection[str]) -> None:
    """A KDC that is answering this person's login writes their entry back, which can undo the change."""
    due = names
    for _ in range(MOST_ATTEMPTS):
        outcome = kdc.delete(due) if action == "remove" else kdc.set_enabled(due, enabled=action == "enable")
        if not kdc.abilities.is_ours:
            time.sleep(SETTLE_SECONDS)
        entries = kdc.people(names)
        if not (due := [name for name in names if not _is_done(action, entries.get(name))]):
            return
        if set(due) <= outcome.refused.keys() or action == "enable":
            break
    reasons = (
        f"Could not {action} {name}: {outcome.refused.get(name) or _state_of(entries.get(name))}."
        for name in due
    )
    done = [name for name in names if name not in due]
    raise KdcError("\n".join([*reasons, *([f"It was done for {naming(done)}."] if done else [])]))
