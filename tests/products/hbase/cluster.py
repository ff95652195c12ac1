"""HBase on HDFS. Each of its servers shares a host with a Hadoop daemon, and none is in Hadoop's group."""

from contextlib import contextmanager
from pathlib import Path

from provision.formats import settings
from tests.products.harness import REPEAT, Service, compiled, jars, java, jdk, restart_command
from tests.products.harness.hadoop import managed_cluster

SOURCES = Path(__file__).parent
MASTER, WORKER, EDGE, SPARE = (f"{name}.lab.test" for name in ("master", "worker", "edge", "spare"))
CONF = "/etc/hbase/conf"
DAEMONS = {MASTER: ["zookeeper", "namenode"], WORKER: ["datanode"], EDGE: [], SPARE: []}
ROLES = {
    MASTER: ["hbase-master"],
    WORKER: ["hbase-regionserver"],
    EDGE: ["hbase-client"],
    SPARE: ["datanode"],
}
SITE = {
    "hbase.rootdir": f"hdfs://{MASTER}:8020/hbase",
    "hbase.cluster.distributed": "true",
    "hbase.zookeeper.quorum": MASTER,
    "hbase.regionserver.handler.count": "5",
    "hbase.master.wait.on.regionservers.timeout": "500",
    "hbase.master.wait.on.regionservers.interval": "500",
    "zookeeper.session.timeout": "40000",
}


class HBase:
    def __init__(self, cluster):
        self.cluster, self.lab = cluster, cluster.lab
        self.edge = self.lab.host(EDGE)
        self.lib = lib = jars(SOURCES / "pom.xml")
        classes = compiled([SOURCES / "HBaseClient.java", REPEAT], lib)
        # In the order of bin/hbase.
        self.java = java(CONF, lib, "/etc/hadoop/conf", classes, home=jdk(11), heap="500m")
        self.master = self._server(MASTER, "master", "master.HMaster", "completed initialization")
        self.regionserver = self._server(WORKER, "regionserver", "regionserver.HRegionServer", "Serving as")

    def _server(self, host, name, main, ready):
        flags = f"$HBASE_OPTS $HBASE_{name.upper()}_OPTS -Dlab.log.level=INFO"
        script = f". {CONF}/hbase-env.sh; exec {self.java} {flags} org.apache.hadoop.hbase.{main} start"
        return Service(self.lab.host(host), f"hbase-{name}", script, user="hbase", ready=ready)

    def start(self):
        self.cluster.daemons.make_folders("/hbase:hbase:hbase:700")
        self.regionserver.start(wait=False)
        self.master.start()
        self.master.wait_until(lambda: "table=hbase:acl execute state" in self.master.output(), "ACLs")

    def ticket(self, name):
        return self.cluster.ticket(self.edge, name)

    def command(self, *arguments, flags="$HBASE_OPTS"):
        return f". {CONF}/hbase-env.sh; exec {self.java} {flags} HBaseClient {' '.join(arguments)}"

    def client(self, env, *arguments, flags="$HBASE_OPTS", check=True):
        return self.edge.run(self.command(*arguments, flags=flags), user="alice", env=env, check=check)


def _install(cluster):
    for host in cluster.lab.hosts:
        host.write(f"{CONF}/hbase-site.xml", settings.edit("xml", None, SITE))
        for pages in ("master", "regionserver", "static"):  # Maven's jars lack them.
            host.write(f"{CONF}/hbase-webapps/{pages}/index.html", "")


@contextmanager
def hbase_cluster():
    restarts = {
        role: {"restart": {"command": restart_command(role)}} for role in ROLES[MASTER] + ROLES[WORKER]
    }
    inventory = {
        "tls": {"reload_seconds": 11},
        "roles": restarts,
        "hadoop": {"admins": {"users": ["bob"]}},
        "groups": {"edge": {"hosts": [EDGE], "pem": True}},
    }
    options = {"roles": ROLES, "inventory": inventory, "before": _install, "accounts": ["hbase"]}
    with managed_cluster(DAEMONS, **options) as cluster:
        hbase = HBase(cluster)
        hbase.start()
        yield hbase
