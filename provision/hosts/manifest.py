"""A build's list of files, with the owners and modes that they need on the hosts."""

import os
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import Literal

import msgspec

from provision.hosts.bundle import MANIFEST, STAGED, write_private
from provision.model.errors import ProvisionError, UsageError
from provision.model.value import Value, replace
from provision.state.git import IGNORE_FILE, check_untracked

_FORMAT = "provision-build-1"


class Entry(Value, frozen=True):
    path: str
    type: Literal["file", "directory"]
    owner: str
    group: str
    mode: str  # Four octal digits, as Ansible and Puppet take it.
    source: str | None = None  # Relative to the manifest. Filled in only for writing.
    sha256: str | None = None


class _Document(Value, frozen=True):
    format: str
    hosts: dict[str, msgspec.Raw]


class Manifest:
    """Read and written one host at a time, as ten thousand hosts make 60 MB of JSON."""

    def __init__(self, out: Path) -> None:
        self.path = out / MANIFEST
        self.hosts: dict[str, dict[str, Entry]] = {}
        self._last_seen: dict[str, Entry] = {}
        check_untracked(out)
        try:
            if out.exists():
                self._read(out)
        except (FileNotFoundError, msgspec.DecodeError):
            raise _not_a_build(out) from None
        except OSError as error:
            raise UsageError(f"Cannot build into {out}: {error.strerror}.") from None

    def note(self, host: str, path: str, owner: str, group: str, mode: str, digest: str | None) -> None:
        """Like hosts share an entry, or at least its words."""
        entry = self._last_seen.get(path)
        if not entry or (entry.owner, entry.group, entry.mode, entry.sha256) != (owner, group, mode, digest):
            access = intern(owner), intern(group), intern(mode)
            entry = Entry(intern(path), "file" if digest else "directory", *access, None, digest)
            self._last_seen[path] = entry
        self.hosts.setdefault(host, {})[entry.path] = entry

    def save(self) -> None:
        try:
            write_private(str(self.path), self._text())
        except OSError as error:
            raise ProvisionError(f"Could not write {self.path}: {error.strerror}.") from None

    def _read(self, out: Path) -> None:
        if out.stat().st_uid != os.geteuid():
            raise UsageError(f"{out} belongs to another user, and a build holds keys. Choose another folder.")
        if all(each.name in (STAGED, IGNORE_FILE) for each in out.iterdir()):
            return
        document = msgspec.json.decode(self.path.read_bytes(), type=_Document)
        if document.format != _FORMAT:
            raise _not_a_build(out)
        decoder = msgspec.json.Decoder(list[Entry])
        for host, text in document.hosts.items():
            self.hosts[host] = {}
            for each in decoder.decode(text):
                self.note(host, each.path, each.owner, each.group, each.mode, each.sha256)

    def _text(self) -> Iterator[bytes]:
        yield f'{{\n "format": "{_FORMAT}",\n "hosts": {{'.encode()
        for at, (host, entries) in enumerate(sorted(self.hosts.items())):
            listed = [
                replace(entry, source=host + path) if entry.sha256 else entry
                for path, entry in sorted(entries.items())
            ]
            member = msgspec.json.format(msgspec.json.encode({host: listed}), indent=1)[1:-2]
            yield (b"," if at else b"") + member.replace(b"\n", b"\n ")
        yield b"\n }\n}"


def _not_a_build(out: Path) -> UsageError:
    return UsageError(f"{out} is not empty, and is not an earlier build. Choose a new or empty folder.")
