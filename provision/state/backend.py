"""Where a state is kept, and what can be done with it there."""

import getpass
import os
import socket
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from provision.model.errors import ProvisionError
from provision.state.database import KeyLost, connect, empty_state, explained, new_image, unsealed
from provision.state.store import State

DATABASE = "state.db"


class StateBackend(ABC):
    name: str
    is_shared = False  # Other people open it, from machines that have none of our key files.

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def copy_into(self, database: sqlite3.Connection) -> None:
        """The whole database, as of one moment."""

    @abstractmethod
    def put(self, image: bytes, *, keep_old_as: str | None = None) -> None:
        """Replace the whole database. The caller holds the lock."""

    @abstractmethod
    def read_file(self, name: str) -> bytes: ...

    @abstractmethod
    def write_file(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def _writable(self) -> State: ...

    @contextmanager
    def read(self, *, recover: bool = False) -> Iterator[State]:
        """A copy in memory, with no lock held. Writes to it are lost; no state reads as an empty one."""
        is_there = self.exists() and not (recover and self._lost_identity())
        state = self._copy() if is_there else empty_state()
        state.is_copy, state.files = True, self
        with explained(self.name), closing(state.database):
            yield state

    @contextmanager
    def write(self, *, recover: bool = False) -> Iterator[State]:
        """Under the one lock. Creates the state if there is none or, with `recover`, if its key is lost."""
        with self.locked():
            if not self.exists():
                self.put(new_image())
            elif recover and (identity := self._lost_identity()):
                self.put(new_image(identity), keep_old_as=name_to_keep_as())
            with explained(self.name), closing((state := self._writable()).database):
                state.files = self
                yield state

    def _lost_identity(self) -> str | None:
        """That of a state whose key file is gone. Its successor takes it, and so finds the ledger."""
        with explained(self.name), closing(connect()) as database:
            self.copy_into(database)
            try:
                unsealed(database, self.name)
            except KeyLost:
                return str(database.execute("SELECT identity FROM header").fetchone()[0])
        return None

    def _copy(self) -> State:
        with explained(self.name):
            # Nameless, and in memory up to 64 MB. Copies of hosts' files can make a state far larger.
            database = connect("")
            database.execute("PRAGMA cache_size = -65536")
            self.copy_into(database)
            return unsealed(database, self.name)

    def _busy(self, holder: str) -> ProvisionError:
        return ProvisionError(
            f"Another run is using the state in {self.name} ({holder.strip()}). Nothing was changed. "
            "Try again when it has finished."
        )


def name_to_keep_as() -> str:
    return f"{DATABASE}.before-{time.strftime('%Y%m%d-%H%M%S')}"


def operator() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}"


def lock_holder() -> str:
    return f"{operator()}, process {os.getpid()}, since {time.ctime()}"
