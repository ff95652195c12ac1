"""`provision discover`: the inventory of a cluster that already runs."""

from pathlib import Path
from typing import Annotated

import typer

from provision.cli.init import create_inventory, refuse_existing
from provision.cli.options import DEFAULT_INVENTORY, DryRun
from provision.cli.output import complain, say


def discover(
    hosts: Annotated[
        list[str] | None, typer.Argument(metavar="HOST...", help="Names, ranges or addresses.")
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="More hosts, in any file that `init` reads.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Also contact the hosts that the cluster's settings name.")
    ] = False,
    realm: Annotated[
        str | None,
        typer.Option(
            "--realm", metavar="REALM", help="The realm, if it is not the one in the hosts' keytabs."
        ),
    ] = None,
    user: Annotated[
        str | None, typer.Option("--user", metavar="USER", help="Log in over SSH as this user.")
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "--inventory", "-i", metavar="FILE", help="The inventory to write.")
    ] = DEFAULT_INVENTORY,
    dry_run: DryRun = False,
) -> None:
    """Write the inventory of a running cluster, without changing its hosts.

    \b
    Example: provision discover nn1.example.com --follow
    """
    from provision.commands import discover as command

    if not dry_run:
        refuse_existing(out)
    found = command.discover(hosts or (), source, realm, {"user": user} if user else {}, out, follow=follow)
    if dry_run:
        say(found.text.rstrip("\n"))
    else:
        create_inventory(out, found.text)
        say(f"Wrote {out} with {found.hosts} host{'' if found.hosts == 1 else 's'}.")
        _say_list("Not settled:", found.notes)
        _say_list("The settings name these hosts too, and they are not in it:", found.unvisited)
        option = "" if out == DEFAULT_INVENTORY else f" -i {out}"
        if found.unvisited and not follow:
            say(f"To read them, delete {out} and run the command again with --follow, or name them.")
        say(f"Next: read that file, then run `provision plan --only keytabs{option}`.")
    for name, cause in found.failures.items():
        complain(f"{name}: {cause}")
    if found.failures:
        raise typer.Exit(1)


def _say_list(heading: str, lines: list[str]) -> None:
    if lines:
        say("\n  ".join([heading, *lines]))
