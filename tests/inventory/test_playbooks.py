"""The shipped playbooks in every combination, and a user's own."""

import re

import pytest

from provision.inventory.loading import load
from provision.inventory.playbooks import Library
from provision.model.conventions import Conventions
from provision.model.files import KeytabFile, SettingsFile, carries_leaf
from tests.inventory.support import CONF, ROOT, desired, file_named, files, refusal, values

ROLES = Library(load(ROOT / "inventory.example.yaml")).roles


def one_host_per_role(version, extra):
    fitting = [name for name, role in ROLES.items() if all(str(version) in each for each in role.when)]
    left_out = ("audit", "trino") if extra == "tls: false" else ("audit",)
    hosts = "".join(f"- {{name: {role}.x, roles: [{role}]}}\n" for role in fitting if role not in left_out)
    return desired(f"hadoop: {{version: {version}}}\n{extra}\nhosts:\n{hosts}")


@pytest.mark.parametrize("extra", ["", "naming: ambari\ncluster: Prod", "tls: false"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_setting_is_filled_in_and_every_login_has_its_key(version, extra):
    logins = 0
    for host in one_host_per_role(version, extra).hosts.values():
        for file in host.files:
            for key, setting in file.settings.items() if isinstance(file, SettingsFile) else ():
                assert not re.search(r"\{\{|\0", key + setting.value)
                for path, principal in re.findall(r'keyTab="(.*?)" principal="(.*?)"', setting.value):
                    assert principal in files(host)[path].principals
                    logins += 1
                for path in re.findall(r"login\.config=(\S+)", setting.value):
                    assert files(host)[path].syntax == "jaas"
    assert logins >= 8


@pytest.mark.parametrize("extra", ["", "naming: ambari", "cluster: prod"])
@pytest.mark.parametrize(
    ("role", "file", "principal_key", "keytab_key"),
    [
        ("namenode", "hdfs-site.xml", "dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"),
        ("hdfs", "hdfs-site.xml", "dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"),
        ("journalnode", "hdfs-site.xml", "dfs.journalnode.kerberos.principal", "dfs.journalnode.keytab.file"),
        ("nodemanager", "yarn-site.xml", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"),
        ("mapred", "yarn-site.xml", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"),
        ("mapred", "yarn-site.xml", "yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"),
        ("mapred", "mapred-site.xml", "mapreduce.jobhistory.principal", "mapreduce.jobhistory.keytab"),
        ("hbase-master", "hbase-site.xml", "hbase.master.kerberos.principal", "hbase.master.keytab.file"),
        (
            "hive-metastore",
            "hive-site.xml",
            "hive.metastore.kerberos.principal",
            "hive.metastore.kerberos.keytab.file",
        ),
        (
            "oozie",
            "oozie-site.xml",
            "oozie.authentication.kerberos.principal",
            "oozie.authentication.kerberos.keytab",
        ),
        ("hue", "hue.ini", "desktop/kerberos/hue_principal", "desktop/kerberos/hue_keytab"),
        ("azkaban", "commonprivate.properties", "proxy.user", "proxy.keytab.location"),
    ],
)
def test_a_daemon_is_pointed_at_a_keytab_that_holds_its_principal(
    role, file, principal_key, keytab_key, extra
):
    host = desired(f"hadoop: {{}}\n{extra}\nhosts: [{{name: a.x, roles: [{role}]}}]").hosts["a.x"]
    settings = values(host, file)
    assert settings[principal_key].replace("_HOST", "a.x") in files(host)[settings[keytab_key]].principals


def test_behind_a_load_balancer_hiveserver2_answers_to_the_balancers_name():
    hosts = desired(
        "hadoop: {}\nhosts: [{name: alone.x, roles: [hiveserver2]}]\n"
        "groups: {pair: {hosts: [a.x, b.x], roles: [hiveserver2], load_balancer: lb.x}}"
    ).hosts
    key = "hive.server2.authentication.kerberos.principal"
    principals = [values(host, "hive-site.xml")[key] for host in hosts.values()]
    assert principals == ["hive/_HOST@R.COM", "hive/lb.x@R.COM", "hive/lb.x@R.COM"]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("", set()),
        ("roles: {hue: {tls_ports: [8888]}}", {"hue-keystore.jks"}),
        ("pem: true", {"hue-keystore.jks", "hue-key.pem", "keystore.jks", "key.pem"}),
        ("pem: true\nshared_files: false", {"hue-keystore.jks", "hue-key.pem"}),
        ("shared_files: true", {"keystore.jks"}),
        ("files: {keystore.jks: {path: /srv/theirs.jks}}", {"theirs.jks"}),
    ],
)
def test_a_service_gets_a_private_key_only_if_the_inventory_shows_a_use(extra, expected):
    host = desired(f"{extra}\nhosts: [{{name: a.x, roles: [hue]}}]").hosts["a.x"]
    assert {file.path.rpartition("/")[2] for file in host.files if carries_key(file)} == expected


def carries_key(file):
    return carries_leaf(file) and not file.mode & 0o004


def test_a_cluster_from_before_keeps_the_shared_files_up_to_date():
    new = desired("hadoop: {}\nhosts: [{name: a.x, roles: [hiveserver2]}]")
    added = files(new.under(Conventions(shared_files=True)).hosts["a.x"]).keys() - files(new.hosts["a.x"])
    assert added == {f"{CONF}/{name}" for name in ("keystore.jks", "ssl-server.xml", "http.keytab")}


def test_ambari_names():
    roles = "[namenode, nodemanager, zookeeper, hdfs-admin]"
    host = desired(f"naming: ambari\ncluster: Prod\nhosts: [{{name: a.x, roles: {roles}}}]").hosts["a.x"]
    keytabs = {
        file.path.removeprefix("/etc/security/keytabs/"): (*file.principals, file.owner, file.mode)
        for file in host.files
        if isinstance(file, KeytabFile)
    }
    assert keytabs == {
        "nn.service.keytab": ("nn/a.x@R.COM", "hdfs", 0o400),
        "nm.service.keytab": ("nm/a.x@R.COM", "yarn", 0o400),
        "zk.service.keytab": ("zookeeper/a.x@R.COM", "zookeeper", 0o400),
        "hdfs.headless.keytab": ("hdfs-prod@R.COM", "hdfs", 0o400),
        "spnego.service.keytab": ("HTTP/a.x@R.COM", "root", 0o440),
    }


def test_without_a_hadoop_section_no_settings_are_touched():
    roles = [name for name, role in ROLES.items() if "version=1" not in role.when and name != "audit"]
    host = desired(f"hosts: [{{name: a.x, roles: {roles}}}]").hosts["a.x"]
    assert {file.part for file in host.files} == {"keytabs", "tls"}


def test_a_role_from_another_version_is_refused():
    assert "jobtracker is only for clusters with version=1" in refusal(
        "hosts: [{name: a.x, roles: [jobtracker]}]"
    )


TRINO = """
directories: {trino: /etc/trino}
files:
  trino.keytab: {kind: keytab, directory: trino, owner: trino, group: trino, mode: "0400"}
  config.properties:
    {kind: settings, syntax: properties, directory: trino, owner: trino, group: trino, mode: "0644"}
identities:
  trino: {principal: presto/_HOST, keytab: trino.keytab, user: trino}
roles:
  trino: {includes: [client], identities: [trino]}
  datanode: {identities: [trino]}
rules:
  - roles: [trino]
    settings:
      config.properties: {principal: "{{trino.login}}"}
      core-site.xml: {hadoop.rpc.protection: integrity}
"""
USES_TRINO = (
    "playbooks: own\nhadoop: {}\nhosts: [{name: a.x, roles: [trino]}, {name: b.x, roles: [datanode]}]"
)


def own_playbook(folder, text, name="trino.yaml"):
    (folder / "own").mkdir()
    (folder / "own" / name).write_text(text)


def test_a_users_playbook_adds_and_overrides(tmp_path):
    own_playbook(tmp_path, TRINO)
    hosts = desired(USES_TRINO, tmp_path).hosts
    assert values(hosts["a.x"], "config.properties") == {"principal": "presto/a.x@R.COM"}
    core = values(hosts["a.x"], "core-site.xml")
    assert core["hadoop.rpc.protection"] == "integrity"
    assert r"RULE:[2:$1@$0](presto@R\.COM)s/.*/trino/" in core["hadoop.security.auth_to_local"]
    assert file_named(hosts["b.x"], "trino.keytab").principals == ("presto/b.x@R.COM",)
    assert "/etc/hadoop/conf/hdfs.keytab" not in files(hosts["b.x"])


@pytest.mark.parametrize("name", ["trino.yaml", "site.yaml"])
def test_the_trino_playbook_that_users_wrote_before_ours_is_still_the_only_one(tmp_path, name):
    own_playbook(tmp_path, (ROOT / "tests/inventory/trino-of-0.3.0.yaml").read_text(), name)
    host = desired(USES_TRINO, tmp_path).hosts["a.x"]
    assert {key.removeprefix("http-server.") for key in values(host, "config.properties")} == {
        *(f"authentication.{key}" for key in ("type", "krb5.keytab", "krb5.service-name")),
        *(f"https.keystore.{key}" for key in ("path", "key")),
    }
    assert not host.secrets and desired(f"{USES_TRINO}\ntls: false", tmp_path)


def test_a_playbook_with_a_shipped_name_replaces_it(tmp_path):
    own_playbook(tmp_path, "roles: {broker: {}}", "kafka.yaml")
    roles = desired("playbooks: own", tmp_path).roles
    assert ("broker" in roles, "kafka" in roles) == (True, False)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "{{trino.login}}",
            "{{trino.logn}}",
            "own/trino.yaml:13: rules: 'trino.logn' is not a fact; did you",
        ),
        (
            "includes: [client]",
            "includes: [clint]",
            "own/trino.yaml:10: roles.trino.includes: 'clint' is not",
        ),
        ("presto/_HOST", "krbtgt/R.COM", "own/trino.yaml:8: identities.trino: krbtgt/R.COM is the KDC's own"),
        ('"0400"', '"0444"', "own/trino.yaml:4: files.trino.keytab: mode 0444 opens a secret"),
        ("keytab: trino.keytab", "keytab: config.properties", "must be a file of kind keytab"),
        ('"{{trino.login}}"', "{password: keystore-password}", "mode 0644 opens a secret"),
        ('"{{trino.login}}"', "{secret: trino.keytab}", "a `secret` must be one of the rule's `files`"),
        ("- roles: [trino]", "- for_each: queue", "did you mean 'queues'?"),
    ],
)
def test_a_fault_in_a_playbook_is_named_with_its_line(tmp_path, old, new, expected):
    own_playbook(tmp_path, TRINO.replace(old, new))
    assert expected in refusal(USES_TRINO, tmp_path)


def test_a_folder_without_playbooks_is_refused(tmp_path):
    assert "playbooks: there is no .yaml file in" in refusal("playbooks: nowhere", tmp_path)
