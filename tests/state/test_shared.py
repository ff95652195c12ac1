"""The shared state's scripts, run by this machine's own shell. tests/lifecycle/test_team.py adds SSH."""

import random
import subprocess
from contextlib import closing

import pytest

from provision.hosts.patching import PAGE, Pages, patch
from provision.hosts.shared_state import SharedState
from provision.model.errors import ProvisionError
from provision.state import fence
from provision.state.folder import Folder
from provision.transport.pool import Pool
from provision.transport.process import ProcessLink
from provision.transport.session import Session

OLD = random.Random(0).randbytes(100 * PAGE)


def changed(*pages):
    content = bytearray(OLD)
    for page in pages:
        content[page * PAGE + 7] ^= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("new", "runs"),
    [
        (OLD, []),
        (changed(0, 3, 50, 99), [range(4), range(50, 51), range(99, 100)]),
        (changed(0) + b"longer", [range(1), range(100, 101)]),
        (OLD[: 10 * PAGE], []),
        (OLD[: 10 * PAGE + 1], [range(10, 11)]),
        (OLD[::-1], [range(100)]),
    ],
    ids=["same", "scattered", "longer", "shorter", "cut", "all"],
)
def test_a_patch_gives_the_new_content(tmp_path, new, runs):
    file = tmp_path / "a $file"
    file.write_bytes(OLD)
    assert Pages(new).runs_unlike(Pages(OLD)) == runs
    subprocess.run(["sh"], input=patch(str(file), new, runs).encode(), check=True)
    assert file.read_bytes() == new


class Here:
    """A pool of one shell, which lasts as a connection would."""

    def __init__(self, link):
        self.session, self.sent, self.damage = Session(link, silence=None), 0, (b"", b"")

    def run(self, access, script, timeout=None):
        self.sent += len(script)
        return self.session.run(script.replace(*self.damage))


@pytest.fixture
def pool():
    with closing(ProcessLink(["/bin/sh"])) as link:
        yield Here(link)


@pytest.fixture
def table(tmp_path, pool):
    with SharedState("there", None, str(tmp_path / "state"), pool).write() as state:
        table = state.table("t", str)
        with state.transaction():
            table.update({str(n): "x" * 1000 for n in range(2000)})
        yield table


def stored(tmp_path, name):
    with Folder(tmp_path / "state").read() as state:
        return state.table("t", str).get(name)


def test_a_small_step_is_a_small_upload_and_is_stored_on_return(tmp_path, pool, table):
    before = pool.sent
    assert before > 2_000_000
    table["1000"] = "new"
    assert stored(tmp_path, "1000") == "new"
    assert pool.sent - before < 100_000


def test_an_upload_that_goes_wrong_leaves_the_state_as_it_was(tmp_path, pool, table):
    before = (tmp_path / "state/state.db").read_bytes()
    pool.damage = (b"seek=", b"seek=1")
    with pytest.raises(ProvisionError, match="Cannot use the state"):
        table["1000"] = "new"
    assert (tmp_path / "state/state.db").read_bytes() == before


def test_a_state_that_someone_else_changed_is_not_patched(tmp_path, table):
    with (tmp_path / "state/state.db").open("ab") as file:
        file.write(bytes(PAGE))
    with pytest.raises(ProvisionError, match="lost its lock"):
        table["1000"] = "new"
    assert stored(tmp_path, "1000") != "new"


class SlowKdc:
    """Its change takes effect after a wait, as that of a kadmin does which waits for the database."""

    def __init__(self, pool, file):
        self.pool, self.file = pool, file

    def rekey(self, first):
        self.pool.run(None, f"{first}; echo changed > {self.file}".encode())


@pytest.mark.parametrize("when", ["never", "before", "during"])
def test_a_change_does_not_land_once_the_lock_is_lost(tmp_path, pool, when, monkeypatch):
    monkeypatch.setattr(fence, "CHECK_EVERY_SECONDS", 0.01)
    shared, changed = SharedState("there", None, str(tmp_path / "state"), pool), tmp_path / "changed"
    with shared.locked(), Pool() as programs:
        kdc, lose = fence.fenced(SlowKdc(programs, changed), shared.check_lock), f"kill -9 {shared._keeper}"
        if when == "never":
            kdc.rekey("sleep 0.1")
        else:
            if when == "before":
                pool.run(None, f"{lose}; while kill -0 {shared._keeper}; do sleep 0.01; done".encode())
            with pytest.raises(ProvisionError, match="lost its lock"):
                kdc.rekey(f"{lose}; sleep 30" if when == "during" else ":")
    assert changed.exists() == (when == "never")


@pytest.mark.parametrize("is_lost", [True, False])
def test_the_next_run_waits_out_a_change_that_was_under_way(tmp_path, pool, is_lost, monkeypatch):
    shared, waits = SharedState("there", None, str(tmp_path / "state"), pool), []
    with shared.locked():
        shared.check_lock()
        gone = f"while kill -0 {shared._keeper}; do sleep 0.01; done"
        if is_lost:
            pool.run(None, f"kill -9 {shared._keeper}; {gone}".encode())
    pool.run(None, gone.encode())
    monkeypatch.setattr("time.sleep", waits.append)
    with shared.locked():
        assert (waits[0] > 0) == is_lost
