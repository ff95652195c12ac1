"""backup, restore, and changing the state's key."""

from pathlib import Path
from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, DryRun, InventoryPath, agree
from provision.cli.output import say
from provision.cli.prompts import read_unseen
from provision.model.errors import UsageError

File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]


def _passphrase(*, twice: bool) -> str:
    from provision.model import credentials

    given = credentials.given("PROVISION_BACKUP_PASSPHRASE") or credentials.given("PROVISION_PASSPHRASE")
    return given or read_unseen("Passphrase of the backup (PROVISION_BACKUP_PASSPHRASE)", twice=twice)


def backup(file: File, inventory: InventoryPath = DEFAULT_INVENTORY) -> None:
    """Save the state and the inventory in one file, under a passphrase.

    The passphrase comes from PROVISION_BACKUP_PASSPHRASE, PROVISION_PASSPHRASE, a prompt or standard input.

    \b
    Example: provision backup /mnt/safe/hadoop.backup
    """
    from provision.commands.backup import back_up
    from provision.commands.project import Project

    back_up(Project(inventory), file, lambda: _passphrase(twice=True))
    say(f"Wrote {file}. Anyone who has it and its passphrase has every key, so store the two apart.")


def restore(
    file: File,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Annotated[bool, agree("replace the state that is there now")] = False,
    dry_run: DryRun = False,
) -> None:
    """Restore the state from a backup, and the inventory too if there is none.

    \b
    Example: provision restore /mnt/safe/hadoop.backup
    """
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.commands.restore import read_backup, restore_files, restore_state
    from provision.kdc.common import krbtgt_of
    from provision.report.wording import moment, naming

    saved = read_backup(file, lambda: _passphrase(twice=False))
    if dry_run:
        return say(
            f"{file} opens. It is from {moment(saved.made_at)}, and holds the state and "
            f"{', '.join(saved.files)}."
        )
    for path in restore_files(saved, inventory):
        say(f"Wrote {path}." + " Take out any host that has been removed since." * (path == inventory))
    project = Project(inventory)
    with project.place() as place:
        restored = restore_state(place, project.desired, saved, Terminal(yes=yes).require_consent)
    key, ahead = restored.key_file, restored.ahead
    say(f"Restored the state of {moment(saved.made_at)}, under {key or 'PROVISION_PASSPHRASE'}.")
    if ahead:
        say(
            f"The running KDC goes on with keys that this state lacks, for {naming(ahead)}. They last until "
            "it stops; `provision apply --recover` takes those that hosts hold into the state."
        )
    if krbtgt_of(project.desired.kdc.realm) in ahead:
        say(
            "No host holds krbtgt's key, and its old one would come back: run `provision kdc "
            "rotate-krbtgt --compromised`."
        )
    if krbtgt_of(project.desired.kdc.realm) in restored.voided:
        say("krbtgt has a new key, as the backup's may have been retired. Everyone has to log in again.")
    if others := [name for name in restored.voided if name != krbtgt_of(project.desired.kdc.realm)]:
        say(
            f"The backup's passwords for {naming(others)} have been changed since, and do not come back. Set "
            "them again with `provision passwd` or `provision trust`."
        )
    if restored.barred:
        say(
            f"These were disabled or removed after the backup, and stay so: {naming(restored.barred)}. "
            "`provision user enable` or `provision passwd` lets one back in."
        )
    return say("Run `provision plan` to compare it with the hosts.")


def state_key(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="Ask for a new passphrase, in place of a key file.")
    ] = False,
    yes: Annotated[bool, agree("encrypt the state under a key that others do not have yet")] = False,
    dry_run: DryRun = False,
) -> None:
    """Encrypt the state under a new key file or passphrase. A shared state gets a passphrase.

    \b
    Example: provision rotate state-key --passphrase
    """
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.commands.state_key import change_key
    from provision.state.sealing import PASSPHRASE_VARIABLE

    with Project(inventory).place() as place:
        if not place.exists():
            raise UsageError(f"There is no state in {place.name}.")
        passphrase = passphrase or place.is_shared
        with place.read() if dry_run else place.write() as state:
            target = "a new passphrase" if passphrase else "a new key file"
            if dry_run:
                return say(f"Would put the state under {target}.")
            Terminal(yes=yes).require_consent(
                f"This puts the state under {target}; others who use it will need that."
            )
            new = read_unseen("New passphrase", twice=True) if passphrase else ""
            change_key(place, state, new)
    return say(
        f"The state is under {target}. {'Set' if passphrase else 'It needs no'} {PASSPHRASE_VARIABLE}."
    )
