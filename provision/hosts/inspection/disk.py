"""A host's files and daemons, fetched in as few round trips as can be.

A reader asks for what it likes. What has not been fetched looks absent and is noted, so the reader runs
again after `fetch`, until it asks for nothing new.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate
from functools import lru_cache
from posixpath import basename, dirname, join, normpath
from typing import Literal, get_args

from provision.hosts.script import call, complaint, compose, garbled, library
from provision.model.errors import HostError
from provision.model.host_view import Glance, HostFile, Process
from provision.model.value import Secret, replace
from provision.transport.session import Result
from provision.transport.shell import lines_in, printable, quote

Manner = Literal["list", "read", "keytabs", "profile", "version"]

OCCUPIED = "glance occupied"
MOST_BYTES = 32 << 20
_MOST_REQUESTS = 2048
_TICKS_A_SECOND = 100  # Linux's USER_HZ.
_FILE = re.compile(r"(\d{1,20}):([0-7]{1,4}):(-?\d{1,20}):([^:]*):([^:]*):(/.*)")
is_usable = re.compile(r"/[^\x00-\x1f\x7f\\\ud800-\udfff]{0,1023}").fullmatch


def word(path: str, glob: str = "") -> str:
    """For the shell: a path, which may be anyone's text, and below it a glob of our own."""
    return quote(path) + (f"/{glob}" if glob else "") if path else glob


def glance_at(glance: Glance) -> str:
    head = call("glance", f" {' '.join(glance.programs)} ", "|".join(glance.mains))
    return f"{library('glance')}\nset +f; {head} {' '.join(glance.globs)}"


def glanced_in(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({line for line in lines if line.startswith("glance ")}))


class Disk:
    def __init__(self, run: Callable[[bytes], Result], variables: Iterable[str]) -> None:
        """A profile is fetched only if it mentions one of `variables`."""
        self._variables = "|".join(variables)
        self.files: dict[str, HostFile] = {}
        self.processes: list[Process] = []
        self.homes: dict[str, str] = {}
        self.skipped: list[str] = []
        self.glanced: tuple[str, ...] = ()
        self._run = run
        self._asked: dict[tuple[Manner, str], bool] = {}  # And whether it has been fetched.
        self._received = 0

    @property
    def is_behind(self) -> bool:
        return not all(self._asked.values())

    def find(self, manner: Manner, path: str, glob: str = "") -> list[HostFile]:
        """The regular files at `path`, or at `glob` below it. With no path the glob is absolute."""
        if not (is_usable(path) if path else glob):
            return []
        path, glob = path and normpath(path), glob and normpath(glob)
        known = None if glob else self.files.get(path)
        if not (known and (known.content or manner == "list")):
            self._asked.setdefault((manner, word(path, glob)), False)
        if not glob:
            return [self.files[path]] if path in self.files else []
        start, pattern = f"{path}/" if path else "", _pattern(glob)
        return [
            file
            for name, file in self.files.items()
            if name.startswith(start)
            and name.count("/", len(start)) == glob.count("/")
            and pattern.match(name, len(start))
        ]

    def own_profile(self, user: str, name: str) -> list[HostFile]:
        """The file `name` in a user's home. Both are the playbooks' or the inventory's plain words."""
        self._asked.setdefault(("profile", f"~{user}/{name}"), False)
        self.homes.setdefault(user, "")
        return [self.files[path]] if (path := join(self.homes[user], name)) in self.files else []

    def read(self, path: str) -> bytes | None:
        found = self.find("read", path)
        return found[0].content.value if found and found[0].content else None

    def unread(self) -> list[str]:
        return [
            path
            for path, file in self.files.items()
            if file.content is None and self._asked.get(("read", word(path)))
        ]

    def fetch(self, glance: Glance) -> None:
        if len(self._asked) > _MOST_REQUESTS:
            raise HostError(f"its settings name more than the limit of {_MOST_REQUESTS:,} files and folders.")
        steps = [glance_at(glance), f"variables={quote(self._variables)}"]
        if not any(self._asked.values()):
            steps += ["print_daemons", *(f"print_place 'home {user}' ~{user}" for user in self.homes)]
        for manner in get_args(Manner):
            if words := [each for (how, each), done in self._asked.items() if how == manner and not done]:
                steps.append(f'set +f; set -- {" ".join(words)}; set -f; describe {manner} "$@"')
        self._asked = dict.fromkeys(self._asked, True)
        result = self._run(compose("inspect", [*steps, "echo done"]))
        if result.status:
            raise HostError(f"could not read its settings: {complaint(result)}")
        self._received += len(result.stdout)
        if self._received > MOST_BYTES:
            raise HostError(f"its settings and keytabs are larger than the limit of {MOST_BYTES >> 20} MiB.")
        lines = lines_in(result.stdout)
        if lines[-2:] != ["done", ""]:
            raise garbled()
        self.glanced = glanced_in(lines)
        try:
            self._take(lines[:-2])
        except (ValueError, IndexError, OverflowError):
            raise garbled() from None

    def test_for_any(self) -> str:
        """Shell code, to follow a glance, that prints OCCUPIED if a fetch would bring anything."""
        profiles = " ".join(each for how, each in self._asked if how == "profile")
        others = " ".join(dict.fromkeys(each for how, each in self._asked if how != "profile"))
        return (
            f"set +f; existing {profiles}; profiles=$present; set +f; existing {others}\n"
            f'[ -z "$daemons$present" ] && ! grep -qsE -e {quote(self._variables)} /dev/null $profiles '
            f"|| echo {OCCUPIED}"
        )

    def _take(self, lines: list[str]) -> None:
        booted_at = 0
        for kind, text, details in _records(lines):
            if kind == "btime":
                booted_at = int(text)
            elif kind == "home":
                user, home = text.split(" ", 1)
                self.homes[user] = home
            elif kind == "skipped":
                self.skipped.append(text)
            elif kind == "process":
                self.processes.append(_process(text, details, booted_at))
            elif kind == "file":
                file = _file(text, details)
                known = self.files.get(file.path)
                self.files[file.path] = replace(file, content=file.content or (known and known.content))


@lru_cache(maxsize=512)
def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob))


def _records(lines: Iterable[str]) -> Iterator[tuple[str, str, dict[str, list[str]]]]:
    """Each announced thing, with the lines that follow it by their kind."""
    records: list[tuple[str, str, dict[str, list[str]]]] = [("", "", {})]
    part: list[str] = []
    for line in lines:
        kind, space, text = line.partition(" ")
        if not space:
            part.append(line)
        elif kind == "part":
            part = records[-1][2][text] = []
        elif kind in ("folder", "target", "listens"):
            records[-1][2].setdefault(kind, []).append(text)
        else:
            records.append((kind, text, {}))
    return iter(records)


def _decoded(lines: list[str]) -> bytes:
    return b64decode("".join(lines), validate=True)


def _file(text: str, details: dict[str, list[str]]) -> HostFile:
    if not (found := _FILE.fullmatch(text)):
        raise garbled()
    size, mode, modified, owner, group, path = found.groups()
    content = Secret(_decoded(details["content"])) if "content" in details else None
    folder = details.get("folder", [dirname(path)])[0]
    real = details.get("target", [join(folder, basename(path))])[0]
    access = printable(owner), printable(group), int(mode, 8)
    return HostFile(path, real, folder, *access, int(size), int(modified), content)


def _process(text: str, details: dict[str, list[str]], booted_at: int) -> Process:
    def part(name: str) -> str:
        return _decoded(details.get(name, [])).decode(errors="replace").removesuffix("\n").rstrip("\0")

    pid, user, *status = text.split(" ")
    variables = (each.partition("=") for each in part("environ").split("\0"))
    return Process(
        pid=int(pid),
        user=printable(user),
        started_at=booted_at + int(status[19]) / _TICKS_A_SECOND,
        program=part("exe").removesuffix(" (deleted)"),
        cwd=part("cwd") or "/",
        arguments=tuple(part("cmdline").split("\0")),
        environment={name: value for name, _, value in variables},
        listens_on=tuple(sorted({int(port, 16) for port in details.get("listens", ())})),
    )
