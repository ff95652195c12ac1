"""A new password or passphrase must be hard to guess, and a backup replaces only its own kind."""

import os
import shutil
from pathlib import Path

import pytest

from provision.model.errors import UsageError
from provision.model.passwords import check_passphrase, check_password
from tests.cli.running import SMALLEST, provision

RELEASED = Path(__file__).parents[1] / "state/format-1"
WEAK_IN_USE = "format-1"
GOOD, OTHER = "plum ladder quietly orbit\n", "seven kettles mostly north\n"


def under(passphrase):
    return {"env": {**os.environ, "PROVISION_PASSPHRASE": passphrase}}


@pytest.mark.parametrize("check", [check_password, check_passphrase])
def test_what_a_guesser_tries_first_is_refused_and_not_repeated(check):
    for weak in "§", "x7Kp2mQz", "a" * 200, " " * 12, "Password123!", "qwertyuiop12", "changemechangeme":
        with pytest.raises(UsageError, match=r"at least 10|easy to guess") as refusal:
            check(weak, "It")
        assert weak not in str(refusal.value)
    for good in GOOD, "9f86d081884c7d659a2f", "größer als die Tür", "caf\udce9 ladder orbit", GOOD * 10:
        check(good, "It")


def test_every_command_that_takes_a_new_secret_refuses_a_weak_one(tmp_path):
    trusting = f"{SMALLEST}hadoop: {{trusts: {{CORP.TEST: {{kdcs: [dc.corp.test]}}}}}}\n"
    refusal = provision(tmp_path, "build", "--out", "out", inventory=trusting, expect=2, **under("x"))
    assert "at least 10" in refusal.stderr
    assert not (tmp_path / ".provision/state.db").exists()
    provision(tmp_path, "build", "--out", "out")
    state = (tmp_path / ".provision/state.db").read_bytes()
    for command in "passwd alice", "trust CORP.TEST", "backup saved", "rotate state-key --passphrase --yes":
        assert "to guess" in provision(tmp_path, *command.split(), input="ab" * 12, expect=2).stderr
    assert (tmp_path / ".provision/state.db").read_bytes() == state
    assert not (tmp_path / "saved").exists()


def test_a_weak_passphrase_that_is_in_use_goes_on_working(tmp_path):
    provision(tmp_path, "restore", RELEASED / "backup", **under(WEAK_IN_USE))
    provision(tmp_path, "backup", "new", **under(WEAK_IN_USE))
    provision(tmp_path, "rotate", "state-key", "--yes", **under(WEAK_IN_USE))
    shutil.copy(RELEASED / "backup", tmp_path / "old")
    provision(tmp_path, "backup", "newer", input=WEAK_IN_USE, expect=2)
    provision(tmp_path, "backup", "old", input=WEAK_IN_USE)


def test_a_backup_replaces_only_one_of_the_same_state(tmp_path):
    prod, dev, saved = tmp_path / "prod", tmp_path / "dev", tmp_path / "saved"
    for folder in prod, dev:
        folder.mkdir()
        provision(folder, "build", "--out", "out", inventory=SMALLEST)
    provision(prod, "backup", saved, input=GOOD)
    before = saved.read_bytes()
    for passphrase in GOOD, OTHER:
        assert "another state" in provision(dev, "backup", saved, input=passphrase, expect=2).stderr
    assert saved.read_bytes() == before
    provision(prod, "backup", saved, input=OTHER)
    provision(prod, "restore", saved, "--dry-run", input=OTHER)
