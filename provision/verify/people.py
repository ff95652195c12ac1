"""Who runs jobs and who may act for them, as the inventory's `hadoop:` section says."""

import re
from collections.abc import Iterable

from provision.inventory.hadoop import Hadoop
from provision.model.desired import Host
from provision.transport.shell import quote
from provision.verify.findings import OK, Verdict, failed, lacks, warning
from provision.verify.host_files import FileContents
from provision.verify.kerberos import logins_of
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey
from provision.verify.topology import is_master

# Members' names come from a host and go to others, so only plain ones are taken.
_ACCOUNT = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}")
_MAPPING_KEY = "hadoop.security.group.mapping"


class People:
    def __init__(self, survey: Survey, hadoop: Hadoop, named: Iterable[str]) -> None:
        self._survey = survey
        self._named = list(named)
        self.proxies = hadoop.proxy_users
        lists = [hadoop.users, *(queue.submit for queue in hadoop.queues.values()), *self.proxies.values()]
        self._users = [user for each in lists for user in each.users if user != "*"]
        self._members: dict[str, list[str]] = {group: [] for each in lists for group in each.groups}
        self.groups = self._members.keys()
        self._with_other_groups: set[str] = set()  # Masters whose Hadoop does not ask the system for groups.

    def read(self, host_files: FileContents) -> None:
        mapping = host_files.settings("core-site.xml").get(_MAPPING_KEY)
        if mapping and "Unix" not in mapping:
            self._with_other_groups.add(host_files.host.name)

    def question(self, host: Host) -> Question:
        """Hadoop resolves groups on the masters, so that is where they have to exist."""

        def take(answers: dict[str, Answer]) -> None:
            for group, answer in answers.items():
                self._survey.record("accounts", host.name, self._take_members(host, group, answer))

        groups = self._members if is_master(self._survey.desired, host) else ()
        return Question({group: f"soon getent group -- {quote(group)}" for group in groups}, take)

    def _take_members(self, host: Host, group: str, answer: Answer) -> Verdict:
        if answer.lacks_program:
            return lacks("getent")
        if not answer.ok and host.name in self._with_other_groups:
            return warning(f"the system has no group {group}.", f"Check that {_MAPPING_KEY} finds it.")
        if not answer.ok:
            return failed(f"missing group {group}, so the ACLs that name it admit nobody.", "Create it.")
        self._members[group] += filter(_ACCOUNT.fullmatch, answer.text.rpartition(":")[2].split(","))
        return OK

    def job_users(self) -> list[str]:
        """Those given by name come first. An ACL may also admit the daemons' accounts, which differ."""
        keytabs = (login.keytab for host in self._survey.desired.hosts.values() for login in logins_of(host))
        daemons = {keytab.owner for keytab in keytabs if keytab.roles}
        admitted = [*self._users, *(user for members in self._members.values() for user in members)]
        return list(dict.fromkeys((*self._named, *(user for user in admitted if user not in daemons))))

    def someone_served_by(self, proxy: str) -> str | None:
        allowed = self.proxies[proxy]
        members = (user for group in allowed.groups for user in self._members[group])
        return next(iter((*allowed.users, *members)), None)
