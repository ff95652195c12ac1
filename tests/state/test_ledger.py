"""The file realm's keys that no host holds, through an old state."""

import shutil

import pytest

from provision.commands.project import Project
from provision.model.kerberos import KdcEntry
from provision.state.sealing import config_folder
from tests.cli.running import SMALLEST, provision

ALICE, KRBTGT = "alice@HADOOP.EXAMPLE.COM", "krbtgt/HADOOP.EXAMPLE.COM@HADOOP.EXAMPLE.COM"


def keys(folder):
    with Project(folder / "inventory.yaml").state(write=False) as state:
        return {name: entry.keys[0].secret for name, entry in state.table("kdc", KdcEntry).items()}


@pytest.mark.parametrize(
    ("way", "voided"), [("copied back", {ALICE}), ("restored", {ALICE}), ("new machine", {KRBTGT})]
)
def test_only_keys_that_may_have_been_retired_are_voided(tmp_path, monkeypatch, way, voided):
    monkeypatch.setenv("PROVISION_BACKUP_PASSPHRASE", "a passphrase for the test")
    provision(tmp_path, "build", "--out", "out", inventory=SMALLEST)
    provision(tmp_path, "passwd", "alice", input="Her-first-passw0rd\n")
    provision(tmp_path, "backup", "saved")
    before, old = keys(tmp_path), (tmp_path / ".provision/state.db").read_bytes()
    if way == "new machine":
        shutil.rmtree(config_folder())
    else:
        provision(tmp_path, "passwd", "alice", "--yes", input="Her-second-passw0rd\n")
    if way == "copied back":
        (tmp_path / ".provision/state.db").write_bytes(old)
    else:
        said = provision(tmp_path, "restore", "saved", "--yes").stdout
        assert (ALICE in said, "krbtgt has a new key" in said) == (ALICE in voided, KRBTGT in voided)
    assert {name for name, key in keys(tmp_path).items() if key != before[name]} == voided
