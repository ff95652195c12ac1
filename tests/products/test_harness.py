"""The harness notices what it is there to notice."""

import pytest

from tests.lab import Lab
from tests.lab.machine import run
from tests.products.harness import Loop, Service, repeated, restart_command


@pytest.fixture(scope="module")
def host():
    with Lab(1, realm=False) as lab:
        yield lab.hosts[0]


def test_a_daemon_runs_as_its_account_and_is_restarted_over_ssh(host):
    daemon = Service(host, "sleeper", "id -un; exec sleep 600", user="bob", ready="^bob\n$").start()
    first = daemon.pid
    run(["ssh", "-i", Lab.home / ".ssh/id_ed25519", host.name, restart_command("sleeper")])
    assert daemon.wait().running and daemon.pid != first
    daemon.stop()
    assert "sleep 600" not in host.run(["ps", "-ef"]).stdout


def test_a_daemon_that_ends_shows_its_log(host):
    with pytest.raises(AssertionError, match="bad settings"):
        Service(host, "broken", "echo bad settings", user="bob", ready=9999).start()


def test_a_loop_remembers_one_failure(host):
    loop = Loop(host, "client", repeated("! rm /home/alice/fault", pause=0.1)).start()
    loop.assert_unharmed()
    host.write("/home/alice/fault", "")
    with pytest.raises(AssertionError, match="ROUND failed"):
        loop.assert_unharmed()
    loop.stop()
