"""The setuid program by which Azkaban runs each job under its user's account."""

import re
import stat
from posixpath import join

from provision.model.desired import Host
from provision.model.files import SettingsFile
from provision.transport.shell import printable, quote
from provision.verify.findings import OK, Verdict, failed
from provision.verify.host_files import FileContents, settings_files
from provision.verify.probes import Answer
from provision.verify.survey import Question, Survey

_CHECK = "executor"
_PROGRAM = "execute-as-user"
_FOLDER_KEY = "azkaban.native.lib"
_LONGEST_PATH = 4096
_FOUND = re.compile(r"([0-9]{1,10}) (\S+) ([0-7]{1,4})\n(.*)(?:\n(.*))?")


class ExecuteAsUser:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._named: dict[str, tuple[SettingsFile, str]] = {}

    def read(self, host_files: FileContents) -> None:
        for file in (each for each in settings_files(host_files.host) if "execute.as.user" in each.settings):
            said = host_files.values.get(file.path, {})
            if said.get("execute.as.user", "").strip().lower() == "true":  # Or other checks fail.
                folder = said.get(_FOLDER_KEY, "").strip()[:_LONGEST_PATH].replace("\0", "")
                self._named[host_files.host.name] = file, join(folder, _PROGRAM)

    def question(self, host: Host) -> Question | None:
        if host.name not in self._named:
            return None
        file, program = self._named.pop(host.name)
        path = quote(program)
        command = (
            f"stat -L -c '%u %G %a' -- {path} && id -Gn -- {quote(file.owner)} && "
            f"{{ findmnt -n -o OPTIONS -T {path} 2>/dev/null || true; }}"
        )

        def take(answers: dict[str, Answer]) -> None:
            self._survey.record(_CHECK, host.name, _judge(file, printable(program), answers[_PROGRAM]))

        return Question({_PROGRAM: command}, take)


def _judge(file: SettingsFile, program: str, answer: Answer) -> Verdict:
    found, user = _FOUND.match(answer.text), file.owner
    if not (answer.ok and found and program.startswith("/")):
        return failed(
            f"Azkaban can run no job, as {program} is missing.",
            f"Compile {_PROGRAM}.c from Azkaban's source and put it there, or give its folder's absolute "
            f"path as {_FOLDER_KEY} in {file.path}.",
        )
    uid, group, mode, memberships, mount_options = found.groups("")
    bits = int(mode, 8)
    # It takes any account's name, root's too. `file.group` is the one that all of Hadoop's daemons are in.
    if bits & (stat.S_IXOTH | stat.S_IWOTH | stat.S_IWGRP) or group == file.group:
        fault = f"others than {user} can use it to become root"
    elif uid != "0" or not (bits & stat.S_ISUID and bits & stat.S_IXGRP and group in memberships.split()):
        fault = f"{user} cannot run jobs with it"
    elif "nosuid" in mount_options.split(","):
        return failed(f"{program} is on a file system that is mounted nosuid.", "Move it to another.")
    else:
        return OK
    return failed(
        printable(f"{program} has UID {uid}, group {group} and mode {mode}, so {fault}."),
        f"Run `chown root:{user}` and then `chmod 6050` on it. Only {user} may be in that group.",
    )
