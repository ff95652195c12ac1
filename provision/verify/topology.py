"""Which role calls which."""

from provision.model.desired import Host
from provision.verify.survey import Survey

MASTERS = ("namenode", "resourcemanager", "jobtracker")
JOB_RUNNERS = ("nodemanager", "tasktracker")
CALLS = {
    "datanode": ("namenode",),
    "secondarynamenode": ("namenode",),
    "namenode": ("journalnode",),
    "zkfc": ("zookeeper",),
    "resourcemanager": ("namenode",),
    "jobtracker": ("namenode",),
    "jobhistory": ("namenode",),
    "nodemanager": ("resourcemanager",),
    "tasktracker": ("jobtracker",),
    "hbase-master": ("namenode", "zookeeper"),
    "hbase-regionserver": ("hbase-master",),
    "hiveserver2": ("hive-metastore",),
}
_SERVERS = frozenset(MASTERS).union(*CALLS.values())


def is_server(host: Host) -> bool:
    return not _SERVERS.isdisjoint(host.roles)


def servers_of(survey: Survey, host: Host) -> list[Host]:
    """Those that its daemons call, and the masters, which any host's users call."""
    return survey.with_role(*MASTERS, *(called for role in host.roles for called in CALLS.get(role, ())))
