"""Real calls to HDFS with the host's own Hadoop client: delegation tokens and impersonation."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from provision.model.desired import Host
from provision.model.value import Value
from provision.transport.scratch import WORK_FOLDER
from provision.transport.shell import printable, quote
from provision.verify.daemons import could_not_become
from provision.verify.findings import OK, Verdict, failed, lacks, not_checked
from provision.verify.host_files import settings_files
from provision.verify.kerberos import LoginAttempt, use_cache, use_krb5_conf
from provision.verify.people import People
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey

_TOKEN, _IMPERSONATION = "token", "impersonation"
_STRANGER = "provision-verify-stranger"
_SECONDS_PER_CALL = 90
_STARTED, _NO_CLIENT = "verify: started", "verify: no client"
_REFUSALS = ("is not allowed to impersonate", "Unauthorized connection for super-user")
_EXCEPTION = re.compile(r"^.{0,200}?(?:Exception|ERROR|ls:).*", re.MULTILINE)
_SEE_NAMENODE = "Check that the NameNode runs with the new settings, and see its log."
_CLIENT = f"""echo {_STARTED}
PATH=$PATH:/opt/hadoop/bin:/usr/local/hadoop/bin
command -v hdfs >/dev/null || {{ echo {_NO_CLIENT}; exit; }}
soon() {{ timeout {_SECONDS_PER_CALL} "$@"; }}
"""
# fetchdt can exit 0 without a token, and the proof of cancelling is that renewing then fails.
_TOKEN_LIFE = """token=$work/token
step() {
    name=$1
    shift
    "$@" >"$work/out" 2>&1 || { echo "verify: cannot $name"; cat "$work/out"; exit 1; }
}
get() { soon hdfs fetchdt --renewer "$renewer" "$token" && [ -s "$token" ]; }
dead() { ! soon hdfs fetchdt --renew "$token"; }
step get get
step renew soon hdfs fetchdt --renew "$token"
step cancel soon hdfs fetchdt --cancel "$token"
step cancel dead
"""


class Trial(Value, frozen=True):
    login: LoginAttempt
    acting_for: str | None = None  # None is the life of a token.


def check_deeply(survey: Survey, working: Mapping[str, list[LoginAttempt]], people: People) -> None:
    def question(host: Host) -> Question:
        logins = working.get(host.name, [])
        trials = list(_trials(logins, people))
        for check in () if trials else (_TOKEN, _IMPERSONATION):
            survey.record(check, host.name, not_checked("the host has no keytab that logs in."))
        for proxy in filter(None, (_proxy_name(login, people) for login in logins)):
            if not people.someone_served_by(proxy):
                cause = f"no user is known that {proxy} may act for."
                survey.record(_IMPERSONATION, host.name, not_checked(cause))

        def take(answers: dict[Trial, Answer]) -> None:
            for trial, answer in answers.items():
                check = _IMPERSONATION if trial.acting_for else _TOKEN
                survey.record(check, host.name, _judge(trial, answer))

        return Question({trial: _command(host, trial) for trial in trials}, take, 5 * _SECONDS_PER_CALL)

    survey.ask(question)


def _trials(logins: list[LoginAttempt], people: People) -> Iterator[Trial]:
    callers = sorted((each for each in logins if not each.is_companion), key=_users_first)
    proxies = {proxy: login for login in callers if (proxy := _proxy_name(login, people))}
    for login in callers[:1]:
        yield Trial(login)
        if not _proxy_name(login, people):
            yield Trial(login, _STRANGER)
    for proxy, login in proxies.items():
        if user := people.someone_served_by(proxy):
            yield Trial(login, user)
        yield Trial(login, _STRANGER)


def _users_first(login: LoginAttempt) -> bool:
    return not login.is_user


def _proxy_name(login: LoginAttempt, people: People) -> str | None:
    if login.is_companion:
        return None
    return next((name for name in (login.service, login.keytab.owner) if name in people.proxies), None)


def _command(host: Host, trial: Trial) -> str:
    """Runs as the keytab's owner: Hadoop's scripts read files that root should not have to trust."""
    folders = [PurePosixPath(file.path).parent for file in settings_files(host, "core-site.xml")]
    script = _CLIENT + WORK_FOLDER + use_krb5_conf(host) + use_cache(0)
    script += "".join(f"export HADOOP_CONF_DIR={quote(str(folder))}\n" for folder in folders[:1])
    script += 'export HADOOP_OPTS="$HADOOP_OPTS -Djava.security.krb5.conf=$KRB5_CONFIG"\n'
    script += f"soon kinit -k -t {trial.login.key_source} -- {quote(trial.login.principal)} || exit\n"
    if trial.acting_for:
        script += f"export HADOOP_PROXY_USER={quote(trial.acting_for)}\nsoon hdfs dfs -ls -d /"
    else:
        script += f"renewer={quote(trial.login.principal)}\n{_TOKEN_LIFE}"
    return f"as_user {quote(trial.login.keytab.owner)} sh -c {quote(script)}"


def _judge(trial: Trial, answer: Answer) -> Verdict:
    principal = trial.login.principal
    if _STARTED not in answer.text:
        return could_not_become(trial.login.keytab.owner, answer)
    if _NO_CLIENT in answer.text:
        return lacks("hdfs")
    exception = _EXCEPTION.search(answer.text)
    reason = printable(exception[0][:300]).rstrip(".") if exception else answer.words
    refused = any(words in answer.text for words in _REFUSALS)
    if trial.acting_for == _STRANGER:
        if answer.ok:
            cause = f"{principal} can act as any user."
            return failed(cause, "Narrow its hadoop.proxyuser settings, and restart the NameNode.")
        return OK if refused else failed(f"{principal} cannot call HDFS: {reason}.", _SEE_NAMENODE)
    if answer.ok:
        return OK
    if trial.acting_for:
        return failed(f"{principal} cannot act for {trial.acting_for}: {reason}.", _SEE_NAMENODE)
    step = re.search("verify: cannot (get|renew|cancel)", answer.text)
    return failed(f"{principal} cannot {step[1] if step else 'get'} a token: {reason}.", _SEE_NAMENODE)
