"""A failover pair on a ZooKeeper quorum that demands SASL, under Ambari's names and with PKCS12 stores."""

import json
import re
from functools import partial

import pytest

from tests.lab import wait_until
from tests.products.harness.hadoop import managed_cluster, reading_and_writing
from tests.products.harness.services import LOGS

pytestmark = pytest.mark.lab

FIRST, SECOND, THIRD = NAMES = "first.lab.test", "second.lab.test", "third.lab.test"
WORKER = "worker.lab.test"
NEIGHBOUR = "nn/dev1.lab.test"  # Of another cluster with Ambari's names, in the same realm and domain.
DAEMONS = {
    FIRST: ["namenode", "zkfc", "zookeeper", "journalnode"],
    SECOND: ["namenode", "zkfc", "zookeeper", "journalnode"],
    THIRD: ["zookeeper", "journalnode"],
    WORKER: ["datanode", "resourcemanager", "nodemanager"],
}
STATE_IN_ZOOKEEPER = {
    "yarn.resourcemanager.recovery.enabled": "true",
    "yarn.resourcemanager.store.class": (
        "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore"
    ),
    "hadoop.zk.address": f"{FIRST}:2181,{SECOND}:2181",
}


def form_a_quorum(cluster):
    """Secures ZooKeeper early, as the rest can start only once it has a leader."""
    servers = "initLimit=30\nsyncLimit=30\n"
    servers += "".join(f"server.{number}={name}:2888:3888\n" for number, name in enumerate(NAMES, 1))
    for number, host in enumerate(cluster.daemons.hosts["zookeeper"], 1):
        host.write("/etc/zookeeper/conf/zoo.cfg", host.read("/etc/zookeeper/conf/zoo.cfg").decode() + servers)
        host.write("/var/lib/hadoop/zookeeper/myid", f"{number}\n")
    cluster.ticket(host, NEIGHBOUR)
    cluster.apply()
    cluster.daemons.start("zookeeper")
    logs = [cluster.daemons.daemons["zookeeper", host] for host in cluster.daemons.hosts["zookeeper"]]
    logs[0].wait_until(lambda: all(" - broadcast" in each.output() for each in logs), "a quorum", 180)


@pytest.fixture(scope="module")
def cluster():
    inventory = {
        "naming": "ambari",
        "cluster": "prod",
        "tls": {"format": "pkcs12"},
        "hadoop": {"admins": {"users": ["ops"]}},
    }
    changes = {"yarn-site.xml": STATE_IN_ZOOKEEPER}
    with managed_cluster(DAEMONS, inventory=inventory, changes=changes, before=form_a_quorum) as cluster:
        yield cluster


def zookeeper(cluster, commands, env):
    client = ["zookeeper", "client", "-server", f"{FIRST}:2181"]
    done = cluster.lab.host(SECOND).run(client, user="alice", env=env, input=commands, check=False)
    return done.stdout + done.stderr


def test_the_quorum_members_proved_themselves_to_each_other(cluster):
    for host in cluster.daemons.hosts["zookeeper"]:
        assert "Successfully completed the authentication using SASL" in cluster.daemons.log(
            "zookeeper", host
        )


def test_zookeeper_refuses_a_client_without_a_ticket(cluster):
    output = zookeeper(cluster, "ls /\n", {"JVMFLAGS": "-Dzookeeper.sasl.client=false"})
    assert "hadoop-ha" not in output
    assert "any of the expected authentication scheme [sasl]" in cluster.daemons.log("zookeeper")


@pytest.mark.parametrize("principal", ["alice", NEIGHBOUR])
def test_a_user_or_a_neighbour_cannot_reach_the_election_or_yarns_state(cluster, principal):
    ticket = cluster.ticket(cluster.lab.host(SECOND), principal)
    output = zookeeper(cluster, "ls /\nls /hadoop-ha/lab\nls /rmstore/ZKRMStateRoot\n", ticket)
    assert "[hadoop-ha, rmstore, zookeeper]" in output
    assert "Insufficient permission : /hadoop-ha/lab" in output
    assert "Insufficient permission : /rmstore/ZKRMStateRoot" in output


def is_active_in(cluster, name):
    worker = cluster.lab.host(WORKER)
    url = f"https://{name}:9871/jmx?qry=Hadoop:service=NameNode,name=NameNodeStatus"
    body = cluster.web(worker, url, cluster.ticket(worker, "ops"))[1]
    return json.loads(body)["beans"][0]["State"] == "active"


def test_the_pair_fails_over_after_a_rotation(cluster):
    lab, worker, is_active = cluster.lab, cluster.lab.host(WORKER), partial(is_active_in, cluster)
    worker.run("echo before | hdfs dfs -put - kept", user="alice", env=cluster.ticket(worker, "alice"))
    (active,), (standby,) = (
        [name for name in NAMES[:2] if is_active(name) == wanted] for wanted in (True, False)
    )
    stale = lab.keytab(f"nn/{standby}", f"zookeeper/{FIRST}")
    lab.provision("rotate", "keys", "--yes")
    assert not any(lab.logs_in(stale, name) for name in (f"nn/{standby}", f"zookeeper/{FIRST}"))

    cluster.daemons.stop("namenode", host=lab.host(active))
    wait_until(lambda: is_active(standby), "the standby to take over", 180)
    script = "echo after | hdfs dfs -appendToFile - kept && hdfs dfs -cat kept"
    assert worker.run(script, user="alice", env=cluster.ticket(worker, "alice")).stdout == "before\nafter\n"

    # A controller that starts now logs in with its new key, to a ZooKeeper that started with its old one.
    cluster.daemons.stop("zkfc", host=lab.host(active))
    cluster.daemons.start("namenode", "zkfc", host=lab.host(active))
    assert not is_active(active)


def last_mode(log):
    return re.findall(r"(\w+) - broadcast", log)[-1]


def test_a_rolling_restart_keeps_each_quorum_and_fails_no_write(cluster):
    lab, daemons = cluster.lab, cluster.daemons
    client = reading_and_writing(cluster, lab.host(WORKER), "/tmp/during-restarts")
    cluster.inventory["hadoop"]["settings"] = {
        "zoo.cfg": {"maxClientCnxns": "61"},
        "hdfs-site.xml": {"dfs.namenode.handler.count": "11"},
    }
    cluster.apply()
    before = daemons.pids()
    restart = ["restart", "--yes", "--json", "--limit", ",".join(NAMES)]  # The only DataNode stays up.

    follower = next(
        name for name in NAMES if last_mode(daemons.log("zookeeper", lab.host(name))) == "following"
    )
    daemons.stop("zookeeper", host=lab.host(follower))
    refused = json.loads(lab.provision(*restart, expect=1).stdout)
    assert f"2 of the 3 must stay ready, and 1 would. On {follower}" in refused["failures"][0]["text"]
    assert daemons.pids().items() < before.items()
    daemons.start("zookeeper", host=lab.host(follower))

    done = json.loads(lab.provision(*restart, timeout=1800).stdout)
    order = [(each["role"], *each["hosts"]) for each in done["restarted"]]
    assert [role for role, _ in order] == ["zookeeper"] * 2 + ["journalnode"] * 3 + ["namenode"] * 2 + [
        "zkfc"
    ] * 2
    client.assert_unharmed()
    client.stop()
    after = daemons.pids()
    assert {each for each in before if before[each] == after[each]} == {
        (role, WORKER) for role in DAEMONS[WORKER]
    }
    assert all(daemon.running for daemon in daemons.daemons.values())
    assert sum(is_active_in(cluster, name) for name in (FIRST, SECOND)) == 1

    def last_words(role, host):
        return (LOGS / f"{role}-{host}.log.old").read_text()

    # The leader went last, and neither NameNode was active when it was stopped.
    assert [last_mode(last_words(*each)) for each in order[:2]] == ["following", "leading"]
    for each in order[5:7]:
        assert re.findall(r"Starting services required for (\w+) state", last_words(*each))[-1] == "standby"

    assert [each["hosts"] for each in done["pending_restarts"]] == [[WORKER]] * 3
    lab.provision("restart", "--yes", timeout=1800)
    lab.provision("status", "--check")
    worker = lab.host(WORKER)
    assert worker.run("hdfs dfs -cat kept", user="alice", env=cluster.ticket(worker, "alice")).stdout
