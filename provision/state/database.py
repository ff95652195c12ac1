"""The database's format, and the key that opens it."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from provision.model import credentials
from provision.model.errors import ProvisionError
from provision.model.passwords import check_passphrase
from provision.state.durable import write_whole
from provision.state.git import ignore_file
from provision.state.sealing import KEY_BYTES, PASSPHRASE_VARIABLE, Seal, SealError, key_file
from provision.state.store import State

# Of states and backups. A release that stores what the one before it would drop or misread raises this,
# so that the older one refuses. 0.1.0 and 0.2.0 wrote format 1.
FORMAT_VERSION = 3
SCHEMA = f"""
CREATE TABLE header (identity TEXT, key_source TEXT, key_id TEXT, key_check BLOB);
CREATE TABLE records (kind TEXT, name TEXT, body BLOB, PRIMARY KEY (kind, name));
PRAGMA user_version = {FORMAT_VERSION};
"""
Row = tuple[str, str, bytes]  # A record's table, name and plain body.


class KeyLost(ProvisionError):
    pass


class _Connection(sqlite3.Connection):
    def commit(self) -> None:
        """An older state takes our format with its first change. Until then, its own release opens it."""
        if self.total_changes and _version(self) < FORMAT_VERSION:
            self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        super().commit()


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def connect(path: Path | str = ":memory:") -> sqlite3.Connection:
    database = sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, timeout=30, factory=_Connection
    )
    database.execute("PRAGMA secure_delete = ON")  # A dropped key must not linger in a free page.
    return database


def empty_state() -> State:
    database = connect()
    database.executescript(SCHEMA)
    return State(database, Seal(os.urandom(KEY_BYTES)), "")


def state_of(rows: Iterable[Row]) -> State:
    """In memory, under a key that is kept nowhere."""
    state = empty_state()
    _insert(state.database, state.seal, rows)
    return state


def _insert(database: sqlite3.Connection, seal: Seal, rows: Iterable[Row]) -> None:
    sealed = ((kind, name, seal.encrypt(body, f"{kind}/{name}")) for kind, name, body in rows)
    database.executemany("INSERT INTO records VALUES (?, ?, ?)", sealed)


def new_image(identity: str = "", rows: Iterable[Row] = (), passphrase: str | None = None) -> bytes:
    """A whole database, under a new key: the passphrase if one is set, or else a new key file."""
    is_new = not identity  # A restore may go on under the passphrase that the lost state had.
    identity, key_id = identity or secrets.token_hex(8), secrets.token_hex(16)
    if passphrase := credentials.given(PASSPHRASE_VARIABLE) if passphrase is None else passphrase:
        if is_new:
            check_passphrase(passphrase, "The state's passphrase")
        source, seal = "passphrase", Seal.from_passphrase(passphrase, key_id.encode())
    else:
        key = os.urandom(KEY_BYTES)
        key_file(key_id).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        ignore_file(key_file(key_id))
        write_whole(key_file(key_id), key.hex().encode() + b"\n")
        source, seal = "file", Seal(key)
    with closing(empty_state().database) as database:
        header = (identity, source, key_id, seal.encrypt(b"", identity))
        database.execute("INSERT INTO header VALUES (?, ?, ?, ?)", header)
        _insert(database, seal, rows)
        return database.serialize()


def rows_of(state: State) -> list[Row]:
    found = state.database.execute("SELECT kind, name, body FROM records")
    return [(kind, name, state.seal.decrypt(body, f"{kind}/{name}")) for kind, name, body in found]


def key_file_of(state: State) -> Path | None:
    source, key_id = state.database.execute("SELECT key_source, key_id FROM header").fetchone()
    return key_file(key_id) if source == "file" else None


def is_under(state: State, passphrase: str) -> bool:
    key_id, key_check = state.database.execute("SELECT key_id, key_check FROM header").fetchone()
    if key_file_of(state):
        return False
    try:
        Seal.from_passphrase(passphrase, key_id.encode()).decrypt(key_check, state.identity)
    except SealError:
        return False
    return True


def is_current_format(state: State) -> bool:
    return _version(state.database) == FORMAT_VERSION


def check_version(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ProvisionError(
            f"{what} has format {version}; this release reads up to {FORMAT_VERSION}. Upgrade provision."
        )


def unsealed(database: sqlite3.Connection, place: str) -> State:
    check_version(_version(database), f"The state in {place}")
    # Records are read on first use, so a run would otherwise meet a damaged page halfway through.
    is_whole = database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    if not (header := is_whole and database.execute("SELECT * FROM header").fetchone()):
        raise sqlite3.DatabaseError("database disk image is malformed")
    identity, source, key_id, key_check = header
    if source == "passphrase":
        passphrase = required_passphrase(f"The state in {place} is under a passphrase")
        seal, origin = Seal.from_passphrase(passphrase, key_id.encode()), "The passphrase that was given"
    else:
        seal, origin = _seal_from_file(key_file(key_id), place), str(key_file(key_id))
    try:
        seal.decrypt(key_check, identity)
    except SealError:
        raise ProvisionError(f"{origin} does not open the state in {place}.") from None
    return State(database, seal, identity)


def required_passphrase(why: str) -> str:
    if passphrase := credentials.asked(PASSPHRASE_VARIABLE, "Passphrase of the state"):
        return passphrase
    raise ProvisionError(f"{why}. Set {PASSPHRASE_VARIABLE}, or {PASSPHRASE_VARIABLE}_COMMAND to print it.")


def _seal_from_file(path: Path, place: str) -> Seal:
    try:
        return Seal(bytes.fromhex(path.read_text()))
    except (FileNotFoundError, ValueError):
        raise KeyLost(
            f"The key to the state in {place} is missing or damaged: {path}. Copy it from the account that "
            "made the state, or run `provision restore FILE`. If there is neither, `provision apply "
            "--recover` sets the state aside, and takes over what the hosts hold."
        ) from None


@contextmanager
def explained(place: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise ProvisionError(
            f"Cannot read the state in {place}: {error}. If it is damaged, run `provision restore FILE`."
        ) from None
