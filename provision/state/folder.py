"""A state in a folder on this machine."""

import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from provision.state.backend import DATABASE, StateBackend, lock_holder
from provision.state.database import connect, unsealed
from provision.state.durable import write_whole
from provision.state.git import IGNORE_FILE, ignore_folder
from provision.state.store import State


class Folder(StateBackend):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._database = path / DATABASE

    @contextmanager
    def locked(self) -> Iterator[None]:
        if not (self._path / IGNORE_FILE).exists():  # It is sealed, so a team may choose to commit it.
            ignore_folder(self._path)
        with (self._path / "lock").open("a+") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise self._busy((self._path / "lock").read_text()) from None
            lock.truncate(0)
            print(lock_holder(), file=lock, flush=True)
            yield

    def exists(self) -> bool:
        return self._database.exists()

    def copy_into(self, database: sqlite3.Connection) -> None:
        with closing(connect(self._database)) as stored:
            stored.execute("BEGIN")
            stored.execute("SELECT count(*) FROM header")  # Takes the read lock, and rolls back a crash.
            stored.backup(database)

    def put(self, image: bytes, *, keep_old_as: str | None = None) -> None:
        if keep_old_as:
            write_whole(self._path / keep_old_as, self._database.read_bytes())
        # A journal left by a crash would be replayed into the new file.
        (self._path / f"{DATABASE}-journal").unlink(missing_ok=True)
        write_whole(self._database, image)

    def read_file(self, name: str) -> bytes:
        return (self._path / name).read_bytes() if (self._path / name).exists() else b""

    def write_file(self, name: str, content: bytes) -> None:
        write_whole(self._path / name, content)

    def _writable(self) -> State:
        return unsealed(connect(self._database), self.name)
