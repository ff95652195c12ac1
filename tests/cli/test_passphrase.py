"""The state's passphrase from a command, or from the terminal."""

import os
import pty
import select

import pytest

from tests.cli.running import SMALLEST, provision
from tests.lab.cluster import PROVISION

PASSPHRASE = "tulip anvil orbit seven"


def by(command):
    return {"env": os.environ | {"PROVISION_PASSPHRASE_COMMAND": command}}


@pytest.fixture
def folder(tmp_path):
    command = f"echo ran >>calls; printf '{PASSPHRASE}\\r\\nuser: ann\\n'"
    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST, **by(command))
    return tmp_path


def test_the_first_line_of_a_command_is_the_passphrase(folder):
    assert (folder / "calls").read_text() == "ran\n"
    provision(folder, "status", env=os.environ | {"PROVISION_PASSPHRASE": PASSPHRASE})
    assert "PROVISION_PASSPHRASE_COMMAND" in provision(folder, "status", expect=1).stderr
    assert "does not open" in provision(folder, "status", expect=1, **by("echo another")).stderr
    # The command cannot take what is meant for provision.
    provision(folder, "passwd", "ann", input="walnut meadow piano\n", **by(f"cat; echo {PASSPHRASE}"))


@pytest.mark.parametrize("command", ["true", f"echo {PASSPHRASE}; exit 3"])
def test_a_command_that_fails_makes_no_state_under_another_key(tmp_path, command):
    done = provision(tmp_path, "build", "--out", "out", inventory=SMALLEST, expect=2, **by(command))
    assert "PROVISION_PASSPHRASE_COMMAND" in done.stderr and PASSPHRASE not in done.stderr
    assert not (tmp_path / ".provision/state.db").exists()


@pytest.mark.parametrize(("typed", "status"), [(PASSPHRASE, 0), ("another", 1)])
def test_a_terminal_is_asked_once(folder, typed, status):
    child, terminal = pty.fork()
    if not child:
        os.chdir(folder)
        os.execv(PROVISION, [PROVISION, "backup", "saved"])
    shown = b""
    try:
        while select.select([terminal], [], [], 60)[0]:
            shown += os.read(terminal, 4096)
            if shown.endswith(b"Passphrase of the state: "):
                os.write(terminal, f"{typed}\n".encode())
    except OSError:
        pass  # The terminal has closed.
    finally:
        os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status, shown
    assert shown.count(b"Passphrase of") == 1 and typed.encode() not in shown
