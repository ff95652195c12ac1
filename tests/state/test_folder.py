import os
import sqlite3
import stat
from pathlib import Path

import pytest

from provision.model.errors import ProvisionError
from provision.state.database import FORMAT_VERSION
from provision.state.folder import Folder
from provision.state.sealing import config_folder
from tests.cli.running import SMALLEST, provision

PAGE = 4096


@pytest.fixture
def place(tmp_path):
    place = Folder(tmp_path / "state")
    with place.write() as state:
        state.table("t", str).update(a="first secret", b="second secret")
    return place


def read(place):
    with place.read() as state:
        return dict(state.table("t", str))


def sql(place, statement):
    with sqlite3.connect(Path(place.name, "state.db")) as database:
        database.execute(statement)


def test_records_are_sealed_under_a_private_key_kept_elsewhere(place):
    assert read(place) == {"a": "first secret", "b": "second secret"}
    assert b"secret" not in Path(place.name, "state.db").read_bytes()
    (key,) = config_folder().iterdir()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.unlink()
    with pytest.raises(ProvisionError, match=key.name):
        read(place)


def test_a_record_cannot_stand_in_for_another(place):
    sql(place, "UPDATE records SET body = (SELECT body FROM records WHERE name = 'b')")
    with pytest.raises(ProvisionError, match="t/a is damaged"):
        read(place)


def test_a_newer_format_is_refused(place):
    sql(place, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(ProvisionError, match=f"has format {FORMAT_VERSION + 1}"):
        read(place)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_database_is_never_taken_for_an_empty_one(place, content):
    Path(place.name, "state.db").write_bytes(content)
    for opening in (place.read, place.write):
        with pytest.raises(ProvisionError, match="Cannot read the state"), opening():
            pass


def test_any_zeroed_page_is_reported_and_never_read_as_missing_records(place):
    with place.write() as state, state.transaction():
        state.table("t", str).update({f"record {n}": os.urandom(n * 40).hex() for n in range(0, 200, 4)})
    file = Path(place.name, "state.db")
    whole = file.read_bytes()
    for start in range(0, len(whole), PAGE):
        file.write_bytes(whole[:start] + bytes(PAGE) + whole[start + PAGE :])
        for opening in (place.read, place.write):
            with pytest.raises(ProvisionError, match="provision restore FILE"), opening() as state:
                dict(state.table("t", str))


def test_a_backup_takes_the_place_of_a_state_with_a_zeroed_page(tmp_path):
    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST)
    provision(tmp_path, "backup", "saved", input="correct horse\n")
    with (tmp_path / ".provision/state.db").open("r+b") as file:
        file.seek(3 * PAGE)
        file.write(bytes(PAGE))
    for command in "status", "build --out out":
        assert "provision restore FILE" in provision(tmp_path, *command.split(), expect=1).stderr
    provision(tmp_path, "restore", "saved", "--yes", input="correct horse\n")
    provision(tmp_path, "history")


def test_a_failed_transaction_leaves_nothing(place):
    with place.write() as state:
        table = state.table("t", str)
        with pytest.raises(KeyError), state.transaction():
            table["a"] = "changed"
            table["missing"]
        assert table["a"] == "first secret"


def test_reading_needs_no_lock_and_writing_does(place):
    with place.write():
        assert read(place)
        with pytest.raises(ProvisionError, match=f"process {os.getpid()}"), place.write():
            pass


def test_the_key_can_be_changed_to_a_passphrase_and_back(tmp_path):
    def under(passphrase):
        return {"env": {**os.environ, "PROVISION_PASSPHRASE": passphrase}}

    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST)
    root = provision(tmp_path, "export", "ca").stdout
    provision(tmp_path, "rotate", "state-key", "--passphrase", "--yes", input="open sesame\n")
    assert [file.suffix for file in config_folder().iterdir()] == [".ledger"]
    assert "Set PROVISION_PASSPHRASE" in provision(tmp_path, "status", expect=1).stderr
    assert "does not open" in provision(tmp_path, "status", expect=1, **under("wrong")).stderr
    provision(tmp_path, "rotate", "state-key", "--yes", **under("open sesame"))
    assert provision(tmp_path, "export", "ca").stdout == root


def test_restoring_over_a_state_asks_and_keeps_it(tmp_path):
    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST)
    provision(tmp_path, "backup", "saved", input="correct horse\n")
    assert b"example.com" not in (tmp_path / "saved").read_bytes()
    present = (tmp_path / ".provision/state.db").read_bytes()
    assert "--yes" in provision(tmp_path, "restore", "saved", input="correct horse\n", expect=1).stderr
    provision(tmp_path, "restore", "saved", "--yes", input="correct horse\n")
    assert [path.read_bytes() for path in tmp_path.glob(".provision/state.db.before-*")] == [present]
    assert "No file changed" in provision(tmp_path, "build", "--out", "out").stdout


def test_a_reader_keeps_the_moment_it_began_and_its_writes_are_lost(place):
    with place.read() as copy, place.write() as state:
        state.table("t", str)["a"] = "later"
        copy.table("t", str)["b"] = "lost"
        assert copy.table("t", str)["a"] == "first secret"
    assert read(place) == {"a": "later", "b": "second secret"}
