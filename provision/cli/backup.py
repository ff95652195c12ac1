"""backup, restore, and changing the state's key."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, DryRun, InventoryPath, Yes
from provision.cli.output import say
from provision.cli.prompts import read_password
from provision.model.errors import ProvisionError, UsageError

File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]


def _passphrase(*, twice: bool) -> str:
    given = os.environ.get("PROVISION_BACKUP_PASSPHRASE") or os.environ.get("PROVISION_PASSPHRASE")
    return given or read_password("Passphrase of the backup (PROVISION_BACKUP_PASSPHRASE)", twice=twice)


def backup(file: File, inventory: InventoryPath = DEFAULT_INVENTORY) -> None:
    """Save the state and the inventory in one file, under a passphrase.

    The passphrase comes from PROVISION_BACKUP_PASSPHRASE, PROVISION_PASSPHRASE, a prompt or standard input.

    \b
    Example: provision backup /mnt/safe/hadoop.backup
    """
    from provision.commands.project import Project
    from provision.state.backups import check_is_backup, seal_backup
    from provision.state.database import rows_of
    from provision.state.durable import write_whole

    project = Project(inventory)
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}.")
    if file.exists() and file.stat().st_size:
        check_is_backup(file.read_bytes(), f"{file}, which this would overwrite,")
    with project.state(write=False) as state:
        if not state.identity:
            raise ProvisionError(f"There is no state in {project.inventory.state} to back up.")
        rows, files = rows_of(state), project.own_files()
        write_whole(file, seal_backup(time.time(), state.identity, rows, files, _passphrase(twice=True)))
    say(f"Wrote {file}. With its passphrase it gives every key, so keep the two apart.")


def restore(
    file: File, inventory: InventoryPath = DEFAULT_INVENTORY, yes: Yes = False, dry_run: DryRun = False
) -> None:
    """Bring the state back from a backup, with the inventory too if there is none.

    \b
    Example: provision restore /mnt/safe/hadoop.backup
    """
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.kdc.common import krbtgt_of
    from provision.kdc.embedded.backend import FileKdc
    from provision.model.value import replace
    from provision.report.wording import moment, naming
    from provision.state.backups import check_is_backup, open_backup
    from provision.state.database import key_file_of, new_image
    from provision.state.durable import write_whole
    from provision.state.records import Records

    content = file.read_bytes()
    check_is_backup(content, str(file))
    saved = open_backup(content, _passphrase(twice=False), str(file))
    if dry_run:
        return say(
            f"{file} opens. It is from {moment(saved.made_at)}, and holds the state and "
            f"{', '.join(saved.files)}."
        )
    for index, (name, text) in enumerate(() if inventory.exists() else saved.files.items()):
        path = inventory.parent / name if index else inventory
        if not path.exists() and path.resolve().is_relative_to(inventory.parent.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, text, 0o644)
            say(f"Wrote {path}." + ("" if index else " Take out any host that has been removed since."))
    project = Project(inventory)
    with project.place() as place:
        with place.locked():
            kept = f"state.db.before-{time.strftime('%Y%m%d-%H%M%S')}" if place.exists() else None
            if kept:
                question = (
                    f"This replaces the state in {place.name} with that of {moment(saved.made_at)}, and "
                    f"keeps it as {kept}."
                )
                Terminal(yes=yes).require_consent(question)
            place.put(new_image(saved.identity, saved.rows), keep_old_as=kept)
        with place.write() as state:
            records = Records(state)
            records.note(f"restore the backup of {moment(saved.made_at)}")
            records.cluster = replace(records.cluster, restored=True)
            key = key_file_of(state)
            unwanted = [name for name in records.principals if name not in project.desired.holders]
            ahead = FileKdc(project.desired.kdc, state).serve_restored(unwanted)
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
    return say("Run `provision plan` to compare it with the hosts.")


def state_key(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="Ask for a new passphrase, in place of a key file.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Encrypt the state anew, under a new key file or a new passphrase.

    \b
    Example: provision rotate state-key --passphrase
    """
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.state.database import key_file_of, new_image, rows_of
    from provision.state.records import Records
    from provision.state.sealing import PASSPHRASE_VARIABLE

    with Project(inventory).place() as place:
        if not place.exists():
            raise UsageError(f"There is no state in {place.name}.")
        with place.read() if dry_run else place.write() as state:
            old_key = key_file_of(state)
            target = "a new passphrase" if passphrase else "a new key file"
            if dry_run:
                return say(f"Would put the state under {target}.")
            Terminal(yes=yes).require_consent(
                f"This puts the state under {target}; others who use it will need that."
            )
            new = read_password("New passphrase", twice=True) if passphrase else ""
            Records(state).note("change the state's key")
            place.put(new_image(state.identity, rows_of(state), passphrase=new))
    if old_key:
        old_key.unlink()
    return say(
        f"The state is under {target}. {'Set' if passphrase else 'It needs no'} {PASSPHRASE_VARIABLE}."
    )
