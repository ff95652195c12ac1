"""Sqoop 1.99.7 with Derby, and its own Java client."""

from itertools import count
from pathlib import Path

from provision.formats.settings import edit
from tests.hadoop.secured import EDGE, MASTER
from tests.products.harness import REPEAT, Service, compiled, jars, java, jdk

SOURCES = Path(__file__).parent
URL = f"https://{MASTER}:12000/sqoop/"
CONF, DATA = "/etc/sqoop2/conf", "/var/lib/sqoop"
SETTINGS = f"{CONF}/sqoop.properties"
THEIR_SETTINGS = {
    "log4j.rootLogger": "WARN,console",
    "log4j.appender.console": "org.apache.log4j.ConsoleAppender",
    "log4j.appender.console.layout": "org.apache.log4j.SimpleLayout",
    "repository.provider": "org.apache.sqoop.repository.JdbcRepositoryProvider",
    "repository.schema.immutable": "false",
    "repository.jdbc.handler": "org.apache.sqoop.repository.derby.DerbyRepositoryHandler",
    "repository.jdbc.transaction.isolation": "READ_COMMITTED",
    "repository.jdbc.maximum.connections": "10",
    "repository.jdbc.url": f"jdbc:derby:{DATA}/db;create=true",
    "repository.jdbc.driver": "org.apache.derby.jdbc.EmbeddedDriver",
    "repository.jdbc.user": "sa",
    "repository.jdbc.password": "",
    "submission.engine": "org.apache.sqoop.submission.mapreduce.MapreduceSubmissionEngine",
    "submission.engine.mapreduce.configuration.directory": f"{DATA}/hadoop/",
    "submission.update.sleep": "1000",
    "execution.engine": "org.apache.sqoop.execution.mapreduce.MapreduceExecutionEngine",
}
# Sqoop sends its own Hadoop 2 jars with each job, and those cannot run on the lab's YARN.
LOCAL_JOBS = {"mapreduce.framework.name": "local", "mapreduce.client.libjars.wildcard": "false"}


class Sqoop:
    def __init__(self, cluster):
        self._cluster = cluster
        self.host, self._edge = cluster.lab.host(MASTER), cluster.lab.host(EDGE)
        self._copies = count(1)
        lib = jars(SOURCES / "pom.xml")
        start = java("/etc/hadoop/conf", lib, compiled([SOURCES / "Client.java", REPEAT], lib), home=jdk(8))
        self.watcher = f"{start} -Djavax.net.ssl.trustStore=/etc/hadoop/conf/truststore.jks Client {URL}"

        self.host.run(f"install -d -o sqoop {DATA}")
        self.host.write(f"{DATA}/hadoop/mapred-site.xml", edit("xml", None, LOCAL_JOBS))
        self.host.run(
            [
                "ln",
                "-s",
                *(f"/etc/hadoop/conf/{n}-site.xml" for n in ("core", "hdfs", "yarn")),
                f"{DATA}/hadoop",
            ]
        )
        settings = {f"org.apache.sqoop.{key}": value for key, value in THEIR_SETTINGS.items()}
        self.host.write(SETTINGS, edit("properties", None, settings))
        provider = "sqoop.config.provider=org.apache.sqoop.core.PropertiesConfigurationProvider\n"
        self.host.write(f"{CONF}/sqoop_bootstrap.properties", provider)
        script = f"cd {DATA}; exec {start} -Dsqoop.config.dir={CONF} org.apache.sqoop.server.SqoopJettyServer"
        self.server = Service(self.host, "sqoop", script, user="sqoop", ready=12000)

    def status(self, path, who="alice"):
        return self._cluster.web(self._edge, URL + path, who and self._cluster.ticket(self._edge, who))[0]

    def copy(self, folder):
        """Has it copy one of alice's folders in HDFS, and returns the name of the new one."""
        name, alice = f"copy{next(self._copies)}", self._cluster.ticket(self._edge, "alice")
        done = self._edge.run(f"{self.watcher} {name} {folder} /user/alice/{name}", user="alice", env=alice)
        assert "ended: SUCCEEDED" in done.stdout, done.stdout
        return f"/user/alice/{name}"
