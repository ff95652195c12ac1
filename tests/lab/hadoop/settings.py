"""The configuration of a small cluster with no security at all."""

from xml.sax.saxutils import escape

from tests.lab.hadoop.distribution import HOME, SOURCES, java_home

CONF = "/etc/hadoop/conf"
DATA = "/var/lib/hadoop"
NAMESERVICE = "lab"
ZOO_CFG = (
    f"tickTime=2000\ndataDir={DATA}/zookeeper\nclientPort=2181\nadmin.enableServer=false\nforceSync=no\n"
)


def _xml(settings):
    properties = "".join(
        f"  <property>\n    <name>{name}</name>\n    <value>{escape(str(value))}</value>\n  </property>\n"
        for name, value in settings.items()
    )
    return f'<?xml version="1.0"?>\n<configuration>\n{properties}</configuration>\n'


def _first(hosts):
    return hosts[0] if hosts else "0.0.0.0"


def _core(hosts):
    if len(hosts["namenode"]) == 1:
        return {"fs.defaultFS": f"hdfs://{hosts['namenode'][0]}:8020"}
    return {
        "fs.defaultFS": f"hdfs://{NAMESERVICE}",
        "ha.zookeeper.quorum": ",".join(f"{host}:2181" for host in hosts["zookeeper"]),
    }


def _hdfs(hosts):
    return {
        "dfs.namenode.name.dir": f"file://{DATA}/hdfs/name",
        "dfs.namenode.checkpoint.dir": f"file://{DATA}/hdfs/checkpoint",
        "dfs.datanode.data.dir": f"file://{DATA}/hdfs/data",
        "dfs.journalnode.edits.dir": f"{DATA}/hdfs/journal",
        "dfs.replication": 1,
        "dfs.heartbeat.interval": 1,
        "dfs.namenode.safemode.extension": 0,
        **(_failover(hosts) if len(hosts["namenode"]) > 1 else {}),
    }


def _failover(hosts):
    namenodes = {f"nn{number}": host for number, host in enumerate(hosts["namenode"], 1)}
    journals = ";".join(f"{host}:8485" for host in hosts["journalnode"])
    provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    settings = {
        "dfs.nameservices": NAMESERVICE,
        f"dfs.ha.namenodes.{NAMESERVICE}": ",".join(namenodes),
        f"dfs.client.failover.proxy.provider.{NAMESERVICE}": provider,
        "dfs.namenode.shared.edits.dir": f"qjournal://{journals}/{NAMESERVICE}",
        "dfs.ha.automatic-failover.enabled": "true",
        "dfs.ha.fencing.methods": "shell(true)",
        "dfs.client.failover.sleep.max.millis": 2000,
        "dfs.client.failover.max.attempts": 60,
    }
    for name, host in namenodes.items():
        settings[f"dfs.namenode.rpc-address.{NAMESERVICE}.{name}"] = f"{host}:8020"
        settings[f"dfs.namenode.http-address.{NAMESERVICE}.{name}"] = f"{host}:9870"
    return settings


def _yarn(hosts, jdk):
    return {
        "yarn.resourcemanager.hostname": _first(hosts["resourcemanager"]),
        "yarn.application.classpath": f"{CONF},{HOME}/lib/*",
        "yarn.nodemanager.admin-env": f"JAVA_HOME={java_home(jdk)}",
        "yarn.nodemanager.aux-services": "mapreduce_shuffle",
        "yarn.nodemanager.local-dirs": f"{DATA}/yarn/local",
        "yarn.nodemanager.log-dirs": f"{DATA}/yarn/logs",
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.pmem-check-enabled": "false",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.resourcemanager.am.max-attempts": 1,
    }


def _mapred(hosts):
    jvm = " ".join((SOURCES / "jvm.options").read_text().split())
    return {
        "mapreduce.framework.name": "yarn",
        "mapreduce.jobhistory.address": f"{_first(hosts['jobhistory'])}:10020",
        "mapreduce.jobhistory.webapp.address": f"{_first(hosts['jobhistory'])}:19888",
        "mapreduce.jobhistory.intermediate-done-dir": "/history/incoming",
        "mapreduce.jobhistory.done-dir": "/history/done",
        "mapreduce.application.classpath": f"{HOME}/lib/*",
        "mapreduce.map.java.opts": jvm,
        "mapreduce.reduce.java.opts": jvm,
        "mapreduce.map.maxattempts": 1,
        "mapreduce.client.completion.pollinterval": 200,
        "mapreduce.client.progressmonitor.pollinterval": 200,
        "yarn.app.mapreduce.am.command-opts": jvm,
        "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": 200,
        "yarn.app.mapreduce.am.staging-dir": "/user",
    }


def _queues():
    return {
        "yarn.scheduler.capacity.maximum-am-resource-percent": 1,
        "yarn.scheduler.capacity.root.queues": "default",
        "yarn.scheduler.capacity.root.default.capacity": 100,
    }


def files(hosts_by_role, changes, jdk=None):
    """The text of each file by its path. `changes` maps a file's name to more settings for it."""
    sites = {
        "core-site.xml": _core(hosts_by_role),
        "hdfs-site.xml": _hdfs(hosts_by_role),
        "yarn-site.xml": _yarn(hosts_by_role, jdk),
        "mapred-site.xml": _mapred(hosts_by_role),
        "capacity-scheduler.xml": _queues(),
    }
    return {
        **{f"{CONF}/{name}": _xml(site | changes.get(name, {})) for name, site in sites.items()},
        f"{CONF}/log4j.properties": (SOURCES / "log4j.properties").read_text(),
        f"{CONF}/hadoop-env.sh": "# Settings for every Hadoop command.\n",
    }
