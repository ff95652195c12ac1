"""One host's folder in a build. All that is written here is private to the user."""

# pathlib would double the time that a large build spends here.
# ruff: noqa: PTH102, PTH105, PTH108, PTH110, PTH112, PTH120, PTH123

import os
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Literal

from provision.hosts.installing import content_of
from provision.model.errors import HostError
from provision.model.observed import Edit
from provision.model.value import Secret, Value

MANIFEST = "manifest.json"
STAGED = ".provision-staging"

Found = Secret | Literal["absent", "folder", "as known"]


class Outcome(Value, frozen=True):
    digests: list[str | None]  # Of each path afterwards, for as many edits as were made.
    error: HostError | None = None


class Bundle(Value, frozen=True):
    out: str
    host: str

    def place(self, path: str) -> str:
        host = self.host
        if "/" in host or host in ("", ".", "..", MANIFEST) or path[:1] != "/" or "/../" in f"{path}/":
            raise HostError(f"{host!r} and {path!r} do not name a place inside {self.out}.")
        return f"{self.out}/{host}{path}"

    def look(self, known: Mapping[str, str | None]) -> list[Found] | HostError:
        """What is at each path. A file that has the known digest is not returned."""
        try:
            if not os.path.exists(self.place("/")):
                return ["absent"] * len(known)
            return [self._look(path, digest) for path, digest in known.items()]
        except HostError as error:
            return error

    def change(self, edits: Sequence[Edit]) -> Outcome:
        digests: list[str | None] = []
        try:
            is_new = not os.path.exists(self.place("/"))
            for edit in edits:
                found = "absent" if is_new else self._look(edit.path, edit.expected)
                expected = {None: "absent", "": "folder"}.get(edit.expected, "as known")
                if edit.action != "folder" and found != expected:
                    raise HostError(f"{edit.path} changed after it was looked at. Run the command again.")
            for edit in edits:
                digests.append(self._make(edit))
        except HostError as error:
            return Outcome(digests, error)
        except OSError as error:
            return Outcome(digests, HostError(f"could not write in {self.out}: {error.strerror}."))
        return Outcome(digests)

    def _look(self, path: str, known: str | None) -> Found:
        place = self.place(path)
        try:
            with open(place, "rb", buffering=0) as file:
                content = file.read()
        except FileNotFoundError:
            return "absent"
        except IsADirectoryError:
            return "folder"
        except OSError as error:
            raise HostError(f"could not read {place}: {error.strerror}.") from None
        return "as known" if sha256(content).hexdigest() == known else Secret(content)

    def _make(self, edit: Edit) -> str | None:
        place = self.place(edit.path)
        if edit.action == "write":
            content = content_of(edit)
            write_private(place, [content])
            return sha256(content).hexdigest()
        if edit.action == "folder":
            _make_folder(place)
        elif edit.action == "delete" and edit.expected is not None:
            (os.unlink if edit.expected else os.rmdir)(place)
        return edit.expected


def write_private(place: str, pieces: Iterable[bytes]) -> None:
    """Unlike `write_whole`, no flush or lock: a build writes files by the ten thousand, and rereads them."""
    folder = os.path.dirname(place) or "."
    staged = f"{folder}/{STAGED}"
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
    try:
        descriptor = os.open(staged, flags, 0o600)
    except FileNotFoundError:
        _make_folder(folder)
        descriptor = os.open(staged, flags, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(pieces)
        os.replace(staged, place)
    except OSError:
        os.unlink(staged)
        raise


def _make_folder(place: str) -> None:
    """Unlike os.makedirs, this makes the parents private too."""
    if not os.path.isdir(place):
        _make_folder(os.path.dirname(place) or ".")
        os.mkdir(place, 0o700)
