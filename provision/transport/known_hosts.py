"""known_hosts files, parsed once. Whatever is not a plain yes here is left to the OpenSSH client to judge."""

import base64
import hmac
import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from provision.state.durable import write_whole
from provision.transport.config_files import expand_home
from provision.transport.patterns import is_literal, matches_list
from provision.transport.settings import Settings

_HASHED = "|1|"


def user_files(settings: Settings) -> tuple[Path, ...]:
    return _paths(settings.get("userknownhostsfile"))


def all_files(settings: Settings) -> tuple[Path, ...]:
    return user_files(settings) + _paths(settings.get("globalknownhostsfile"))


def _paths(listed: str) -> tuple[Path, ...]:
    """`ssh -G` does not quote a path that holds a space."""
    return tuple(expand_home(path) for path in re.split(" (?=[/~])", listed) if path)


def entry_name(settings: Settings, host: str | None = None) -> str:
    """The name under which ssh files the key."""
    host = (host or settings.hostname).lower()
    return settings.get("hostkeyalias") or (host if settings.port == 22 else f"[{host}]:{settings.port}")


class KnownHosts:
    def __init__(self, files: Sequence[Path]) -> None:
        self._source = tuple(files), time.monotonic_ns()
        self._literal: dict[str, set[tuple[str, str]]] = defaultdict(set)
        # By key, since trying every hashed line on every host would be quadratic.
        self._obscure: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._marked: set[str] = set()
        for path in files:
            for line in _lines(path):
                self._add(line.split())
        self._obscure_types = {key_type for key_type, _ in self._obscure}

    def __reduce__(self) -> tuple[object, ...]:
        """Another process reads the files for itself, once for each time that this one did."""
        return _read, self._source

    def has_marker(self, name: str) -> bool:
        """Whether a @cert-authority or @revoked line covers the name."""
        return any(_covers(names, name) for names in self._marked)

    def likely_types(self, name: str) -> set[str]:
        return {key_type for key_type, _ in self._literal.get(name, ())} or self._obscure_types

    def trusts(self, name: str, key_type: str, key_base64: str) -> bool:
        key = (key_type, key_base64)
        return key in self._literal.get(name, ()) or any(
            _covers(names, name) for names in self._obscure.get(key, ())
        )

    def mentions(self, name: str) -> bool:
        return (
            name in self._literal
            or self.has_marker(name)
            or any(_covers(names, name) for lines in self._obscure.values() for names in lines)
        )

    def _add(self, fields: list[str]) -> None:
        if len(fields) < 3 or fields[0].startswith("#"):
            return
        names, key = fields[0], (fields[1], fields[2])
        if names.startswith("@"):
            self._marked.add(fields[1])
        elif is_literal(names) and not names.startswith(_HASHED):
            for name in names.lower().split(","):
                self._literal[name].add(key)
        else:
            self._obscure[key].append(names)


@cache
def _read(files: tuple[Path, ...], _: int) -> KnownHosts:
    return KnownHosts(files)


def replace_entries(files: Sequence[Path], names: set[str], new_line: str) -> None:
    """Forget the keys filed under these names, and add the line to the first file. Other hosts' stay."""
    for path in files:
        old = _lines(path)
        new = [kept for line in old if (kept := _without(line, names)) is not None]
        if path == files[0]:
            new.append(new_line)
        if new != old:
            _rewrite(path.resolve(), new)


def _without(line: str, names: set[str]) -> str | None:
    field = next(iter(line.split()), "#")
    if field.startswith(("#", "@")):
        return line
    if field.startswith(_HASHED):
        return None if any(_covers(field, name) for name in names) else line
    others = [pattern for pattern in field.split(",") if pattern.lower() not in names]
    return line.replace(field, ",".join(others), 1) if others else None


def _covers(names: str, name: str) -> bool:
    if not names.startswith(_HASHED):
        return matches_list(name, names.split(","))
    try:
        salt, digest = map(base64.b64decode, names.removeprefix(_HASHED).split("|"))
    except ValueError:
        return False
    return hmac.digest(salt, name.encode(), "sha1") == digest


def _lines(path: Path) -> list[str]:
    try:
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except (FileNotFoundError, NotADirectoryError):
        return []


def _rewrite(path: Path, lines: list[str]) -> None:
    if path.exists() and not path.is_file():
        raise OSError(0, "not a regular file", str(path))
    path.parent.mkdir(mode=0o700, exist_ok=True)
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
    write_whole(path, os.fsencode("".join(f"{line}\n" for line in lines)), mode)
