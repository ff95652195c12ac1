"""Temporary places that hold keys.

Each is locked while it is in use, and the kernel drops a lock however its holder ends. So one that can be
locked was left by a killed run. provision/transport/scratch.py does the same in a shell.
"""

import fcntl
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MEMORY = "/dev/shm"
PREFIX_IN_MEMORY = "provision."
PREFIX_ON_DISK = "provision-scratch."  # In /tmp, `provision.original` could be somebody's own folder.
_PREFIX_STAGED = ".provision-staged."
_SERVED_REALM = r"provision-kdc-\d+-[0-9a-f]{16}"  # The folder of `provision kdc serve`.
_RANDOM = r"\w{8}"


@contextmanager
def private_folder() -> Iterator[Path]:
    """In memory where the system allows."""
    from tempfile import mkdtemp

    place = (PREFIX_IN_MEMORY, MEMORY) if os.access(MEMORY, os.W_OK) else (PREFIX_ON_DISK, None)
    with _held(lambda: mkdtemp("", *place)) as path:
        yield path


@contextmanager
def staged_in(folder: Path) -> Iterator[Path]:
    """An empty private file, to be filled and renamed."""
    from tempfile import mkstemp

    def make() -> str:
        handle, name = mkstemp("", _PREFIX_STAGED, folder)
        os.close(handle)
        return name

    _sweep(str(folder), re.escape(_PREFIX_STAGED) + _RANDOM)
    with _held(make) as path:
        yield path


def remove_abandoned() -> None:
    _sweep(MEMORY, f"{re.escape(PREFIX_IN_MEMORY)}{_RANDOM}|{_SERVED_REALM}")
    for folder in {"/tmp", os.environ.get("TMPDIR") or "/tmp"}:
        _sweep(folder, f"{re.escape(PREFIX_ON_DISK)}{_RANDOM}|{_SERVED_REALM}")


@contextmanager
def _held(make: Callable[[], str]) -> Iterator[Path]:
    while True:  # Another run's sweep can take it between the making and the locking.
        path = Path(make())
        try:
            handle = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            with suppress(OSError):  # Where nothing can be locked, nothing is swept.
                fcntl.flock(handle, fcntl.LOCK_SH)
            if path.exists():
                yield path
                return
        finally:
            _remove(path)
            os.close(handle)


def _sweep(folder: str, pattern: str) -> None:
    with suppress(OSError):
        for name in filter(re.compile(pattern).fullmatch, os.listdir(folder)):  # noqa: PTH208
            with suppress(OSError):
                _remove_unless_held(Path(folder, name))


def _remove_unless_held(path: Path) -> None:
    found = path.lstat()
    if found.st_uid == os.getuid() and (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
        handle = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(path)
        finally:
            os.close(handle)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
