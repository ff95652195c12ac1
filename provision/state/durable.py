"""Writing a local file so that it appears whole, and survives a power cut."""

import os
from pathlib import Path

from keystore.scratch import staged_in
from provision.model.errors import UsageError


def check_output(path: Path) -> None:
    """`write_whole` renames over its path, which would put an end to a link, or to /dev/null."""
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise UsageError(f"{path} is a link, folder or device, and would be replaced. Name a plain file.")


def write_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    with staged_in(path.parent) as staged:
        with staged.open("r+b") as file:
            file.write(content)
            os.fchmod(file.fileno(), mode)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
