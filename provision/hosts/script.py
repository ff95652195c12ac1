"""Building the scripts that run on hosts, from the shell functions in scripts/."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

from provision.model.errors import HostError
from provision.transport.session import Result
from provision.transport.shell import printable, quote

MAX_FILE_SIZE = 16 << 20

# sha256sum would escape a backslash, and the scripts keep lists as lines.
_UNUSABLE_IN_PATH = re.compile(r"[\x00-\x1f\x7f\\]")
_USABLE_ACCOUNT = re.compile(r"[^-:/\x00-\x1f][^:/\x00-\x1f]*")


class Redirected(Exception):
    """Some of the files are links. `targets` says where each leads."""

    def __init__(self, targets: dict[str, str]) -> None:
        self.targets = targets


def compose(name: str, lines: Iterable[str]) -> bytes:
    return "\n".join([library("common"), library(name), *lines]).encode()


def call(function: str, *arguments: object) -> str:
    return " ".join([function, *(quote(str(argument)) for argument in arguments)])


@lru_cache(maxsize=1024)
def split(path: str) -> tuple[str, str]:
    """The folder, and the file as the scripts name it from inside that folder."""
    if not path.startswith("/") or _UNUSABLE_IN_PATH.search(path):
        raise HostError(
            f"{printable(path)} is not an absolute path free of backslashes and control characters."
        )
    folder, _, name = path.rstrip("/").rpartition("/")
    return folder or "/", f"./{name or '.'}"


def account(name: str) -> str:
    if not _USABLE_ACCOUNT.fullmatch(name):
        raise HostError(f"{name!r} cannot be the name of a user or group.")
    return name


def complaint(result: Result) -> str:
    return (printable(result.stderr) or f"a command ended with status {result.status}").rstrip(".") + "."


def raise_redirections(lines: Iterable[str], folders: list[dict[str, str]]) -> None:
    """`folders` holds each folder's paths by file, in the order that the script announced them."""
    targets = {}
    announced = iter(folders)
    paths: dict[str, str] = {}
    for line in lines:
        if line == "folder":
            paths = next(announced, {})
        elif line.startswith("link "):
            name, slash, target = line.removeprefix("link ").partition("/")
            if f"./{name}" not in paths:
                raise garbled()
            targets[paths[f"./{name}"]] = slash + target
    if targets:
        raise Redirected(targets)


def by_folder(paths: Iterable[str]) -> dict[str, dict[str, str]]:
    folders: dict[str, dict[str, str]] = {}
    for path in paths:
        folder, file = split(path)
        folders.setdefault(folder, {})[file] = path
    return folders


def garbled() -> HostError:
    return HostError(
        "its answer could not be understood. Check that no login script leaves a job that prints to "
        "standard output, and that it has GNU coreutils or BusyBox."
    )


@cache
def library(name: str) -> str:
    """Without comments and indentation: bash reads a script from a pipe one byte at a time."""
    text = (Path(__file__).parent / "scripts" / f"{name}.sh").read_text()
    return "\n".join(line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#"))
