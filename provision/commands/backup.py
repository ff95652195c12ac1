"""backup: the state and the inventory in one file, under a passphrase."""

import time
from collections.abc import Callable
from pathlib import Path

from provision.commands.project import Project
from provision.model.errors import ProvisionError, UsageError
from provision.state.backups import check_is_backup, seal_backup
from provision.state.database import rows_of
from provision.state.durable import write_whole


def back_up(project: Project, file: Path, passphrase: Callable[[], str]) -> None:
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}.")
    if file.exists() and file.stat().st_size:
        check_is_backup(file.read_bytes(), f"{file}, which this would overwrite,")
    with project.state(write=False) as state:
        if not state.identity:
            raise ProvisionError(f"There is no state in {project.inventory.state} to back up.")
        rows, files = rows_of(state), project.own_files()
        write_whole(file, seal_backup(time.time(), state.identity, rows, files, passphrase()))
