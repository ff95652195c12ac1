"""The role that a group's name plainly stands for. A guess would hand a host keys that it should not hold."""

import re
from collections.abc import Collection

_PREFIX = re.compile(r"(hadoop)?(hdfs|yarn|mapreduce|mapred)?")
_SUFFIXES = ("", "s", "server", "servers", "node", "nodes", "host", "hosts")
_OTHER_NAMES = {
    "nn": "namenode",
    "snn": "secondarynamenode",
    "dn": "datanode",
    "jn": "journalnode",
    "rm": "resourcemanager",
    "nm": "nodemanager",
    "jhs": "jobhistory",
    "historyserver": "jobhistory",
    "zk": "zookeeper",
    "hmaster": "hbase-master",
    "regionserver": "hbase-regionserver",
    "metastore": "hive-metastore",
    "kafkabroker": "kafka",
    "hbasers": "hbase-regionserver",
    "hives2": "hiveserver2",
    "hs2": "hiveserver2",
    "hivems": "hive-metastore",
    "hms": "hive-metastore",
    "edge": "gateway",
}
# A group called `hdfs` often holds the clients too, and these roles' keys make their holder a superuser.
_NEVER = {"hdfs", "mapred", "hdfs-admin"}


def role_of(group: str, roles: Collection[str]) -> str | None:
    known = {_letters(role): role for role in roles if role not in _NEVER}
    known |= {name: role for name, role in _OTHER_NAMES.items() if role in roles}
    name = _PREFIX.sub("", _letters(group), count=1)
    stems = (name.removesuffix(suffix) for suffix in _SUFFIXES)
    return next((known[stem] for stem in stems if stem in known), None)


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
