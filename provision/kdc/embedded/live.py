"""Where a served realm's database is, so that any process that changes the state can update it."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from provision.model.errors import KdcError
from provision.model.kerberos import KdcEntry
from provision.state.store import State

ORIGIN = "origin"


def folder_of(state: State) -> Path:
    """In memory where the system allows. It must not depend on the environment: cron's differs."""
    restored_into = (folder for folder in _served() if (folder / state.identity).is_file())
    return next(restored_into, _base() / f"{_prefix()}{state.identity}")


def exists(folder: Path) -> bool:
    try:
        found = folder.lstat()
    except FileNotFoundError:
        return False
    if not _is_private(found):
        raise KdcError(f"{folder} is not this account's private folder, so it gets no keys. Remove it.")
    return True


def note_origin(folder: Path, state: State, realm: str) -> None:
    (folder / ORIGIN).write_bytes(_origin(state, realm))


def take_over(state: State, realm: str) -> None:
    """A KDC that served the state which was at this one's place serves this one from now on."""
    for folder in _served():
        if (folder / ORIGIN).is_file() and (folder / ORIGIN).read_bytes() == _origin(state, realm):
            (folder / state.identity).touch()


def lacking(state: State, realm: str, principals: Collection[str]) -> set[str]:
    """Those that the KDC does not have, if one is serving this state."""
    path = folder_of(state)
    if not exists(path):
        return set()
    from provision.kdc.embedded.realm_folder import RealmFolder

    return set(principals).difference(RealmFolder(path, realm).principals())


def publish(
    state: State, realm: str, entries: Mapping[str, KdcEntry], changed: Collection[str]
) -> Collection[str]:
    """Does nothing unless `kdc serve` is running. Returns the principals in which it stays ahead."""
    path = folder_of(state)
    if not exists(path):
        return ()
    from provision.kdc.embedded.realm_folder import RealmFolder

    folder = RealmFolder(path, realm)
    try:
        ahead = folder.update_dump(entries, changed)
        folder.load()
    except OSError as error:
        raise KdcError(f"Could not update the running KDC in {path}: {error.strerror}.") from None
    return ahead


def _base() -> Path:
    return Path("/dev/shm") if os.access("/dev/shm", os.W_OK) else Path("/tmp")


def _prefix() -> str:
    return f"provision-kdc-{os.getuid()}-"


def _served() -> Iterator[Path]:
    for folder in _base().glob(f"{_prefix()}*"):
        with suppress(FileNotFoundError):  # Another realm's KDC has just stopped.
            if _is_private(folder.lstat()):
                yield folder


def _is_private(found: os.stat_result) -> bool:
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o077


def _origin(state: State, realm: str) -> bytes:
    _, _, file = state.database.execute("PRAGMA database_list").fetchone()
    return f"{realm}\n{file}\n".encode(errors="surrogateescape")
