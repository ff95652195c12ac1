"""node add, remove and replace: edit the inventory, then apply."""

from typing import Annotated

import typer

from provision.cli import help
from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, DryRun, InventoryPath, SaveAs, agree
from provision.model.external import is_external

app = help.group("Add, remove and replace hosts.")

Hosts = Annotated[list[str], typer.Argument(metavar="HOST...", help="Names or ranges.", show_default=False)]
Address = Annotated[
    str | None, typer.Option(metavar="IP", help="The address to connect to, if not the host's name.")
]
Compromised = Annotated[
    bool,
    typer.Option(
        "--compromised",
        help="The machine was stolen: never contact it, and do not wait for hosts that are down.",
    ),
]


def _names(patterns: list[str]) -> tuple[str, ...]:
    from provision.inventory.names import expand

    return tuple(dict.fromkeys(name for pattern in patterns for name in expand(pattern)))


@app.command()
def add(
    hosts: Hosts,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    role: Annotated[
        list[str] | None,
        typer.Option("--role", "--roles", metavar="ROLE", help="The roles of the new hosts."),
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="A group for the new hosts to join.")
    ] = None,
    address: Address = None,
    alias: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further name for the host's certificate.")
    ] = None,
    yes: Annotated[bool, agree("change files on the new hosts that provision did not write")] = False,
    dry_run: DryRun = False,
    out: SaveAs = None,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Add hosts to the inventory, and give them their keys and stores.

    \b
    Examples:
      provision node add "dn[21:24].example.com" --group workers
      provision node add edge2.example.com --role gateway --address 10.0.0.9
    """
    from provision.cli import running
    from provision.commands.add_node import AddNodes
    from provision.commands.project import Project

    roles = tuple(name.strip() for each in role or () for name in each.split(","))
    command = AddNodes(
        hosts=_names(hosts), roles=roles, group=group, address=address, aliases=tuple(alias or ())
    )
    running.run(
        Project(inventory), command, yes=yes, dry_run=dry_run, save_as=out, detail=detail, as_json=as_json
    )


@app.command()
def remove(
    hosts: Hosts,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    compromised: Compromised = False,
    yes: Annotated[
        bool,
        agree("delete these hosts' principals, and to replace the keys and certificates that they shared"),
    ] = False,
    dry_run: DryRun = False,
    out: SaveAs = None,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Remove hosts: delete their principals and keys, replace what they shared, and distrust them.

    \b
    Examples:
      provision node remove dn07.example.com
      provision node remove dn07.example.com --compromised
    """
    from provision.cli import running
    from provision.commands.project import Project
    from provision.commands.remove_node import RemoveNodes

    names = _names([each for each in hosts if not is_external(each)]) + tuple(filter(is_external, hosts))
    command = RemoveNodes(hosts=names, compromised=compromised)
    running.run(
        Project(inventory), command, yes=yes, dry_run=dry_run, save_as=out, detail=detail, as_json=as_json
    )


@app.command()
def replace(
    hosts: Hosts,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    host_key: Annotated[
        list[str] | None,
        typer.Option(
            "--host-key", "--fingerprint", metavar="SHA256:...", help="Each new machine's SSH host key."
        ),
    ] = None,
    address: Address = None,
    compromised: Compromised = False,
    yes: Annotated[bool, agree("make the old machines' keys and certificates useless")] = False,
    dry_run: DryRun = False,
    out: SaveAs = None,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Give a new machine an old host's name, with new keys, and make the old keys useless.

    \b
    Example (the fingerprint is from `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on its console):
      provision node replace dn07.example.com --host-key SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
    """
    from provision.cli import running
    from provision.commands.project import Project
    from provision.commands.remove_node import ReplaceNodes

    command = ReplaceNodes(
        hosts=_names(hosts), host_keys=tuple(host_key or ()), address=address, compromised=compromised
    )
    running.run(
        Project(inventory), command, yes=yes, dry_run=dry_run, save_as=out, detail=detail, as_json=as_json
    )
