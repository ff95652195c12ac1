"""Services whose accounts are not in the group `hadoop`."""

import json
import re

import pytest

from tests.inventory.support import ROOT
from tests.lab import Lab
from tests.verify.report import Report

pytestmark = pytest.mark.lab

MIXED, PLAIN = "mixed.lab.test", "plain.lab.test"
ACCOUNTS = ["hive", "hue", "kafka", "flume", "zookeeper", "hbase", "oozie", "livy"]
SERVICES = ["hiveserver2", "hue", "kafka", "flume", "zookeeper", "hbase-master", "oozie", "livy"]
SECRETS = (
    "find /etc -name '*.keytab' -readable -o -name '*keystore.jks' -readable -o -name '*.secret' -readable"
)


@pytest.fixture(scope="module")
def lab():
    with Lab([MIXED, PLAIN], own_network=True, accounts=ACCOUNTS) as lab:
        (example,) = re.findall(
            r"```yaml\n(directories: \{livy.*?)```", (ROOT / "docs/playbooks.md").read_text(), re.S
        )
        (lab.work / "own").mkdir()
        (lab.work / "own/livy.yaml").write_text(example)
        inventory = {
            "realm": "LAB.TEST",
            "cluster": "prod",
            "kdc": {"backend": "kadmin.local"},
            "playbooks": "own",
            "hosts": [
                {"name": MIXED, "roles": ["datanode", *SERVICES]},
                {"name": PLAIN, "roles": ["hiveserver2", "hue", "flume", "zookeeper"]},
            ],
            "hadoop": {},
        }
        for host in lab.hosts:
            host.run("sed -i '/^hadoop:/s/,zookeeper//' /etc/group")
        lab.provision("apply", "--yes", inventory=json.dumps(inventory))
        yield lab


def readable(host, user):
    return {path.rpartition("/")[2] for path in host.run(SECRETS, user=user, check=False).stdout.split()}


def test_each_service_reads_its_own_secrets_and_no_other(lab):
    more = {
        "kafka": {"kafka-keystore.jks"},
        "livy": {"livy-keystore.jks"},
        "oozie": {"oozie-keystore.jks"},
        "hive": {"hive-keystore.jks"},
        "hue": {"hue-keystore.jks"},
        "hbase": {"hbase-keystore.jks", "hbase-http-cookie.secret"},
    }
    for user in ACCOUNTS:
        assert readable(lab.host(MIXED), user) == {f"{user}.keytab", *more.get(user, ())}
    assert readable(lab.host(MIXED), "hdfs") == {
        "hdfs.keytab",
        "http.keytab",
        "keystore.jks",
        "http-cookie.secret",
    }
    assert readable(lab.host(PLAIN), "root") == {
        name
        for user in ("hive", "hue", "flume", "zookeeper")
        for name in (f"{user}.keytab", *more.get(user, ()))
    }


@pytest.mark.parametrize(
    ("user", "file"),
    [
        ("kafka", "/etc/kafka/conf/server.properties"),
        ("livy", "/etc/livy/conf/livy.conf"),
        ("hive", "/etc/hive/conf/hive-site.xml"),
        ("hbase", "/etc/hbase/conf/hbase-site.xml"),
        ("oozie", "/etc/oozie/conf/oozie-site.xml"),
    ],
)
def test_a_service_can_open_every_file_that_its_settings_name(lab, user, file):
    host = lab.host(MIXED)
    paths = re.findall(r"/etc/[\w./-]+", host.run(["cat", file], user=user).stdout)
    assert paths
    host.run(["cat", *paths], user=user, text=False)


def test_verify_asks_only_hadoops_daemons_to_be_in_the_group(lab):
    assert Report(lab).where("failed") == {}
    lab.host(MIXED).run("sed -i '/^hadoop:/s/hdfs,//' /etc/group")
    assert Report(lab).only_failure("files", MIXED).startswith("hdfs cannot read")
