"""adopt."""

from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, DryRun, InventoryPath, agree
from provision.cli.output import say, say_json


def adopt(
    globs: Annotated[list[str], typer.Argument(metavar="PRINCIPAL-GLOB...", show_default=False)],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Annotated[bool, agree("let provision rotate and delete these principals")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take ownership of existing principals, so that they can be rotated and deleted.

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
