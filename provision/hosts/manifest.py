"""A build's list of files, with the owners and modes that they need on the hosts."""

import os
from collections.abc import Iterator
from pathlib import Path
from sys import intern
from typing import Literal

import msgspec

from provision.hosts.bundle import MANIFEST, STAGED, write_private
from provision.model.errors import ProvisionError, UsageError
from provision.model.files import File, SettingsFile
from provision.model.value import Value, replace
from provision.state.git import IGNORE_FILE, check_untracked

_FORMAT = "provision-build-1"
_MOST_VERSIONS = 4


class Entry(Value, frozen=True):
    path: str
    type: Literal["file", "settings", "directory"]
    owner: str
    group: str
    mode: str  # Four octal digits, as Ansible and Puppet take it.
    source: str | None = None  # Relative to the manifest. Filled in only for writing.
    sha256: str | None = None
    # For a file that may hold the site's own settings: the versions from which nothing would be lost.
    replaces: tuple[str, ...] | None = None
    keep_access: bool = False  # Owner, group and mode are only for a host that lacks the file.

    def described_by(self, file: File | None) -> "Entry":
        """Settings for daemons have a type of their own, so that a tool which only copies leaves them out."""
        if not isinstance(file, SettingsFile):
            return self
        return replace(
            self,
            type="settings" if file.part == "settings" else "file",
            replaces=self.replaces or (),
            keep_access=file.keep_access or bool(file.mode & 0o004),
        )

    def after(self, earlier: "Entry | None", found: str | None) -> "Entry":
        """`found` is what the bundle held: our earlier version, or one that was collected from the host."""
        if self.replaces is None or found is None:
            return self
        older = (earlier.replaces or ()) if earlier and earlier.sha256 == found else ()
        versions = (digest for digest in dict.fromkeys((found, *older)) if digest != self.sha256)
        return replace(self, replaces=tuple(versions)[:_MOST_VERSIONS])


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

    def note(self, host: str, entry: Entry) -> None:
        """Like hosts share an entry, or at least its words."""
        if self._last_seen.get(entry.path) != entry:
            words = {name: intern(getattr(entry, name)) for name in ("path", "owner", "group", "mode")}
            self._last_seen[entry.path] = replace(entry, **words)
        entry = self._last_seen[entry.path]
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
                self.note(host, replace(each, source=None))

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
