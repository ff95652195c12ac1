"""The ownership rules that the setuid container executor enforces before it runs anything."""

import re
import stat
from collections.abc import Iterator

from provision.model.desired import Host
from provision.model.value import Value
from provision.transport.shell import printable, quote
from provision.verify.findings import Verdict, failed, not_checked
from provision.verify.host_files import FileContents, settings_files
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey

_GROUP_KEYS = ("yarn.nodemanager.linux-container-executor.group", "mapreduce.tasktracker.group")
_CHECK = "executor"
_PROGRAMS = {"container-executor.cfg": "container-executor", "taskcontroller.cfg": "task-controller"}
_PATH_KEY = "yarn.nodemanager.linux-container-executor.path"
_USUAL_FOLDERS = (
    '"$beside" /usr/lib/hadoop-yarn/bin /usr/lib/hadoop/bin /opt/hadoop/bin /usr/local/hadoop/bin '
    "/usr/hdp/current/hadoop-yarn-nodemanager/bin"
)
_LONGEST_SETTING = 1 << 16
_STAT = "stat -L -c '%u %G %a %n' --"
_STAT_LINE = re.compile(r"^([0-9]{1,10}) (\S+) ([0-7]{1,4}) (.+)$", re.MULTILINE)


class Rules(Value, frozen=True):
    """Whom the executor's file on a host lets it serve."""

    group: str
    banned: str
    exempt: str
    lowest_uid: str


class Executors:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._commands: dict[str, dict[str, str]] = {}
        self.rules: dict[str, Rules] = {}  # For the hosts that have an executor.

    def read(self, host_files: FileContents) -> None:
        host = host_files.host
        for file in settings_files(host, *_PROGRAMS)[:1]:
            program = _PROGRAMS[file.path.rpartition("/")[2]]
            self._commands[host.name] = {
                "settings": _stat_upwards(file.path),
                "program": _stat_program(program, host_files.settings("yarn-site.xml").get(_PATH_KEY, "")),
            }
            if said := {
                key: text[:_LONGEST_SETTING] for key, text in host_files.settings(*_PROGRAMS).items()
            }:
                self.rules[host.name] = Rules(
                    group=next((said[key] for key in _GROUP_KEYS if key in said), ""),
                    banned=said.get("banned.users", "yarn,mapred,hdfs,bin"),
                    exempt=said.get("allowed.system.users", ""),
                    lowest_uid=said.get("min.user.id", "1000"),
                )

    def question(self, host: Host) -> Question:
        def take(answers: dict[str, Answer]) -> None:
            group = self.rules[host.name].group if host.name in self.rules else ""
            faults = (*_settings_faults(answers["settings"]), *_program_faults(answers["program"], group))
            self._survey.record(_CHECK, host.name, *faults)

        return Question(self._commands.pop(host.name, {}), take)


def _stat_upwards(path: str) -> str:
    return (
        f"(path=$(readlink -e -- {quote(path)}) || exit; set --; "
        f'while [ -n "$path" ]; do set -- "$@" "$path"; path=${{path%/*}}; done; {_STAT} "$@" /)'
    )


def _stat_program(program: str, configured: str) -> str:
    """Where Hadoop's own folder shows no executor, `stat` says that it is missing."""
    if configured and configured.isprintable() and "${" not in configured:
        return f"{_STAT} {quote(configured[:_LONGEST_SETTING])}"
    return f"""(beside=$(command -v yarn || command -v hadoop) && beside=$(readlink -f "$beside")
        beside=${{beside%/*}} home=
        for folder in {_USUAL_FOLDERS}; do
            [ -e "$folder/{program}" ] && exec {_STAT} "$folder/{program}"
            [ -e "$folder/../libexec/yarn-config.sh" ] && home=${{home:-$folder}}
        done
        [ -n "$home" ] && exec {_STAT} "$home/{program}"; exit 127)"""


def _settings_faults(answer: Answer) -> Iterator[Verdict]:
    if not answer.ok:
        yield not_checked("the executor's settings file is not there.")
    for uid, _, mode, path in _STAT_LINE.findall(answer.text)[:64]:
        if uid != "0" or int(mode, 8) & (stat.S_IWGRP | stat.S_IWOTH):
            yield failed(
                f"others than root can change {printable(path)}, so the executor refuses its settings.",
                "Give it to root, and run `chmod go-w` on it.",
            )


def _program_faults(answer: Answer, group: str) -> Iterator[Verdict]:
    found = _STAT_LINE.match(answer.text)
    if answer.lacks_program:
        yield not_checked("the executor program is in none of the usual places.", f"Set {_PATH_KEY}.")
    elif not found:
        yield failed(
            f"the executor program is missing: {answer.words}.", f"Install it, or correct {_PATH_KEY}."
        )
    else:
        uid, its_group, mode, path = found.groups()
        bits = int(mode, 8)
        open_to_others = bits & (stat.S_IWOTH | stat.S_IXOTH)
        if uid != "0" or (group and its_group != group) or not bits & stat.S_ISUID or open_to_others:
            yield failed(
                printable(f"{path} has UID {uid}, group {its_group} and mode {mode}, so it refuses to run."),
                f"Run `chown root:{printable(group) or 'GROUP'}` and then `chmod 6050` on it.",
            )
