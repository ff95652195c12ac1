"""Writing a local file so that it appears whole, and survives a power cut."""

import os
from pathlib import Path

from keystore.scratch import staged_in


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
