"""Stops an old copy of the inventory from undoing what the team has applied since.

The state remembers the newest inventory that it was used with. Another one has to show that it is later: by
its git history if it has one, and otherwise by its time and by never having been replaced before.
"""

import os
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
    if supersedes != history.code:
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
        self._folder = inventory.resolve().parent  # Of a link, git knows only where it leads.
        self._names: list[str] = []  # The files in that checkout.
        self._revisions = state.table("revision", Revision)  # By digest, and the newest once more.
        # Each by a later commit, or by "" if the inventory may be the same in both.
        self._superseded = state.table("superseded-commit", str)
        self._edited = state.table("edited-commit", str)  # Only releases before 0.4.0 wrote it.
        self._commits: list[str] = []  # Those that changed the files, the latest first.
        self._parents: list[str] = []
        self.newest = self._revisions.get(_NEWEST)

    @property
    def code(self) -> str:
        """For `supersedes`. Using it adds a revision, so it holds only once."""
        return _digest([self.newest and self.newest.digest, len(self._revisions)])

    def revision(self, contents: Mapping[str, bytes]) -> Revision:
        inventory = self._inventory.resolve()
        paths = [(self._inventory.parent / name).resolve() for name in contents]
        # git may have changed the line ends, and the inventory may have another name in another copy.
        digest = _digest(sorted(content.replace(b"\r\n", b"\n") for content in contents.values()))
        place = f"{socket.gethostname()}:{inventory}"
        if not self._git("ls-tree", "HEAD", "--", inventory.name):
            return Revision(digest, place, operator(), max(path.stat().st_mtime for path in paths))
        top = self._git("rev-parse", "--show-toplevel")
        self._names = [os.path.relpath(path, self._folder) for path in paths if path.is_relative_to(top)]
        self._commits = self._git("log", "--format=%H", "--", *self._names).split()
        commit, time = self._git("log", "-1", "--format=%H %ct").split()
        # Unlike `git log`, the object names its parents even in a shallow clone.
        header = self._git("cat-file", "commit", commit).partition("\n\n")[0].splitlines()
        self._parents = [line.split()[1] for line in header if line.startswith("parent ")]
        is_edited = bool(self._git("status", "--porcelain", "--", *self._names))
        return Revision(digest, place, operator(), float(time), commit, self._blobs(commit), is_edited)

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
                remedy = "Commit or discard your own changes. " * ours.edited + remedy
            else:
                what, remedy = f"a later one by {newest.who}", f"Copy it from {newest.place}."
            remedy += f" If yours is meant to replace it, add the line `supersedes: {self.code}` to yours."
            raise self._stale(what, remedy)

    def _is_later(self, ours: Revision, newest: Revision) -> bool:
        is_same_file, was_replaced = ours.place == newest.place, ours.digest in self._revisions
        differs_outside_git = ours.blobs == newest.blobs and not (ours.edited or newest.edited)
        if differs_outside_git or not (ours.commit and newest.commit):
            return is_same_file or (not was_replaced and ours.time >= newest.time)
        if ours.edited and was_replaced and not is_same_file:
            return False  # As after a `git reset`, which moves on and leaves the old file.
        if ours.blobs == newest.blobs:
            return is_same_file or not newest.edited
        if newest.commit in self._parents or self._git("merge-base", newest.commit, "HEAD") == newest.commit:
            return True
        is_known_earlier = ours.commit in self._superseded or self._commits[0] in self._superseded
        if is_known_earlier or ours.time < newest.time:
            return False
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            is_other_branch = self._parents and all(map(self._superseded.get, self._parents))
            return not is_other_branch and (ours.time > newest.time or not was_replaced)
        return (is_same_file and self._was_rewritten(newest.commit)) or self._has_had_since(newest)

    def _was_rewritten(self, commit: str) -> bool:
        """After an amend or a rebase, the checkout still has the commit, but on no branch."""
        return bool(self._git("cat-file", "-t", commit)) and not self._git("branch", "--contains", commit)

    def _has_had_since(self, newest: Revision) -> bool:
        """A squash has the same files under another commit. Having had them earlier shows nothing."""
        since = self._git("log", "--format=%H", f"--since=@{newest.time:.0f}", "--", *self._names).split()
        changes = (commit for commit in since if commit not in self._superseded)
        return any(newest.blobs in (self._blobs(commit), self._blobs(f"{commit}^")) for commit in changes)

    def _blobs(self, commit: str) -> tuple[str, ...]:
        return tuple(
            line.split()[2] for line in self._git("ls-tree", commit, "--", *self._names).splitlines()
        )

    def record(self, revision: Revision) -> None:
        newest = self.newest
        is_equal = newest is not None and revision.digest == newest.digest
        if newest and is_equal:
            # An equal inventory in a checkout that is behind must not make the record earlier.
            is_behind = revision.commit in ("", newest.commit) or revision.commit in self._superseded
            if is_behind or (newest.commit and revision.time < newest.time):
                return
        with self._state.transaction():
            self._revisions.update({_NEWEST: revision, revision.digest: revision})
            earlier = dict.fromkeys(self._parents, "" if is_equal or revision.edited else revision.commit)
            earlier |= dict.fromkeys(self._commits[1:], revision.commit)
            self._superseded.update({old: by for old, by in earlier.items() if not self._superseded.get(old)})
        self.newest = revision

    def _git(self, *arguments: str) -> str:
        return ask_git(self._folder, *arguments).strip()

    def _stale(self, newer: str, remedy: str) -> ProvisionError:
        return ProvisionError(
            f"{self._inventory} is a stale copy: this state has been used with {newer}. Nothing was changed. "
            f"{remedy}"
        )


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:12]
