"""From an inventory to the desired state. Like hosts share one set of files, so 10,000 cost little."""

from provision.desired import hadoop
from provision.desired.context import Context
from provision.desired.external import external_holders
from provision.desired.hosts import Holders, Hosts
from provision.desired.profiles import Profiles
from provision.desired.risks import risks_of
from provision.desired.service_names import in_force
from provision.desired.services import kdc_settings, tls_settings
from provision.inventory.document import OnChange, Restart, RoleOverride
from provision.inventory.loading import Inventory
from provision.inventory.playbooks import Library
from provision.model.conventions import Conventions
from provision.model.desired import Desired, Hook, KdcSettings, Role, TlsSettings
from provision.model.value import replace

_SUFFIX = "{{service_suffix}}"


def desire(inventory: Inventory, *, lazily: bool = False) -> Desired:
    """For a new cluster. Needs no state, secret or network, and raises every fault in the inventory.

    With `lazily`, a fault in one host's own folders may be raised only once that host is asked for.
    """
    kdc, tls = kdc_settings(inventory), tls_settings(inventory)
    return _desire(Context(inventory, Library(inventory), in_force(inventory, None)), kdc, tls, lazily)


def _desire(context: Context, kdc: KdcSettings, tls: TlsSettings | None, lazily: bool) -> Desired:
    inventory, library = context.inventory, context.library
    risks = risks_of(context)
    profiles = Profiles(context, risks, lazily=lazily)
    external = external_holders(inventory)
    inventory.source.check()
    hosts, holders = Hosts(inventory, profiles, external), Holders({**profiles.alike, **external})
    keytab_paths = profiles.keytab_paths()

    def under(stored: Conventions) -> Desired:
        wanted = in_force(inventory, stored, context.service_users)
        has_copies = not context.roles_in_use.isdisjoint(library.accounts)
        decisive = wanted if has_copies else replace(wanted, shared_files=context.conventions.shared_files)
        if decisive != context.conventions:
            return _desire(Context(inventory, library, wanted), kdc, tls, lazily)
        return Desired(
            kdc=kdc,
            tls=tls,
            hosts=hosts,
            holders=holders,
            keytab_paths=keytab_paths,
            roles={name: _role(context, name) for name in library.roles},
            groups=inventory.groups,
            conventions=wanted,
            under=under,
            contested=context.service_names.contested,
            service_stems=frozenset(
                each.principal.partition(_SUFFIX)[0]
                for each in library.identities.values()
                if _SUFFIX in each.principal
            ),
            service_users=tuple(filter(None, context.facts["service_users"].split(","))),
            catalogue=library.catalogue,
            risks=risks,
            hadoop_version=int(context.facts["version"]),
            key_rules=library.key_rules,
            warnings=tuple(hadoop.warnings(inventory.document, context.roles_in_use, context.user("yarn"))),
        )

    return under(context.conventions)


def _role(context: Context, name: str) -> Role:
    override = context.inventory.document.roles.get(name, RoleOverride())
    written = override.on_change
    restart = Restart(override.restart) if isinstance(override.restart, str) else override.restart
    on_change = OnChange(written) if isinstance(written, str) else written
    hook = Hook(on_change.command, on_change.batch, on_change.timeout) if on_change else None
    spec = context.library.roles[name]
    return Role(
        spec.restart_order,
        hook,
        Hook(restart.command or "", restart.batch, restart.timeout or 0) if restart else None,
        reloads=spec.reloads,
        reload=spec.reload,
        health=spec.health,
        harden=context.hardening(name),
        stands_for=spec.stands_for,
        calls=spec.calls,
        is_master=spec.master,
        runs_jobs=spec.runs_jobs,
        is_any_daemon=spec.any_daemon,
        tokens=spec.tokens,
        tls_ports=context.tls_ports(name),
        possible_tls_ports=tuple(
            port
            for each in context.library.with_included(name)
            for port in context.tls_ports(each, every=True)
        ),
    )
