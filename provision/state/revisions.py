"""Stops a team member with an old checkout from undoing what the others have applied."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from provision.model.errors import ProvisionError
from provision.state.backend import operator
from provision.state.git import ask_git
from provision.state.store import State


@contextmanager
def newest_inventory(state: State, inventory: Path) -> Iterator[None]:
    """Refuses an inventory that this state has seen a later commit of, or uncommitted changes to."""
    commits = _git(inventory, "log", "--format=%H").split()
    if not commits:
        yield
        return
    superseded, edited = state.table("superseded-commit", str), state.table("edited-commit", str)

    def note_edits() -> bool:
        has_edits = bool(_git(inventory, "status", "--porcelain"))
        if has_edits and commits[0] not in edited:
            edited[commits[0]] = operator()
        return has_edits

    if commits[0] in superseded:
        raise _stale(inventory, f"the later commit {superseded[commits[0]][:12]}", "Run `git pull`")
    if not note_edits() and commits[0] in edited:
        remedy = "Pull them once they are pushed or, if they were given up, commit any change to the file"
        raise _stale(inventory, f"changes to it by {edited[commits[0]]}", remedy)
    with state.transaction():
        superseded.update({commit: commits[0] for commit in commits[1:] if commit not in superseded})
    try:
        yield
    finally:
        note_edits()  # A `node` command makes some.


def _git(inventory: Path, *arguments: str) -> str:
    return ask_git(inventory.parent, *arguments, "--", inventory.name)


def _stale(inventory: Path, newer: str, remedy: str) -> ProvisionError:
    return ProvisionError(
        f"{inventory} is a stale copy: this state has been used with {newer}. Nothing was changed. {remedy}."
    )
