"""Typed tables of sealed records in one SQLite file."""

import sqlite3
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any, TypeVar, overload

import msgspec

from provision.model.errors import ProvisionError
from provision.state.sealing import Seal

T = TypeVar("T")
Default = TypeVar("Default")


class State:
    """Every record is encrypted, and bound to its table and name. Writes are durable on return."""

    def __init__(self, database: sqlite3.Connection, seal: Seal, identity: str) -> None:
        self.database = database
        self.seal = seal
        self.identity = identity  # Random, made once; empty while there is no state yet.
        self.is_copy = False  # What is written to it is lost.
        self.after_commit: Callable[[], None] = lambda: None
        self._tables: dict[str, Table[Any]] = {}
        self._depth = 0

    def table(
        self, kind: str, record_type: type[T], on_open: Callable[[T], T] = lambda record: record
    ) -> "Table[T]":
        if kind not in self._tables:
            self._tables[kind] = Table(self, kind, record_type, on_open)
        return self._tables[kind]

    def write(self, statement: str, *values: object) -> None:
        if self._depth:
            self.database.execute(statement, values)
        else:
            with self.transaction():
                self.database.execute(statement, values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the writes inside, or none, with one flush."""
        self._depth += 1
        changes = self.database.total_changes
        try:
            if self._depth == 1:
                self.database.execute("BEGIN")
            yield
            if self._depth == 1:
                self.database.commit()
                if self.database.total_changes != changes:
                    self.after_commit()
        except BaseException as error:
            if self._depth == 1:
                self.database.rollback()
                for table in self._tables.values():
                    table.forget()
            if isinstance(error, sqlite3.Error):
                raise ProvisionError(f"Could not write the state: {error}.") from None
            raise
        finally:
            self._depth -= 1


class Table(MutableMapping[str, T]):
    """Records are opened on first use, so work on one host does not pay for the other ten thousand."""

    def __init__(self, state: State, kind: str, record_type: type[T], on_open: Callable[[T], T]) -> None:
        self._on_open = on_open
        self._state = state
        self._kind = kind
        self._decoder = msgspec.msgpack.Decoder(record_type)
        self._opened: dict[str, T | None] = {}  # None is known to be absent.
        self._names: dict[str, None] | None = None

    def forget(self) -> None:
        self._opened.clear()
        self._names = None

    def _listed(self) -> dict[str, None]:
        if self._names is None:
            query = "SELECT name FROM records WHERE kind = ? ORDER BY name"
            self._names = {name: None for (name,) in self._state.database.execute(query, (self._kind,))}
        return self._names

    def _open(self, name: str) -> T | None:
        if self._names is not None and name not in self._names:
            return None
        query = "SELECT body FROM records WHERE kind = ? AND name = ?"
        row = self._state.database.execute(query, (self._kind, name)).fetchone()
        if row is None:
            return None
        return self._on_open(self._decoder.decode(self._state.seal.decrypt(row[0], f"{self._kind}/{name}")))

    @overload
    def get(self, name: str, /) -> T | None: ...

    @overload
    def get(self, name: str, default: Default, /) -> T | Default: ...

    def get(self, name: str, default: object = None, /) -> object:
        if name not in self._opened:
            self._opened[name] = self._open(name)
        record = self._opened[name]
        return default if record is None else record

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __getitem__(self, name: str) -> T:
        record = self.get(name)
        if record is None:
            raise KeyError(name)
        return record

    def __setitem__(self, name: str, record: T) -> None:
        body = self._state.seal.encrypt(msgspec.msgpack.encode(record), f"{self._kind}/{name}")
        self._state.write("REPLACE INTO records VALUES (?, ?, ?)", self._kind, name, body)
        self._opened[name] = record
        if self._names is not None:
            self._names[name] = None

    def __delitem__(self, name: str) -> None:
        self._state.write("DELETE FROM records WHERE kind = ? AND name = ?", self._kind, name)
        self._opened[name] = None
        if self._names is not None:
            self._names.pop(name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._listed()))

    def __len__(self) -> int:
        return len(self._listed())
