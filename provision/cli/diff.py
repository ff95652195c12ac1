"""diff."""

from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, InventoryPath
from provision.cli.output import say, say_json


def diff(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="Another inventory, or a git revision.", show_default=False)
    ],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    check: Annotated[bool, typer.Option("--check", help="Exit 3 if the two differ.")] = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Show what the inventory changes against an older one, with no state, secret or network.

    \b
    Example: provision diff origin/main
    """
    from provision.commands.diff import diff
    from provision.report.differences import as_text

    found = diff(old, inventory)
    if as_json:
        say_json(found)
    else:
        say(as_text(found, detail))
    if check and found.differs:
        raise typer.Exit(3)
