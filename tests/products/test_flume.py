"""A Flume 1.11 agent that writes to HDFS."""

import time
from pathlib import Path

import pytest

from provision.formats import settings
from tests.hadoop.secured import secured_cluster
from tests.lab.hadoop.distribution import HOME
from tests.products.harness import Service, jars, java, run_sequence

MASTER, AGENT, SPARE = "master.lab.test", "agent.lab.test", "spare.lab.test"
CONF = "/etc/flume-ng/conf"
SETTINGS = {
    "a.sources": "files",
    "a.channels": "memory",
    "a.sinks": "hdfs",
    "a.sources.files.type": "spooldir",
    "a.sources.files.spoolDir": "/var/lib/flume",
    "a.sources.files.ignorePattern": r"\..*",
    "a.sources.files.channels": "memory",
    "a.channels.memory.type": "memory",
    "a.channels.memory.keep-alive": "1",
    "a.sinks.hdfs.type": "hdfs",
    "a.sinks.hdfs.channel": "memory",
    "a.sinks.hdfs.hdfs.path": f"hdfs://{MASTER}:8020/tmp/events",
    "a.sinks.hdfs.hdfs.fileType": "DataStream",
    "a.sinks.hdfs.hdfs.rollInterval": "1",
    "a.sinks.hdfs.hdfs.callTimeout": "180000",
}


@pytest.fixture(scope="module")
def cluster():
    def before(cluster):
        host = cluster.lab.host(AGENT)
        host.run("install -d -o flume /var/lib/flume")
        host.write(f"{CONF}/flume.conf", settings.edit("properties", None, SETTINGS))

    with secured_cluster(
        {MASTER: ["namenode", "datanode"], AGENT: [], SPARE: []},
        roles={AGENT: ["flume"], SPARE: ["datanode"]},
        inventory={"hadoop": {"flume_sinks": ["a.sinks.hdfs"]}, "tls": {"reload_seconds": 10}},
        before=before,
        accounts=["flume"],
    ) as cluster:
        jvm = java("/etc/hadoop/conf", HOME / "lib", jars(Path(__file__).parent / "flume/flume.pom.xml"))
        main = f"org.apache.flume.node.Application --no-reload-conf -n a -f {CONF}/flume.conf"
        script = f". {CONF}/flume-env.sh; exec {jvm} -Dlab.log.level=INFO $JAVA_OPTS {main}"
        host = cluster.lab.host(AGENT)
        cluster.agent = Service(host, "flume", script, user="flume", ready="SOURCE, name: files started")
        cluster.agent.start()
        yield cluster


def send(cluster):
    event = f"event-{time.time_ns()}"
    cluster.agent.host.run(f"cd /var/lib/flume; echo {event} >.new; mv .new {event}", user="flume")
    return event


def assert_delivers(cluster):
    find = ["grep", "-rq", send(cluster), "/var/lib/hadoop/hdfs/data"]
    master = cluster.lab.host(MASTER)
    cluster.agent.wait_until(lambda: master.run(find, check=False).returncode == 0, "the event in a block")
    assert "ERROR" not in cluster.agent.output() and "HDFS IO error" not in cluster.agent.output()


def test_the_agent_writes_as_itself_through_every_rotation_with_no_restart(cluster):
    assert_delivers(cluster)
    alice = cluster.ticket(cluster.agent.host, "alice")
    _, listing = cluster.web(
        cluster.agent.host, f"https://{MASTER}:9871/webhdfs/v1/tmp/events?op=LISTSTATUS", alice
    )
    assert '"owner":"flume"' in listing
    pid = cluster.agent.pid
    run_sequence(cluster.lab, lambda _: assert_delivers(cluster), remove=SPARE)
    assert cluster.agent.pid == pid


def test_verify_fails_a_sink_that_has_no_login_just_as_hdfs_does(cluster):
    del cluster.inventory["hosts"][2], cluster.inventory["hadoop"]["flume_sinks"]
    cluster.apply()
    cluster.agent.host.run(["sed", "-i", "/kerberos/d", f"{CONF}/flume.conf"])
    cluster.agent.restart()
    send(cluster)
    cluster.agent.wait_until(lambda: "cannot authenticate" in cluster.agent.output(), "HDFS to refuse it")
    assert "flume-without-login" in cluster.lab.provision("verify", expect=1).stdout
