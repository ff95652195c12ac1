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
    from provision.cli.running import run_on_kdc
    from provision.commands.adopt import Adopt
    from provision.commands.project import Project
    from provision.engine.reasons import Reason

    report = run_on_kdc(Project(inventory), Adopt(globs=tuple(globs)), yes=yes, dry_run=dry_run)
    if as_json:
        names = [step.subject for step in report.steps if step.reason is Reason.ADOPT]
        say_json({"adopted": names, "applied": not dry_run})
    else:
        say("\n".join(report.notes))
