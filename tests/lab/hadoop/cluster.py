"""Installs, formats, starts and stops the daemons, and runs jobs."""

import re
import signal
from itertools import count
from typing import NamedTuple

from tests.lab import downloads
from tests.lab.hadoop import distribution, settings
from tests.lab.hadoop.distribution import HOME, SOURCES, VERSION

EXAMPLES = HOME / "lib/hadoop-mapreduce-examples.jar"
START_SECONDS = 240


class Role(NamedTuple):
    user: str
    command: str
    ready: str  # A pattern for what it logs once it serves.


ROLES = {
    "zookeeper": Role("zookeeper", "zookeeper server /etc/zookeeper/conf/zoo.cfg", "binding to port"),
    "journalnode": Role("hdfs", "hdfs journalnode", "IPC Server listener on 8485: starting"),
    "namenode": Role("hdfs", "hdfs namenode", "NameNode RPC up at|Namenode up at"),
    "zkfc": Role("hdfs", "hdfs zkfc", "Successfully transitioned NameNode"),
    "secondarynamenode": Role("hdfs", "hdfs secondarynamenode", "Web server init done"),
    "datanode": Role("hdfs", "hdfs datanode", "successfully registered with NN|BlockReport of"),
    "resourcemanager": Role(
        "yarn",
        "yarn resourcemanager",
        "listener on 8033: starting",
    ),
    "nodemanager": Role("yarn", "yarn nodemanager", "Registered with ResourceManager"),
    "jobhistory": Role("mapred", "mapred historyserver", "Instantiated HistoryClientService"),
    "timelineserver": Role(
        "yarn", "yarn timelineserver", "Web app applicationhistory started|Started ServerConn"
    ),
    "kms": Role("kms", "hadoop kms", "Started ServerConnector"),
    "httpfs": Role("httpfs", "hdfs httpfs", "Started ServerConnector"),
    "jobtracker": Role("mapred", "mapred jobtracker", "Starting RUNNING"),
    "tasktracker": Role("mapred", "mapred tasktracker", "Starting tracker"),
}


class Hadoop:
    """Puts Hadoop on every host of the lab; `roles` maps a host's name to the daemons that it runs.

    Two NameNodes make a failover pair, which needs journalnode, zkfc and one zookeeper.
    Each daemon reads only its own host's files, so whatever changes those decides how secure it is.
    `version` is Hadoop's. `jdk`, such as 8, becomes every host's `java`; by default that is the machine's.
    """

    def __init__(self, lab, roles, *, changes=None, users=("alice", "bob"), version=VERSION, jdk=None):
        assert lab.own_network, "Hadoop looks up its callers' addresses: use Lab(own_network=True)"
        self._lab = lab
        self._users = users
        self._jobs = count(1)
        self._starts = count(1)
        self._formatted = False
        self.daemons = {}
        self.hosts = {role: [] for role in ROLES}
        for name, its_roles in roles.items():
            for role in its_roles:
                self.hosts[role].append(lab.host(name))
        self.version = version
        self.java_home = distribution.java_home(jdk)
        distribution.install(version)
        files = settings.files(self.hosts, changes or {}, jdk, version)
        for host in lab.hosts:
            self._set_up(host, files)

    def _set_up(self, host, files):
        for path, text in files.items():
            host.write(path, text)
        if host in self.hosts["zookeeper"]:
            host.write("/etc/zookeeper/conf/zoo.cfg", settings.ZOO_CFG)
        for program in ("hadoop", "hdfs", "yarn", "mapred", "zookeeper"):
            host.write(f"/usr/local/bin/{program}", (SOURCES / "launcher.sh").read_text(), mode=0o755)
        host.run(["ln", "-sf", self.java_home / "bin/java", "/usr/local/bin"])
        for user in ("hdfs", "yarn", "mapred", "zookeeper"):
            host.run(["install", "-d", "-o", user, "-g", "hadoop", f"{settings.DATA}/{user}"])

    def start_all(self):
        """Start every daemon that is not running. The first time, also format HDFS and make its folders."""
        self.start("zookeeper", "journalnode", "kms", "timelineserver")
        if not self._formatted:
            self._format()
        self.start("namenode", "zkfc", "secondarynamenode", "datanode", "resourcemanager", "nodemanager")
        if not self._formatted:
            self._make_folders()
            self._formatted = True
        self.start("jobhistory", "httpfs", "jobtracker", "tasktracker")

    def _format(self):
        first, *standbys = self.hosts["namenode"]
        first.run("hdfs namenode -format -nonInteractive", user="hdfs")
        for standby in standbys:
            image = first.run(["tar", "-cC", f"{settings.DATA}/hdfs", "name"], text=False).stdout
            standby.run(["tar", "-xC", f"{settings.DATA}/hdfs"], input=image, text=False)
        if self.hosts["zkfc"]:
            first.run("hdfs zkfc -formatZK -nonInteractive", user="hdfs")

    def _make_folders(self):
        self.make_folders(
            "/tmp:hdfs:hadoop:1777",
            "/history:mapred:hadoop:755",
            "/mapred:mapred:hadoop:755",
            "/history/incoming:mapred:hadoop:1777",
            "/history/done:mapred:hadoop:750",
            *(f"/user/{user}:{user}:{user}:755" for user in (*self._users, "yarn")),
        )

    def make_folders(self, *folders):
        """Each is PATH:OWNER:GROUP:MODE in HDFS."""
        self.hosts["namenode"][0].run([*self.program(SOURCES / "MakeFolders.java"), *folders], user="hdfs")

    def program(self, source, *more):
        """The command that runs a Java source, compiled with any more, on any host."""
        classes = downloads.compiled([source, *more], distribution.jars(self.version))
        return ["env", f"HADOOP_CLASSPATH={classes}", "hadoop", source.stem]

    def _instances(self, roles, host):
        return [(role, each) for role in roles for each in self.hosts[role] if host in (None, each)]

    def start(self, *roles, host=None):
        """Start the roles' daemons together, on one host or all, and wait until each one serves."""
        for role, each in self._instances(roles, host):
            if (role, each) not in self.daemons:
                script = f"JAVA_TOOL_OPTIONS=-Dlab.log.level=INFO exec {ROLES[role].command}"
                self.daemons[role, each] = self._spawn(role, each, script)
        for role, each in self._instances(roles, host):
            self._wait(role, each)

    def _starter(self, role):
        """Hadoop 1's DataNode can prove itself only by binding privileged ports."""
        return "root" if (role, distribution.major(self.version)) == ("datanode", 1) else ROLES[role].user

    def _spawn(self, role, host, script):
        log = HOME / f"{role}-{host}-{next(self._starts)}.log"
        return host.spawn(["bash", "-c", script], log, user=self._starter(role))

    def _kill(self, daemon):
        daemon.stop(signal.SIGKILL)

    def _wait(self, role, host):
        daemon = self.daemons[role, host]
        daemon.wait_until(
            lambda: re.search(ROLES[role].ready, daemon.output()), f"{role} on {host}", START_SECONDS
        )

    def stop(self, *roles, host=None):
        """Kill the daemons of these roles, or of all roles."""
        for instance in self._instances(roles or ROLES, host):
            if instance in self.daemons:
                self._kill(self.daemons.pop(instance))

    def log(self, role, host=None):
        return self.daemons[role, host or self.hosts[role][0]].output()

    def run_job(self, host, user, *options, check=True, env=None):
        """Run a map-only job with `-Dname=value` options. The result has its `job_id` and HDFS `output`."""
        output = f"/user/{user}/job-{next(self._jobs)}"
        job = ["hadoop", "jar", EXAMPLES, "teragen", "-Dmapreduce.job.maps=1", *options, "10", output]
        done = host.run(job, user=user, env=env, check=check)
        submitted = re.search(r"Running job: (\S+)", done.stderr)
        done.job_id, done.output = submitted and submitted[1], output
        return done
