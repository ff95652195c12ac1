"""HDFS and MapReduce on each generation of Hadoop, and of the JDK."""

import json
import ssl
import uuid
from typing import NamedTuple

import pytest

from tests.lab import wait_until
from tests.lab.hadoop import distribution
from tests.products.harness import run_sequence
from tests.products.harness.hadoop import managed_cluster, reading_and_writing
from tests.verify.report import Report

FIRST, SECOND, THIRD, EDGE, SPARE = (
    f"{name}.lab.test" for name in ("first", "second", "third", "edge", "spare")
)
SMALL = {
    FIRST: ["namenode", "resourcemanager", "zookeeper", "jobhistory"],
    SECOND: ["resourcemanager", "datanode", "nodemanager"],
}
# It can lose any one daemon, as a version that has to restart must.
REDUNDANT = {
    FIRST: ["namenode", "zkfc", "journalnode", "resourcemanager", "zookeeper", "jobhistory"],
    SECOND: ["namenode", "zkfc", "journalnode", "resourcemanager", "datanode", "nodemanager"],
    THIRD: ["journalnode", "datanode"],
}
WITH_TASKTRACKER = {FIRST: ["namenode", "jobtracker"], SECOND: ["datanode", "tasktracker"]}
COUNTED = "a\t2\nb\t1\n"
YARN_PORTS = {"resourcemanager": [8090], "jobhistory": [19890], "nodemanager": [8044, 13562]}
TLS_PORTS = {
    1: {},
    2: {"namenode": [50470], "datanode": [50475], "journalnode": [8481], **YARN_PORTS},
    3: {"namenode": [9871], "datanode": [9865], "timelineserver": [8190], **YARN_PORTS},
}


class Release(NamedTuple):
    version: str
    jdk: int
    daemons: dict
    web_files: str  # The start of a file's name over HTTPS, if it has that.

    @property
    def major(self):
        return distribution.major(self.version)


NEWEST = Release("3.5.0", 21, SMALL, f"swebhdfs://{FIRST}:9871")
THREE = Release("3.3.6", 11, SMALL | {THIRD: ["timelineserver"]}, NEWEST.web_files)
TWO = Release("2.10.2", 8, REDUNDANT, "swebhdfs://lab")
ONE = Release("1.2.1", 8, WITH_TASKTRACKER, "")


@pytest.fixture(
    scope="module",
    params=[NEWEST, *(pytest.param(each, marks=pytest.mark.older) for each in (THREE, TWO, ONE))],
    ids=lambda release: release.version,
)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(release):
    hdfs = {"dfs.webhdfs.enabled": "true"}
    if release is TWO:
        addresses = {"nn1": FIRST, "nn2": SECOND}.items()
        hdfs |= {f"dfs.namenode.https-address.lab.{name}": f"{host}:50470" for name, host in addresses}
        hdfs["dfs.replication"] = 2
    with managed_cluster(
        release.daemons | {EDGE: [], SPARE: []},
        roles={SPARE: ["datanode"]},
        inventory={"tls": {"reload_seconds": 12}, "hadoop": {"version": release.major}},
        changes={"hdfs-site.xml": hdfs},
        before=lambda _: distribution.install_libhadoop(release.version),
        version=release.version,
        jdk=release.jdk,
    ) as cluster:
        yield cluster


def as_user(cluster, user, script):
    edge = cluster.lab.host(EDGE)
    done = edge.run(script, user=user, env=cluster.ticket(edge, user, user=user), check=False, timeout=900)
    return done.stderr + done.stdout


def count_words(cluster, user):
    """A job with a reducer. Returns what it printed, and then its result."""
    folder = f"/tmp/{uuid.uuid4()}"
    job = f"hadoop org.apache.hadoop.examples.WordCount {folder}/in {folder}/out"
    return as_user(
        cluster, user, f"echo a b a | hdfs dfs -put - {folder}/in && {job} && hdfs dfs -cat '{folder}/out/p*'"
    )


def served(cluster, release):
    return {
        (host.name, port): ssl.get_server_certificate((host.name, port))
        for role, host in cluster.daemons.daemons
        for port in TLS_PORTS[release.major].get(role, ())
    }


def active_resourcemanager(cluster):
    def is_active(host):
        url, edge = f"https://{host}:8090/ws/v1/cluster/info", cluster.lab.host(EDGE)
        body = cluster.web(edge, url, cluster.ticket(edge, "alice"))[1]
        return json.loads(body)["clusterInfo"]["haState"] == "ACTIVE"

    running = [host for role, host in cluster.daemons.daemons if role == "resourcemanager"]
    return wait_until(lambda: next(filter(is_active, running), None), "an active ResourceManager", 300)


def test_a_caller_with_no_ticket_is_refused(cluster, release):
    edge = cluster.lab.host(EDGE)
    done = edge.run("hdfs dfs -ls /", user="alice", env={"HADOOP_USER_NAME": "hdfs"}, check=False)
    assert done.returncode
    assert "cannot authenticate" in done.stderr or "Failed to find any Kerberos tgt" in done.stderr
    ports = TLS_PORTS[release.major].get("namenode")
    urls = [
        f"{f'https://{host}:{ports[0]}' if ports else f'http://{host}:50070'}/webhdfs/v1/?op=LISTSTATUS"
        for host in cluster.daemons.hosts["namenode"]
    ]
    assert {cluster.web(edge, f"{url}&user.name=hdfs")[0] for url in urls} == {401}
    assert 200 in [cluster.web(edge, url, cluster.ticket(edge, "alice"))[0] for url in urls]


def test_without_the_container_executor_a_users_reducer_fails_where_validate_says_so(cluster, release):
    is_warned = "reducers fail for every user but yarn" in cluster.lab.provision("validate").stderr
    said = count_words(cluster, "alice")
    assert is_warned == (release is not ONE)
    if is_warned:
        assert "failed with state FAILED" in said
        assert "did not match expected owner 'alice'" in cluster.daemons.log("nodemanager")
    else:
        assert said.endswith(COUNTED), said


def test_no_client_notices_a_rotation_a_removal_or_a_restart(cluster, release):
    lab, started, before = cluster.lab, cluster.daemons.pids(), served(cluster, release)
    loop = reading_and_writing(cluster, lab.host(EDGE), "/tmp/rpc", f"{release.web_files}/tmp/https")
    kept = f"{release.web_files}/tmp/kept"
    as_user(cluster, "alice", f"echo kept | hdfs dfs -put - {kept}")

    def check(_):
        assert as_user(cluster, "alice", f"hdfs dfs -cat {kept}").endswith("kept\n")

    run_sequence(lab, check, remove=SPARE, loops=[loop], reloads=release is not TWO)
    loop.stop()
    assert not set(served(cluster, release).values()) & set(before.values())
    restarted = {role for (role, host), pid in cluster.daemons.pids().items() if pid != started[role, host]}
    assert restarted == (TLS_PORTS[2].keys() if release is TWO else set())


def test_a_reducer_runs_after_the_rotations_and_a_resourcemanagers_failover(cluster, release):
    """No container executor is to be had, so on YARN the job is that of the NodeManager's own user."""
    if release is not ONE:
        active = active_resourcemanager(cluster)
        cluster.daemons.stop("resourcemanager", host=active)
        assert active_resourcemanager(cluster) is not active
    said = count_words(cluster, "alice" if release is ONE else "yarn")
    assert said.endswith(COUNTED), said


def test_verify_fails_when_a_client_does(cluster):
    assert Report(cluster.lab).passed
    cluster.lab.kadmin(*(f"cpw -randkey hdfs/{host}" for host in cluster.daemons.hosts["namenode"]))
    once = "-D dfs.client.failover.max.attempts=1 -D ipc.client.connect.max.retries.on.sasl=0"
    assert "GSS initiate failed" in as_user(cluster, "alice", f"hdfs dfs {once} -ls /")
    assert ("login", FIRST) in Report(cluster.lab).where("failed")


@pytest.mark.older
def test_hadoop_2_keeps_its_https_under_an_inventory_that_names_no_version():
    daemons = {FIRST: ["namenode", "datanode"], EDGE: []}
    inventory = {"tls": {"reload_seconds": 12}}
    with managed_cluster(daemons, inventory=inventory, version=TWO.version, jdk=TWO.jdk) as cluster:

        def assert_https_works():
            assert "/tmp\n" in as_user(cluster, "alice", f"hdfs dfs -ls swebhdfs://{FIRST}:50470/")

        done = cluster.lab.provision("rotate", "ca", "--yes", expect=1)
        assert "work waits until its namenode has been restarted" in done.stdout + done.stderr
        assert_https_works()
        cluster.lab.provision("restart", "--yes", "--allow-outage")
        assert_https_works()
        done = cluster.lab.provision("plan", expect=1)
        assert "Set `version: 2` under `hadoop:`" in done.stdout + done.stderr
