"""diff: compares the inventory with another, or with itself at a git revision."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from provision.commands.project import Project
from provision.model.errors import UsageError
from provision.report.differences import Differences, between
from provision.state.git import ask_git


def diff(old: str, inventory: Path) -> Differences:
    new = Project(inventory)
    with _as_file(old, inventory.absolute()) as path:
        before = Project(path)
        return between((before.inventory, before.desired), (new.inventory, new.desired))


@contextmanager
def _as_file(old: str, inventory: Path) -> Iterator[Path]:
    """A revision is taken out whole, since its inventory may name playbooks anywhere in it."""
    if Path(old).is_file():
        yield Path(old)
        return
    folder = inventory.parent
    tree = ask_git(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{old}^{{tree}}").strip()
    if not tree:
        raise UsageError(f"{old} is neither a file nor a revision in the git checkout of {inventory}.")
    top, below = ask_git(folder, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    with TemporaryDirectory() as scratch:
        archive = subprocess.run(["git", "-C", top, "archive", tree], capture_output=True, check=False)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive.stdout, capture_output=True, check=False)
        if not (path := Path(scratch, below, inventory.name)).exists():
            raise UsageError(f"The revision {old} has no {below}{inventory.name}.")
        try:
            yield path
        except UsageError as error:
            raise UsageError(str(error).replace(f"{scratch}/", f"{old}:")) from None
