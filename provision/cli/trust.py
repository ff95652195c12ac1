"""`provision trust`: letting another realm's users in."""

from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, DryRun, InventoryPath, Yes
from provision.cli.output import say
from provision.cli.prompts import read_password


def trust(
    realm: Annotated[str, typer.Argument(metavar="REALM", help="A realm under `hadoop.trusts`.")],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Set the password that lets another realm's users in, and print that realm's half of the work.

    The password is asked for, or read from standard input. Run it again to change the password.

    \b
    Example: provision trust CORP.EXAMPLE.COM
    """
    import time

    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.desired import trusts
    from provision.kdc import retiring
    from provision.model.value import Secret
    from provision.report.wording import moment
    from provision.state.records import Records

    project = Project(inventory)
    principal = trusts.trust_principal(project.inventory, realm)
    if dry_run:
        say(f"Would set the password of {principal}.\n\n{trusts.instructions(project.inventory, realm)}")
        return
    password = read_password(f"Password for {principal}", twice=True, shortest=trusts.MIN_PASSWORD)
    with project.kdc(write=True) as (state, _, kdc):
        if kdc.observe([principal]):
            Terminal(yes=yes).require_consent(f"{principal} exists, and this gives it a new password.")
        kdc.set_password(principal, Secret(password.encode()), trusts.ENCTYPES)
        records = Records(state)
        due = retiring.schedule(records, kdc, principal, time.time())
        records.note("trust", [principal])
    say(f"{principal} is set.\n\n{trusts.instructions(project.inventory, realm)}")
    if due:
        say(f"The other realm must have it by {moment(due)}, after which `apply` drops the old key.")
