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
from provision.state.database import connect, empty_state, explained, new_image, unsealed
from provision.state.store import State

DATABASE = "state.db"


class StateBackend(ABC):
    name: str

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
    def _writable(self) -> State: ...

    @contextmanager
    def read(self) -> Iterator[State]:
        """A copy in memory, with no lock held. Writes to it are lost; no state reads as an empty one."""
        state = self._copy() if self.exists() else empty_state()
        state.is_copy = True
        with explained(self.name), closing(state.database):
            yield state

    @contextmanager
    def write(self) -> Iterator[State]:
        """Under the one lock. Creates the state if there is none."""
        with self.locked():
            if not self.exists():
                self.put(new_image())
            with explained(self.name), closing((state := self._writable()).database):
                yield state

    def _copy(self) -> State:
        with explained(self.name):
            database = connect()
            self.copy_into(database)
            return unsealed(database, self.name)

    def _busy(self, holder: str) -> ProvisionError:
        return ProvisionError(
            f"Another run is using the state in {self.name} ({holder.strip()}). Nothing was changed. "
            "Try again when it has finished."
        )


def operator() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}"


def lock_holder() -> str:
    return f"{operator()}, process {os.getpid()}, since {time.ctime()}"
