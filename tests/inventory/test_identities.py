"""Principals and keytabs under a site's own names."""

from tests.inventory.support import CONF, desired, file_named, refusal, values

HOSTS = "hosts: [{name: a.x, roles: [namenode, datanode]}]\n"


def test_an_identity_takes_other_names_in_keytabs_and_settings():
    own = "identities: {namenode: {principal: name/_HOST, also: [], keytab: name.kt}}\nhadoop: {}\n"
    host = desired(HOSTS + own + "files: {name.kt: {group: ops}}").hosts["a.x"]
    keytab = file_named(host, "name.kt")
    assert (keytab.path, keytab.owner, keytab.group) == (f"{CONF}/name.kt", "hdfs", "ops")
    assert keytab.principals == ("name/a.x@R.COM",)
    assert "hdfs/a.x@R.COM" in file_named(host, "hdfs.keytab").principals
    settings = values(host, "hdfs-site.xml")
    assert settings["dfs.namenode.keytab.file"] == keytab.path
    assert settings["dfs.namenode.kerberos.principal"] == "name/_HOST@R.COM"
    assert settings["dfs.secondary.namenode.kerberos.principal"] == "name/_HOST@R.COM"


def test_an_unknown_identity_or_another_kind_of_file_is_refused():
    assert "did you mean 'namenode'" in refusal(HOSTS + "identities: {namenod: {}}")
    assert "another kind of file" in refusal(HOSTS + "identities: {namenode: {keytab: core-site.xml}}")


def test_keytabs_at_one_path_are_one_file_if_their_access_agrees():
    more = f"keytabs: [{{path: {CONF}/hdfs.keytab, principals: [etl], hosts: [all], owner: hdfs, group: %s}}]"
    principals = file_named(desired(HOSTS + more % "hadoop").hosts["a.x"], "hdfs.keytab").principals
    assert {"hdfs/a.x@R.COM", "etl@R.COM"} < set(principals)
    assert "defined twice" in refusal(HOSTS + more % "etl")
