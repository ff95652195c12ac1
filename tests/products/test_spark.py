"""Spark's history server, reading a real job's log from HDFS."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.hadoop.secured import secured_cluster
from tests.lab.hadoop.distribution import HOME, SOURCES
from tests.products.harness import (
    PATIENT_CURL,
    Loop,
    Service,
    compiled,
    jars,
    java,
    repeated,
    restart_command,
    run_sequence,
)

HERE = Path(__file__).parent / "spark"
MASTER, HISTORY, SPARE = "master.lab.test", "history.lab.test", "spare.lab.test"
CONF, LOGS = "/etc/spark/conf", f"hdfs://{MASTER}:8020/spark-logs"
APPLICATIONS = f"https://{HISTORY}:18480/api/v1/applications"
OPENS = "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED"


@contextmanager
def serving(version, own_settings="", *, with_own_hadoop=False):
    """A history server, and the id of a job that alice ran."""

    def before(cluster):
        own = f"spark.history.fs.logDirectory {LOGS}\nspark.history.fs.update.interval 1s\n{own_settings}"
        cluster.lab.host(HISTORY).write(f"{CONF}/spark-defaults.conf", own)
        cluster.inventory["hosts"][0]["pem"] = True

    restart = {"spark-history": {"restart": {"command": restart_command("spark-history")}}}
    with secured_cluster(
        {MASTER: ["namenode", "datanode"], HISTORY: [], SPARE: []},
        roles={HISTORY: ["spark-history"], SPARE: ["datanode"]},
        inventory={"tls": {"reload_seconds": 10}, "roles": restart},
        before=before,
        accounts=["spark"],
    ) as cluster:
        master, host, _ = cluster.lab.hosts
        library = jars(HERE / "spark.pom.xml", spark=version)
        spark = [
            str(jar) for jar in library.glob("*.jar") if not (with_own_hadoop and "hadoop-client" in jar.name)
        ]
        classes = compiled([HERE / "SparkJob.java"], library)
        jvm = java(CONF, "/etc/hadoop/conf", *spark, *[HOME / "lib"] * with_own_hadoop, classes, heap="600m")
        hdfs = cluster.ticket(master, f"hdfs/{MASTER}", user="hdfs")
        master.run(
            [*cluster.daemons.program(SOURCES / "MakeFolders.java"), "/spark-logs:spark:spark:1777"],
            user="hdfs",
            env=hdfs,
        )
        script = f". {CONF}/spark-env.sh; SPARK_CONF_DIR={CONF} exec {jvm} {OPENS} -Dlab.log.level=INFO"
        script += " org.apache.spark.deploy.history.HistoryServer"
        cluster.server = Service(host, "spark-history", script, user="spark", ready=18480).start(wait=False)
        flags = f"-Dspark.eventLog.enabled=true -Dspark.eventLog.dir={LOGS} -Dspark.ui.enabled=false"
        job = f". {CONF}/spark-env.sh; env; {jvm} {OPENS} {flags} SparkJob"
        printed = host.run(job, user="alice", env=cluster.ticket(host, "alice")).stdout
        assert "PASSWORD" not in printed
        cluster.server.wait()
        yield cluster, printed.split()[-2]


def test_only_a_client_with_a_certificate_sees_a_job_and_does_so_through_every_rotation():
    with serving("4.3.0") as (cluster, job):
        master = cluster.lab.host(MASTER)
        curl = ["curl", "-sS", "--cacert", "/etc/hadoop/conf/trust.pem", f"{APPLICATIONS}/{job}/jobs"]
        certificate = ["--cert", "/etc/hadoop/conf/chain.pem", "--key", "/etc/hadoop/conf/key.pem"]

        def check(_):
            assert "SUCCEEDED" in master.run([*curl, *certificate]).stdout

        cluster.server.wait_until(lambda: "SUCCEEDED" in master.run([*curl, *certificate]).stdout, "the job")
        assert "alert" in master.run(curl, check=False).stderr
        plain = master.run(["curl", "-sSi", f"http://{HISTORY}:18080/api/v1/applications"]).stdout
        assert "Location: https://" in plain and job not in plain
        patient = repeated(" ".join([*curl, *certificate, "--fail", PATIENT_CURL]), pause=3)
        client = Loop(master, "client", patient, user="root").start()
        run_sequence(cluster.lab, check, remove=SPARE, loops=[client], reloads=False)
        client.stop()

        cluster.server.host.run(["sed", "-i", "/needClientAuth/d", f"{CONF}/spark-defaults.conf"])
        assert "anonymous-web" in cluster.lab.provision("verify", expect=1).stdout


@pytest.mark.older
def test_with_hadoops_filter_a_ticket_shows_people_only_their_own_jobs():
    own = "spark.ui.filters org.apache.hadoop.security.authentication.server.AuthenticationFilter\n"
    with serving("3.5.10", own, with_own_hadoop=True) as (cluster, job):
        host, url = cluster.server.host, f"{APPLICATIONS}/{job}/jobs"
        alice = cluster.ticket(host, "alice")
        cluster.server.wait_until(lambda: "SUCCEEDED" in cluster.web(host, url, alice)[1], "the job")
        assert cluster.web(host, url)[0] == 401
        assert cluster.web(host, url, cluster.ticket(host, "bob"))[0] == 403
        cluster.lab.provision("verify")
