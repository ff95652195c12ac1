"""restart and roles."""

from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, DryRun, InventoryPath, Limit, agree
from provision.cli.output import say_json, say_table

if TYPE_CHECKING:
    from provision.commands.roles import RoleRow


def restart(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    allow_outage: Annotated[
        bool, typer.Option("--allow-outage", help="Restart all of a role at once, and keep no quorum.")
    ] = False,
    yes: Annotated[bool, agree("restart the daemons")] = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Carry out the pending restarts, in order, with a health check between batches.

    \b
    Example: provision restart --limit brokers --dry-run
    """
    from provision.cli.running import run
    from provision.commands.project import Project
    from provision.commands.restart import Restart

    project = Project(inventory)
    command = Restart(limit=project.select(limit), allow_outage=allow_outage)
    run(project, command, yes=yes, dry_run=dry_run, detail=detail, as_json=as_json)


def roles(
    names: Annotated[list[str] | None, typer.Argument(metavar="[ROLE]...", show_default=False)] = None,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    as_json: AsJson = False,
) -> None:
    """List the roles, their identities and TLS ports, and what each reloads. It needs no inventory.

    \b
    Example: provision roles kafka namenode
    """
    from provision.commands.roles import role_rows

    is_absent = inventory == DEFAULT_INVENTORY and not inventory.exists()
    rows = role_rows(None if is_absent else inventory, names or [])
    if as_json:
        say_json(rows)
        return
    cells = (
        (
            row.role,
            ", ".join(each.rpartition("@")[0] for each in row.principals) or "-",
            ", ".join(map(str, row.tls_ports)) or "-",
            _reloading(row),
        )
        for row in rows
    )
    say_table(("ROLE", "PRINCIPALS", "TLS PORTS", "RELOADS"), cells)


def _reloading(row: "RoleRow") -> str:
    by_itself = [
        name if since is True else f"{name} from {since}" for name, since in row.reloads.items() if since
    ]
    when_told = [f"{' and '.join(row.reloads_when_told)} when told"] if row.reloads_when_told else []
    return ", ".join([*by_itself, *when_told]) or ("nothing" if row.reloads else "(no daemon)")
