"""The job users' accounts. Jobs run under them on the workers, and the masters look up their groups."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from provision.model.desired import Host
from provision.model.value import Value
from provision.transport.shell import printable, quote
from provision.verify.daemons import unequal_uids
from provision.verify.executor import Rules
from provision.verify.findings import Verdict, blocked, failed, lacks, not_checked, warning
from provision.verify.people import People
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey
from provision.verify.topology import is_master, job_runners, runs_jobs

MOST_JOB_USERS = 100
_JOBS = "job users"
_ACCOUNT = re.compile(r"[^:\n]*:[^:\n]*:([0-9]{1,10}):(?:[^:\n]*:){3}([^:\n]*)\n(.+)", re.DOTALL)
_NO_SUCH_ACCOUNT = 2
_NO_LOGIN = ("/nologin", "/false")


class Account(Value, frozen=True):
    uid: int
    shell: str
    groups: frozenset[str]


class JobUsers:
    def __init__(self, survey: Survey, people: People, rules: Mapping[str, Rules]) -> None:
        self._survey = survey
        self._people = people
        self._rules = rules
        self._users = people.job_users()
        self._runs_jobs = bool(survey.with_role(*job_runners(survey.desired)))
        self._uids: dict[str, dict[str, int]] = defaultdict(dict)  # By user, then by host.
        self._groups: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)  # Likewise, on the masters.

    def question(self, host: Host) -> Question | None:
        desired = self._survey.desired
        if not (self._runs_jobs and (is_master(desired, host) or runs_jobs(desired, host))):
            return None
        if not 0 < (known := len(self._users)) <= MOST_JOB_USERS:
            cause = f"only {MOST_JOB_USERS} of {known} were tried." if known else "no job user is known."
            self._survey.record(_JOBS, host.name, not_checked(cause, "Name users with --user."))

        def take(answers: dict[str, Answer]) -> None:
            for user, answer in answers.items():
                self._survey.record(_JOBS, host.name, *self._faults(host, user, answer))

        return Question(
            {user: f"describe_user {quote(user)}" for user in self._users[:MOST_JOB_USERS]}, take, 2
        )

    def _faults(self, host: Host, user: str, answer: Answer) -> Iterator[Verdict]:
        if account := _account(answer):
            self._uids[user][host.name] = account.uid
            if is_master(self._survey.desired, host):
                self._groups[user][host.name] = account.groups
            yield from _job_user_faults(host, self._rules.get(host.name), user, account)
            if runs_jobs(self._survey.desired, host) and not account.shell.endswith(_NO_LOGIN):
                remedy = "Jobs need no shell, so set it to /sbin/nologin."
                yield warning(f"{user} has a login shell on a worker.", remedy)
        elif answer.lacks_program:
            yield lacks("getent")
        elif answer.status == _NO_SUCH_ACCOUNT:
            remedy = "Create the account, with the UID and groups that it has on the other hosts."
            yield failed(f"missing user {user}.", remedy)
        else:
            yield blocked(f"could not look up {user} and its groups.", "Try `getent passwd` and `id` there.")

    def conclude(self) -> None:
        for user, uids in self._uids.items():
            for name, cause in unequal_uids(user, uids):
                self._survey.record(_JOBS, name, failed(cause, "Give the account one UID everywhere."))
        for user, groups in self._groups.items():
            first, *others = sorted(groups)
            for name in others:
                if differing := groups[name] ^ groups[first]:
                    listed = printable(", ".join(sorted(differing)))
                    judge = warning if differing.isdisjoint(self._people.groups) else failed
                    verdict = judge(
                        f"{user}'s groups differ from those on {first}: {listed}.",
                        "Make them agree, or ACLs give different answers on different masters.",
                    )
                    self._survey.record(_JOBS, name, verdict)


def _account(answer: Answer) -> Account | None:
    """Groups end in NUL. If `id` failed, a second try follows on a line of its own, parted by spaces."""
    if not (found := _ACCOUNT.fullmatch(answer.text) if answer.ok else None):
        return None
    *ended, spaced = found[3].split("\0")
    return Account(int(found[1]), found[2], frozenset(ended or spaced.split()))


def _job_user_faults(host: Host, rules: Rules | None, user: str, account: Account) -> Iterator[Verdict]:
    privileged = {file.group for file in host.files if file.roles and file.mode & 0o044 == 0o040}
    privileged |= {rules.group} if rules and rules.group else set()
    for group in sorted(privileged & account.groups):
        cause = f"{user} is in the daemons' group {printable(group)}, which gives access to their secrets."
        yield failed(cause, "Take the user out of that group.")
    if rules and (reason := _refusal(rules, user, account)):
        yield failed(f"the container executor will not run jobs as {user}: {reason}.", "Use another account.")


def _refusal(rules: Rules, user: str, account: Account) -> str | None:
    if account.uid == 0 or user in rules.banned.split(","):
        return "it is root, or among the banned.users"
    lowest = int(rules.lowest_uid) if re.fullmatch("[0-9]{1,10}", rules.lowest_uid) else 0
    if account.uid < lowest and user not in rules.exempt.split(","):
        return f"its UID {account.uid} is below min.user.id {lowest}"
    return None
