"""backup: the state and the inventory in one file, under a passphrase."""

import time
from collections.abc import Callable
from pathlib import Path

from provision.commands.activity import note_backup
from provision.commands.project import Project
from provision.model.errors import ProvisionError, UsageError
from provision.model.passwords import check_passphrase
from provision.state.backups import check_is_backup, is_marked_as, open_backup, seal_backup
from provision.state.database import is_under, rows_of
from provision.state.durable import check_output, write_whole


def back_up(project: Project, file: Path, passphrase: Callable[[], str]) -> None:
    check_output(file)
    if old := file.read_bytes() if file.exists() else b"":
        check_is_backup(old, f"{file}, which this would overwrite,")
    with project.state(write=False) as state:
        if not state.identity:
            raise ProvisionError(f"There is no state in {project.inventory.state} to back up.")
        given = passphrase()
        owner = _owner(old, given) if old else None
        if old and owner != state.identity and not is_marked_as(old, state.identity):
            raise UsageError(
                f"{file} is the backup of another state{'' if owner else ', or has another passphrase'}. "
                "Nothing was changed. Choose another name, or move that file away."
            )
        if not owner and not is_under(state, given):
            check_passphrase(given, "The backup's passphrase")
        write_whole(
            file, seal_backup(time.time(), state.identity, rows_of(state), project.own_files(), given)
        )
        note_backup(project, state, str(file.absolute()))


def _owner(backup: bytes, passphrase: str) -> str | None:
    """The identity of the state in it, if the passphrase opens it."""
    try:
        return open_backup(backup, passphrase, "").identity
    except ProvisionError:
        return None
