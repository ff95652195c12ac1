"""The inventory's commands on this machine."""

import sys
from pathlib import Path

from tests.lab import wait_until
from tests.lab.machine import run

RUNNER = """import sys
from provision.transport.command import run_command
run_command(sys.argv[1], sys.argv[2], b"given", 600)
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_a_command_does_not_outlive_a_killed_run(tmp_path):
    command = "cat >given; sleep 600 & echo $! >pid; kill -9 $PPID; wait"
    assert run([sys.executable, "-c", RUNNER, command, tmp_path], check=False).returncode == -9
    wait_until(lambda: has_ended(int((tmp_path / "pid").read_text())), "the command to end")
