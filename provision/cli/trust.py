"""`provision trust`: letting another realm's users in."""

from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, DryRun, InventoryPath, agree
from provision.cli.output import say
from provision.cli.prompts import read_password


def trust(
    realm: Annotated[str, typer.Argument(metavar="REALM", help="A realm under `hadoop.trusts`.")],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Annotated[bool, agree("replace the trust's present password")] = False,
    dry_run: DryRun = False,
) -> None:
    """Set the password of a cross-realm trust, and print what the other realm has to do.

    The password is asked for, or read from standard input. Run it again to change the password.

    \b
    Example: provision trust CORP.EXAMPLE.COM
    """
    from provision.cli.running import run_on_kdc
    from provision.commands.krbtgt import SetTrust
    from provision.commands.project import Project
    from provision.desired import trusts
    from provision.kdc.common import random_password
    from provision.model.value import Secret

    project = Project(inventory)
    principal = trusts.trust_principal(project.inventory, realm)
    prompt, shortest = f"Password for {principal}", trusts.MIN_PASSWORD
    password = random_password().text if dry_run else read_password(prompt, twice=True, shortest=shortest)
    command = SetTrust(realm=realm, password=Secret(password.encode()))
    say("\n".join(run_on_kdc(project, command, yes=yes, dry_run=dry_run).notes))
