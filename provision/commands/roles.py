"""roles."""

from pathlib import Path

import msgspec

from provision.desired.context import Context
from provision.desired.service_names import in_force
from provision.inventory.importing.roles import suggest_role
from provision.inventory.loading import load
from provision.inventory.playbooks import Library
from provision.model.daemons import Material
from provision.model.errors import UsageError

_NO_INVENTORY = "realm: REALM\nhosts: [host.example.com]\nhadoop: {}\n"
_MATERIALS: tuple[Material, ...] = ("keytab", "keystore", "truststore", "settings")


class RoleRow(msgspec.Struct, frozen=True):
    role: str
    identities: list[str]
    principals: list[str]
    keytabs: list[str]
    tls_ports: list[int]
    restart_order: int | None  # None if it has no daemon.
    # What its daemon reads again by itself: always, never, or from a version on.
    reloads: dict[str, bool | str]
    reloads_when_told: list[str]
    hosts: list[str]


def role_rows(path: Path | None, names: list[str]) -> list[RoleRow]:
    """With no inventory, the shipped roles as a new cluster would have them."""
    inventory = load(path) if path else load(Path("inventory.yaml"), _NO_INVENTORY)
    library = Library(inventory)
    context = Context(inventory, library, in_force(inventory, None))
    for name in names:
        if name not in library.roles:
            raise UsageError(f"there is no role {name!r}{suggest_role(name, library.roles)}")

    def row(name: str) -> RoleRow:
        role = library.roles[name]
        covered = (library.roles[each] for each in library.with_included(name))
        identities = list(dict.fromkeys(identity for each in covered for identity in each.identities))
        logins = [context.logins[each] for each in identities]
        has_daemon = role.restart_order is not None
        return RoleRow(
            name,
            identities,
            list(dict.fromkeys(principal for each in logins for principal in each.principals)),
            list(dict.fromkeys(each.keytab for each in logins)),
            list(context.tls_ports(name)),
            role.restart_order,
            {each: getattr(role.reloads, each) or False for each in _MATERIALS if has_daemon},
            list(role.reload.of) if role.reload else [],
            context.hosts_with(name) if path else [],
        )

    return [row(name) for name in names or sorted(library.roles)]
