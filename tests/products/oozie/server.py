"""Oozie 5.2.1 with Derby, and its own command line."""

import json
from pathlib import Path

from provision.formats.settings import edit
from tests.hadoop.secured import EDGE, MASTER
from tests.products.harness import REPEAT, Service, compiled, jars, java, jdk

SOURCES = Path(__file__).parent
URL, PLAIN_URL = f"https://{MASTER}:11443/oozie", f"http://{MASTER}:11000/oozie"
SITE, DATA = "/etc/oozie/conf/oozie-site.xml", "/var/lib/oozie"
PROXY = "oozie.service.ProxyUserService.proxyuser"
THEIR_SETTINGS = {
    "oozie.http.hostname": MASTER,
    "oozie.service.JPAService.create.db.schema": "true",
    "oozie.service.HadoopAccessorService.hadoop.configurations": "*=/etc/hadoop/conf",
    "oozie.service.WorkflowAppService.system.libpath": "/tmp/sharelib",
    "oozie.action.ship.launcher.jar": "true",
    "oozie.launcher.default.max.attempts": "1",
    f"{PROXY}.hue.hosts": "*",
    f"{PROXY}.hue.groups": "*",
}


class Oozie:
    def __init__(self, cluster):
        self._cluster = cluster
        self.host, self._edge = cluster.lab.host(MASTER), cluster.lab.host(EDGE)
        lib = jars(SOURCES / "pom.xml")
        self._classes = compiled([*sorted(SOURCES.glob("*.java")), REPEAT], lib)
        start = java(DATA, "/etc/hadoop/conf", lib, self._classes, home=jdk(8))
        trust = "-Djavax.net.ssl.trustStore=/etc/hadoop/conf/truststore.jks"
        self._client = f"{start} -Doozie.auth.token.cache=false {trust}"
        self.watcher = f"{self._client} Watcher {URL}"

        self.host.run(f"install -d -o oozie {DATA} {DATA}/webapp /etc/oozie/conf/action-conf")
        self.host.write(SITE, edit("xml", None, THEIR_SETTINGS))
        logging = self.host.read("/etc/hadoop/conf/log4j.properties").replace(b"${lab.log.level}", b"INFO")
        self.host.write("/etc/oozie/conf/oozie-log4j.properties", logging)
        places = " ".join(f"-Doozie.{name}.dir={DATA}" for name in ("home", "log", "data"))
        main = "-Doozie.config.dir=/etc/oozie/conf org.apache.oozie.server.EmbeddedOozieServer"
        script = f"cd {DATA}; exec {start} {places} {main}"
        self.server = Service(self.host, "oozie", script, user="oozie", ready=11443)

    def status(self, path, who="alice", host=None):
        host = host or self._edge
        return self._cluster.web(host, f"{URL}/{path}", who and self._cluster.ticket(host, who))[0]

    def upload_workflow(self):
        self._edge.write("/tmp/app/workflow.xml", (SOURCES / "workflow.xml").read_text())
        self._edge.run(f"mkdir /tmp/app/lib; {jdk(8)}/bin/jar cf /tmp/app/lib/touch.jar -C {self._classes} .")
        self._edge.run("hdfs dfs -put /tmp/app", user="alice", env=self._cluster.ticket(self._edge, "alice"))

    def run_workflow(self):
        """Returns who owns the file that it made."""
        alice = self._cluster.ticket(self._edge, "alice")
        options = (
            f"-oozie {URL} -Dmaster={MASTER} -Doozie.wf.application.path=hdfs://{MASTER}:8020/user/alice/app"
        )
        submit = f"{self._client} org.apache.oozie.cli.OozieCLI job -run {options}"
        job = self._edge.run(submit, user="alice", env=alice).stdout.removeprefix("job: ").strip()

        def get(url):
            return json.loads(self._cluster.web(self._edge, url, alice)[1])

        def ended():
            said = get(f"{URL}/v2/job/{job}")
            return said["status"] != "RUNNING" and said

        said = self.server.wait_until(ended, "the workflow")
        assert said["status"] == "SUCCEEDED", [action["errorMessage"] for action in said["actions"]]
        made = get(f"https://{MASTER}:9871/webhdfs/v1/user/alice/{job}?op=GETFILESTATUS")
        return made["FileStatus"]["owner"]
