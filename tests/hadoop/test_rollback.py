"""The settings on the hosts, with no daemon: going on in stages, changing, and coming off again."""

import json

import pytest

from tests.hadoop.secured import DAEMONS, EDGE, MASTER, WORKER, Secured
from tests.lab import Lab
from tests.lab.hadoop import Hadoop

pytestmark = pytest.mark.lab

CORE = "/etc/hadoop/conf/core-site.xml"
HAND_MADE = (
    "\ufeff<?xml version='1.0'?>\r\n<!-- Ask Zoë first -->\r\n<configuration>\r\n"
    "\t<property><name>hadoop.security.authentication</name><value>simple</value></property>\r\n"
    "\t<property><name>note</name><value>a &amp; b</value><final>true</final></property>\r\n</configuration>"
)


def settings_files(host):
    """Each file's bytes, owner and mode, leaving out the identities, which `rollback` keeps."""
    paths = [host.path("/etc/krb5.conf"), *host.path("/etc").glob("[hz][ao]*/conf/*")]
    return {
        path: (path.read_bytes(), path.stat().st_uid, path.stat().st_gid, path.stat().st_mode)
        for path in paths
        if path.suffix not in (".keytab", ".jks") and not path.name.startswith("ssl-")
    }


@pytest.fixture
def cluster():
    daemons = DAEMONS | {EDGE: ["zookeeper"]}
    with Lab(list(daemons), own_network=True) as lab:
        section = {"container_executor": True, "krb5_conf": True}
        cluster = Secured(lab, Hadoop(lab, daemons), daemons, {"hadoop": section})
        lab.host(MASTER).write(CORE, HAND_MADE, owner="hdfs", group="hadoop", mode=0o664)
        yield cluster


def test_settings_go_on_in_stages_and_roll_back_byte_for_byte(cluster):
    lab = cluster.lab

    def changed():
        return [host.name for host in lab.hosts if settings_files(host) != before[host.name]]

    before = {host.name: settings_files(host) for host in lab.hosts}
    cluster.apply("--only", "identities")
    assert changed() == []
    cluster.apply("--limit", MASTER)
    assert changed() == [MASTER]
    assert b"<!-- Ask Zo\xc3\xab first -->\r\n" in lab.host(MASTER).read(CORE)
    cluster.apply()
    assert changed() == [MASTER, WORKER, EDGE]

    lab.provision("rollback", "--yes")
    assert {host.name: settings_files(host) for host in lab.hosts} == before
    cluster.apply()
    assert changed() == []
    cluster.apply("--only", "settings")
    assert changed() == [MASTER, WORKER, EDGE]


def test_a_grant_that_leaves_the_inventory_leaves_the_hosts(cluster):
    def grants():
        files = settings_files(cluster.lab.host(MASTER)).values()
        return [
            name for name in (b"proxyuser.knox", b"AD\\.COM", b"root.etl") if any(name in f[0] for f in files)
        ]

    plain = json.dumps(cluster.inventory)
    cluster.inventory["hadoop"] |= {
        "proxy_users": {"knox": {"groups": ["staff"], "hosts": [EDGE]}},
        "trusts": {"AD.COM": {}},
        "queues": {"etl": {"submit": {"users": ["bob"]}}},
    }
    cluster.apply()
    assert len(grants()) == 3
    cluster.lab.provision("apply", "--yes", inventory=plain)
    assert grants() == []


def test_the_cookie_secret_is_each_hosts_own_and_stays_when_another_is_removed(cluster):
    path = "/etc/hadoop/conf/http-cookie.secret"
    master, worker, zookeeper = cluster.lab.hosts
    cluster.apply()
    held = master.read(path)
    assert worker.read(path) != held
    assert not zookeeper.path(path).exists()
    cluster.inventory["tls"] = {"reload_seconds": 0}
    cluster.inventory["hosts"] = [host for host in cluster.inventory["hosts"] if host["name"] != WORKER]
    cluster.apply()
    assert (master.read(path), worker.path(path).exists()) == (held, False)
