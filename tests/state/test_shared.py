"""The shared state's scripts, run by this machine's own shell. tests/lifecycle/test_team.py adds SSH."""

import random
import subprocess
from contextlib import closing

import pytest

from provision.hosts.patching import PAGE, Pages, patch
from provision.hosts.shared_state import SharedState
from provision.model.errors import ProvisionError
from provision.state.folder import Folder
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

    def run(self, access, script):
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
