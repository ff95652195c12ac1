"""The role that a group's name plainly stands for. A guess would hand a host keys that it should not hold."""

import re
from collections.abc import Collection
from difflib import get_close_matches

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
    "ats": "timelineserver",
    "apptimeline": "timelineserver",
    "sparkjobhistory": "spark-history",
    "shs": "spark-history",
    "failovercontroller": "zkfc",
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


def suggest_role(name: str, roles: Collection[str]) -> str:
    """The end of a sentence that rejects `name`. Only here is a guess good enough."""
    typed = _letters(name[:300])
    by_letters = {_letters(role): role for role in roles}
    by_letters |= {other: role for other, role in _OTHER_NAMES.items() if role in roles}
    plain = role_of(name[:300], roles)
    guesses = (
        [plain] * bool(plain),
        get_close_matches(typed, by_letters, n=1, cutoff=0.85),
        sorted(each for each in map(_letters, roles) if len(typed) > 1 and typed in each),
        ["resourcemanager", "nodemanager"] * (typed == "yarn"),
        get_close_matches(typed, by_letters, n=1, cutoff=0.7),
        sorted((each for each in map(_letters, roles) if each in typed), key=len)[-1:],
    )
    found = next(filter(None, ([by_letters.get(each or "", each) for each in some] for some in guesses)), [])
    names = [repr(each) for each in dict.fromkeys(found) if each in roles]
    return f"; did you mean {' or '.join(names[:4])}?" if names else "; `provision roles` lists them"


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
