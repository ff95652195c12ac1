"""node add, remove and replace: edit the inventory, then apply."""

from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, DryRun, InventoryPath, Yes
from provision.model.errors import HostError, ProvisionError, UsageError

if TYPE_CHECKING:
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.engine.loop import Loop
    from provision.state.schema import Revocation

app = typer.Typer(help="Add, remove and replace hosts.", no_args_is_help=True)

Hosts = Annotated[list[str], typer.Argument(metavar="HOST...", help="Names or ranges.", show_default=False)]
Address = Annotated[str | None, typer.Option(metavar="IP", help="Where to reach it, if not at its name.")]
Compromised = Annotated[bool, typer.Option("--compromised", help="It was stolen: wait for no host.")]


def _names(patterns: list[str]) -> list[str]:
    from provision.inventory.names import expand

    return list(dict.fromkeys(name for pattern in patterns for name in expand(pattern)))


def _agree(loop: "Loop", terminal: "Terminal", revocations: list["Revocation"]) -> None:
    from provision.report.text import revocations_text

    if not loop.dry_run:
        terminal.require_consent(revocations_text(revocations))


def _apply(loop: "Loop", project: "Project", as_json: bool, detail: bool) -> None:
    from provision.cli import running

    if not loop.dry_run:
        project.save()
    loop.observe()
    running.finish(loop, as_json=as_json, detail=detail)


@app.command()
def add(
    hosts: Hosts,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    role: Annotated[
        list[str] | None, typer.Option("--role", "--roles", metavar="ROLE", help="Its roles.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="NAME", help="A group that it joins.")] = None,
    address: Address = None,
    alias: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another name for its certificate.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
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
    from provision.cli.terminal import Terminal
    from provision.commands import add_node
    from provision.commands.project import Project
    from provision.engine.snapshot import Scope
    from provision.inventory.editing import add_hosts
    from provision.report.wording import naming

    before, names = Project(inventory), _names(hosts)
    roles = [name.strip() for each in role or () for name in each.split(",")]
    # Running the command again finishes it.
    new = [name for name in names if name not in before.desired.hosts]
    if len(new) < len(names) and (role or group or address or alias):
        old = [name for name in names if name not in new]
        raise UsageError(
            f"{old[0]} is already in the inventory. To change it, edit the file and run `provision apply`."
        )
    project = (
        before.edit(lambda text: add_hosts(text, new, roles, group, address, alias or ())) if new else before
    )
    with running.started(project, Scope(), Terminal(yes=yes, only=names), dry_run=dry_run) as loop:
        if new and not dry_run:
            roles_given = ", ".join(project.desired.hosts[new[0]].roles) or "a client, with no key"
            loop.run.report.notes.append(f"Added to {inventory}: {naming(new)}, as {roles_given}.")
            project.save()
        add_node.observe(loop, new, before.desired)
        running.finish(loop, as_json=as_json, detail=detail)


@app.command()
def remove(
    hosts: Hosts,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    compromised: Compromised = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Delete hosts' principals, rotate what they shared, distrust their certificates and wipe our files.

    \b
    Examples:
      provision node remove dn07.example.com
      provision node remove dn07.example.com --compromised
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands import goals
    from provision.commands.project import Project
    from provision.engine.snapshot import Scope
    from provision.inventory.editing import remove_hosts

    before, names, terminal = Project(inventory), _names(hosts), Terminal(yes=yes, only=())
    listed = [name for name in names if name in before.desired.hosts]
    project = before.edit(lambda text: remove_hosts(text, listed)) if listed else before
    with running.started(project, Scope(), terminal, dry_run=dry_run) as loop:
        revocations = goals.to_remove(loop.run, names, before.desired, compromised=compromised)
        if revocations:
            _agree(loop, terminal, revocations)
        goals.remove_hosts(loop.run, revocations, compromised=compromised)
        _apply(loop, project, as_json, detail)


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
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """New hardware under an old name: fresh keys and certificate, and the old ones made useless.

    \b
    Example (the fingerprint is from `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on its console):
      provision node replace dn07.example.com --host-key SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands import goals
    from provision.commands.project import Project
    from provision.engine.snapshot import Scope
    from provision.inventory.editing import set_address

    project, names = Project(inventory), _names(hosts)
    if unknown := [name for name in names if name not in project.desired.hosts]:
        raise UsageError(f"{unknown[0]} is not in the inventory. Add it there first.")
    if (host_key and len(host_key) != len(names)) or (address and len(names) > 1):
        raise UsageError(
            "Give one --host-key for each host, in the same order, and --address with one host only."
        )
    if address:
        project = project.edit(lambda text: set_address(text, names[0], address))
    terminal = Terminal(yes=yes, only=names)
    with running.started(project, Scope(), terminal, dry_run=dry_run) as loop, project.pool() as pool:
        revocations = goals.giving_up_everything(loop.run, names, project.desired)
        _agree(loop, terminal, revocations)
        for index, name in enumerate(() if dry_run else names):
            try:
                if host_key:
                    pool.accept_host_key(project.desired.hosts[name].access, host_key[index])
                pool.run(project.desired.hosts[name].access, b"true")
            except HostError as error:
                raise ProvisionError(f"{name}: {error}. No key or certificate was changed.") from None
        goals.replace_hosts(loop.run, revocations, compromised=compromised)
        _apply(loop, project, as_json, detail)
