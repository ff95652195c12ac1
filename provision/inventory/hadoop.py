"""The inventory's `hadoop:` section. docs/hadoop.md describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, field

from provision.inventory import fields as f
from provision.model.value import Value

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"

User = Annotated[str, f.text(rf"{_NAME}|\*", 'a short user name such as alice, or "*"')]
UserGroup = Annotated[str, f.text(rf"{_NAME}( {_NAME})*", "a group's name")]
Queue = Annotated[str, f.text(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*", "a queue such as etl or etl.nightly")]
NameRule = Annotated[
    str,
    f.text(
        r"RULE:\[[12]:[^\]\n]*\](\([^)\n]*\))?(s/[^/\n]*/[^/\n]*/g?)?/?L?",
        r"a rule such as RULE:[1:$1@$0](ops@R\.COM)s/.*/hdfs/, with no `)` inside its pattern",
    ),
]


class People(Value, frozen=True):
    """Users and groups, by their short names."""

    users: tuple[User, ...] = ()
    groups: tuple[UserGroup, ...] = ()


EVERYONE = People(users=("*",))


def _refuse_everyone(people: People | None, what: str) -> None:
    if people and "*" in people.users:
        raise ValueError(f"`*` would make everyone {what}; name users or groups")


class QueueAcl(Value, frozen=True):
    """Who may use a queue. A grant also covers the queues below it."""

    submit: People = People()
    administer: People = People()

    def __post_init__(self) -> None:
        _refuse_everyone(self.administer, "an administrator")


class ProxyUser(People, frozen=True):
    """Whom a service may act for, and from which hosts: by default those with its role."""

    hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _refuse_everyone(self, "open to impersonation, the superuser included")
        if not self.users and not self.groups:
            raise ValueError("name the `groups` or `users` that it may act for")


class Trust(Value, frozen=True):
    """Another realm, whose users may use this cluster."""

    kdcs: tuple[f.Server, ...] = ()
    domains: tuple[f.Name, ...] = ()
    lower_case: bool = False


class Executor(Value, frozen=True):
    """Whom the setuid program that starts tasks will run them as."""

    group: f.Account | None = None
    min_user_id: Annotated[int, Meta(ge=1)] | None = None
    banned_users: tuple[f.Account, ...] = ()
    allowed_system_users: tuple[f.Account, ...] = ()


class Folders(Value, frozen=True):
    """Local folders whose owner and mode are to be kept right."""

    namenode: tuple[f.HostPath, ...] = ()
    secondarynamenode: tuple[f.HostPath, ...] = ()
    journalnode: tuple[f.HostPath, ...] = ()
    datanode: tuple[f.HostPath, ...] = ()
    task_local: tuple[f.HostPath, ...] = ()
    task_logs: tuple[f.HostPath, ...] = ()


class Hadoop(Value, frozen=True):
    """Present, even if empty: also manage Hadoop's security settings."""

    version: Literal[1, 2, 3] = 3
    protection: Literal["privacy", "integrity", "authentication"] = "privacy"
    admins: People = People()
    users: People = EVERYONE
    superuser_group: UserGroup | None = None
    queues: dict[Queue, QueueAcl] = field(default_factory=dict)
    proxy_users: dict[f.Account, ProxyUser] = field(default_factory=dict)
    trusts: dict[f.Realm, Trust] = field(default_factory=dict)
    name_rules: tuple[NameRule, ...] = ()
    krb5_conf: bool = False
    container_executor: Executor | bool = True
    zookeeper_sasl: bool | None = None
    folders: Folders = Folders()
    flume_sinks: tuple[f.Name, ...] = ()
    settings: dict[f.Name, dict[f.Line, str | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _refuse_everyone(self.admins, "an administrator")
        if self.version == 1:
            self._check_first_version()

    def _check_first_version(self) -> None:
        if any(trust.lower_case for trust in self.trusts.values()):
            raise ValueError("Hadoop 1 has no name rule that lowers case; leave out `lower_case`")
        if any(proxy.users for proxy in self.proxy_users.values()):
            raise ValueError("Hadoop 1 limits proxy users by `groups` only")
        if any("." in queue for queue in self.queues):
            raise ValueError("Hadoop 1 has no nested queues")
