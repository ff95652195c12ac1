"""Every command goes by the service names that the state has settled, not by those of a new cluster."""

from tests.cli.running import NO_SSH, provision

INVENTORY = f"realm: R.TEST\nhosts: [a.test]\n{NO_SSH}"


def test_a_cluster_that_is_named_later_keeps_its_names_in_every_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVISION_PASSPHRASE", "correct horse battery staple")
    (tmp_path / "inventory.yaml").write_text(INVENTORY)
    provision(tmp_path, "build", "--out", tmp_path / "out")
    (tmp_path / "inventory.yaml").write_text(f"{INVENTORY}cluster: prod\n")
    for command in ("principals", "status"):
        said = provision(tmp_path, command).stdout
        assert ("hdfs/a.test" in said, "hdfs-prod" in said) == (True, False)
    provision(tmp_path, "keytab", "export", "hdfs/a.test", "--out", tmp_path / "hdfs.keytab")


def test_a_cluster_that_is_named_from_the_start_has_its_own(tmp_path):
    (tmp_path / "inventory.yaml").write_text(f"{INVENTORY}cluster: prod\n")
    assert "hdfs-prod/a.test" in provision(tmp_path, "principals").stdout
