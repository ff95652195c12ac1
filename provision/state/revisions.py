"""Stops an old copy of the inventory from undoing what the team has applied since.

The state remembers the newest inventory that it was used with. Another one has to show that it is later: by
its git history if it has one, and otherwise by its time and by never having been replaced before.
"""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from provision.model.errors import ProvisionError
from provision.state.backend import operator
from provision.state.git import ask_git
from provision.state.schema import Revision
from provision.state.store import State

_NEWEST = "newest"


@contextmanager
def newest_inventory(
    state: State, inventory: Path, files: Callable[[], Mapping[str, bytes]], supersedes: str | None
) -> Iterator[None]:
    """`files` gives the inventory and what it refers to, by their paths from its folder."""
    history, contents = _History(state, inventory), files()
    revision = history.revision(contents)
    if not (history.newest and supersedes == history.newest.digest):
        history.check(revision)
    history.record(revision)
    try:
        yield
    finally:
        if (edited := files()) != contents:  # As by a `node` command.
            history.record(history.revision(edited))


class _History:
    def __init__(self, state: State, inventory: Path) -> None:
        self._state, self._inventory = state, inventory
        self._revisions = state.table("revision", Revision)  # By digest, and the newest once more.
        self._superseded = state.table("superseded-commit", str)  # Each by a later one.
        self._edited = state.table("edited-commit", str)  # Only releases before 0.4.0 wrote it.
        self._commits: list[str] = []  # Those that changed the files, the latest first.
        self._parents: list[str] = []
        self.newest = self._revisions.get(_NEWEST)

    def revision(self, contents: Mapping[str, bytes]) -> Revision:
        folder, names = self._inventory.parent, sorted(contents)
        # git may have changed the line ends, and the inventory may have another name in another copy.
        texts = sorted(content.replace(b"\r\n", b"\n") for content in contents.values())
        digest = sha256(repr(texts).encode()).hexdigest()[:12]
        place = f"{socket.gethostname()}:{self._inventory.resolve()}"
        self._commits = self._git("log", "--format=%H", "--", *names).split()
        if not self._commits:
            return Revision(digest, place, operator(), max((folder / name).stat().st_mtime for name in names))
        commit, time = self._git("log", "-1", "--format=%H %ct").split()
        # Unlike `git log`, the object names its parents even in a shallow clone.
        header = self._git("cat-file", "commit", commit).partition("\n\n")[0].splitlines()
        self._parents = [line.split()[1] for line in header if line.startswith("parent ")]
        blobs = tuple(line.split()[2] for line in self._git("ls-tree", commit, "--", *names).splitlines())
        is_edited = bool(self._git("status", "--porcelain", "--", *names))
        return Revision(digest, place, operator(), float(time), commit, blobs, is_edited)

    def check(self, ours: Revision) -> None:
        newest, last = self.newest, next(iter(self._commits), "")
        if newest is None:
            if last in self._superseded or (last in self._edited and not ours.edited):
                raise self._stale("a later one", "Run `git pull`.")
        elif ours.digest != newest.digest and not self._is_later(ours, newest):
            if newest.edited:
                what, remedy = f"uncommitted changes to it by {newest.who}", "Pull them once they are pushed."
            elif newest.commit:
                what, remedy = f"the later commit {newest.commit[:12]}", "Run `git pull`."
            else:
                what, remedy = f"a later one by {newest.who}", f"Copy it from {newest.place}."
            remedy += (
                f" If yours is meant to replace it, add the line `supersedes: {newest.digest}` to yours."
            )
            raise self._stale(what, remedy)

    def _is_later(self, ours: Revision, newest: Revision) -> bool:
        is_same_file, was_replaced = ours.place == newest.place, ours.digest in self._revisions
        if not (ours.commit and newest.commit):
            return is_same_file or (not was_replaced and ours.time >= newest.time)
        if ours.blobs == newest.blobs:
            return is_same_file or not newest.edited
        if newest.commit in self._parents or self._git("merge-base", newest.commit, "HEAD") == newest.commit:
            return True
        is_known_earlier = ours.commit in self._superseded or self._commits[0] in self._superseded
        if is_known_earlier or ours.time < newest.time:
            return False
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            return ours.time > newest.time or not was_replaced
        # A squash, a rebase or an amended commit has the same files under another commit.
        found = (self._git("log", "-1", "--format=%H", f"--find-object={blob}") for blob in newest.blobs)
        return is_same_file or all(found)

    def record(self, revision: Revision) -> None:
        newest = self.newest
        if newest and revision.digest == newest.digest:
            # An equal inventory in a checkout that is behind must not make the record earlier.
            is_behind = revision.commit in ("", newest.commit) or revision.commit in self._superseded
            if is_behind or (newest.commit and revision.time < newest.time):
                return
        with self._state.transaction():
            self._revisions.update({_NEWEST: revision, revision.digest: revision})
            earlier = {*self._commits[1:], *self._parents}.difference(self._superseded)
            self._superseded.update(dict.fromkeys(earlier, revision.commit))
        self.newest = revision

    def _git(self, *arguments: str) -> str:
        return ask_git(self._inventory.parent, *arguments).strip()

    def _stale(self, newer: str, remedy: str) -> ProvisionError:
        return ProvisionError(
            f"{self._inventory} is a stale copy: this state has been used with {newer}. Nothing was changed. "
            f"{remedy}"
        )
