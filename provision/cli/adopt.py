"""adopt."""

from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, DryRun, InventoryPath, Yes
from provision.cli.output import say, say_json


def adopt(
    globs: Annotated[list[str], typer.Argument(metavar="PRINCIPAL-GLOB...", show_default=False)],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Make principals that were there before ours to rotate and delete.

    \b
    Example: provision adopt 'hdfs/*' 'mapred/*'
    """
    from provision.cli.terminal import Terminal
    from provision.commands.adopt import adopt, matching
    from provision.commands.project import Project
    from provision.report.wording import counted, naming
    from provision.state.records import Records

    with Project(inventory).state(write=not dry_run) as state:
        records = Records(state)
        known = records.principals
        names = [name for name in matching(globs, known) if known[name].unconfirmed or not known[name].owned]
        if due := [name for name in names if known[name].released or known[name].rotation]:
            Terminal(yes=yes or dry_run).require_consent(
                f"A host gave these up, so the next `apply` deletes or rotates them: {naming(due)}."
            )
        adopt(records, names)
    if as_json:
        say_json({"adopted": names, "applied": not dry_run})
    elif names:
        say(f"{'Would adopt' if dry_run else 'Adopted'} {counted(len(names), 'principal')}: {naming(names)}.")
    else:
        say("These are already ours.")
