"""The audit database's tables, and opening it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text
from sqlalchemy.exc import DBAPIError

from provision.model.errors import ProvisionError, UsageError

FORMAT = 1

# Without these, a server that vanishes from the network would hold a call for a quarter of an hour.
_POSTGRESQL_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 30_000}

_RESTORE = "Stop the collector, restore the database, and start it again; with none, it begins a new audit."

_metadata = sa.MetaData()

version = Table("audit_format", _metadata, Column("version", Integer, primary_key=True, autoincrement=False))
jobs = Table(
    "audit_jobs",
    _metadata,
    Column("id", Text, primary_key=True),
    Column("cluster", BigInteger, nullable=False),
    Column("number", Integer, nullable=False),
    *(Column(name, Text, nullable=False) for name in ("user", "queue", "name", "state", "verdict", "reason")),
    *(Column(name, BigInteger, nullable=False) for name in ("submitted", "started", "finished")),
    *(Column(name, BigInteger, nullable=False) for name in ("maps", "reduces")),
    Column("complete", Boolean, nullable=False),
    Index("audit_jobs_in_order", "cluster", "number"),
    Index("audit_jobs_by_time", "finished"),
    Index("audit_jobs_by_user", "user", "finished"),
    Index("audit_jobs_by_verdict", "verdict", "finished"),
    sqlite_with_rowid=False,
)
# Apart from `jobs`, so that searching does not wade through long texts.
details = Table(
    "audit_details",
    _metadata,
    Column("job", Text, primary_key=True),
    Column("query", Text),
    Column("counters", Text, nullable=False),
    Column("rules", Text, nullable=False),
)
# Each table that a job read has a row with an empty column, besides one for each column.
reads = Table(
    "audit_reads",
    _metadata,
    *(Column(name, Text, primary_key=True) for name in ("job", "database", "table", "column")),
    Column("certain", Boolean, nullable=False),
    Index("audit_reads_by_name", "column", "table", "database"),
    sqlite_with_rowid=False,
)
outbox = Table(
    "audit_outbox",
    _metadata,
    Column("channel", Text, primary_key=True),
    Column("alert", Text, primary_key=True),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False, default=0),
    Column("due", BigInteger, nullable=False, default=0),
    Index("audit_outbox_in_order", "channel", "attempts", "alert"),
)
backlog = Table("audit_backlog", _metadata, Column("job", Text, primary_key=True))


class DatabaseError(ProvisionError):
    pass


class Database:
    """`location` is the path of a SQLite file or a PostgreSQL URL."""

    def __init__(self, location: str, *, create: bool) -> None:
        self._create = create
        self._checked = False
        self._was_opened = False
        self._file_id: tuple[int, int] | None = None
        self._file = None if "://" in location else Path(location)
        if self._file:
            self._name = location
            self._engine = sa.create_engine(sa.URL.create("sqlite", database=location))
        else:
            url = sa.make_url(location)
            self._name = f"the database {url.database} on {url.host or 'this host'}"
            self._engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"),
                client_encoding="utf8",
                connect_args={key: each for key, each in _POSTGRESQL_OPTIONS.items() if key not in url.query},
                pool_pre_ping=True,
            )
        # Many rows to a statement: after each one, the thread has to wait for the interpreter's lock.
        self._engine.dialect.use_insertmanyvalues_wo_returning = True

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            if self._file:
                self._check_file(self._file)
            if not self._checked:
                self._check()
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            self._checked = False
            # Later lines, and SQLAlchemy's own text, can quote the rows.
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseError(f"cannot use {self._name}: {cause}") from None

    def close(self) -> None:
        self._engine.dispose()

    def _check(self) -> None:
        with self._engine.begin() as connection:
            exists = sa.inspect(connection).has_table(version.name)
            found = connection.scalar(sa.select(version.c.version)) if exists else None
            if found is None and self._was_opened:
                raise DatabaseError(f"{self._name} has lost its tables. {_RESTORE}")
            if found is None and self._create:
                self._create_tables(connection)
            elif found is None:
                raise UsageError(f"{self._name} holds no audit; `provision audit serve` starts one")
            elif found != FORMAT:
                raise UsageError(
                    f"{self._name} has format {found}, and this version of provision knows only {FORMAT}; "
                    "use the version that wrote it"
                )
        self._checked = self._was_opened = True

    def _create_tables(self, connection: sa.Connection) -> None:
        if self._file:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # Reports then block nothing.
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # The driver would commit each CREATE.
        elif connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
            raise UsageError(f"{self._name} cannot hold every job's text; create it with the encoding UTF8")
        _metadata.create_all(connection)
        connection.execute(version.insert().values(version=FORMAT))

    def _check_file(self, file: Path) -> None:
        """SQLite goes on writing to a file that has been deleted or replaced, and all of that is lost."""
        # Never opened here once it exists: closing it would drop the locks that SQLite holds on it.
        try:
            if self._create and not self._was_opened and not file.exists():
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(file, os.O_CREAT, 0o600))  # Queries can hold personal data.
            found = file.stat()
        except OSError as error:
            remedy = f". {_RESTORE}" if self._was_opened else ""
            raise DatabaseError(f"cannot use {file}: {error.strerror}{remedy}") from None
        if self._was_opened and self._file_id != (found.st_dev, found.st_ino):
            raise DatabaseError(f"{file} has been replaced. Restart the collector to use the new file.")
        self._file_id = found.st_dev, found.st_ino
