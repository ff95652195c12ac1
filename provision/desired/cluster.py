"""From an inventory to the desired state. Like hosts share one set of files, so 10,000 cost little."""

from provision.desired.context import Context
from provision.desired.hosts import Holders, Hosts
from provision.desired.profiles import profile_hosts
from provision.desired.services import kdc_settings, tls_settings
from provision.inventory.document import OnChange, RoleOverride
from provision.inventory.loading import Inventory
from provision.model.desired import Desired, Hook, Role


def desire(inventory: Inventory) -> Desired:
    """Needs no state, secret or network. Every fault in the inventory is raised here, not on later use."""
    kdc, tls = kdc_settings(inventory), tls_settings(inventory)
    context = Context(inventory)
    profiles = profile_hosts(context)
    inventory.source.check()
    return Desired(
        kdc=kdc,
        tls=tls,
        hosts=Hosts(inventory, profiles),
        holders=Holders(profiles),
        roles={name: _role(context, name) for name in context.library.roles},
        groups=inventory.groups,
        key_rules=context.library.key_rules,
    )


def _role(context: Context, name: str) -> Role:
    written = context.inventory.document.roles.get(name, RoleOverride()).on_change
    on_change = OnChange(written) if isinstance(written, str) else written
    hook = Hook(on_change.command, on_change.batch, on_change.timeout) if on_change else None
    spec = context.library.roles[name]
    return Role(
        spec.restart_order,
        hook,
        calls=spec.calls,
        is_master=spec.master,
        runs_jobs=spec.runs_jobs,
        is_any_daemon=spec.any_daemon,
    )
