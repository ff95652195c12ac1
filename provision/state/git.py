"""Asking git, and keeping what is secret out of a checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from provision.model.errors import UsageError

IGNORE_FILE = ".gitignore"
_STAGED = "/.provision-staged.*"  # What a killed `write_whole` leaves.


def ask_git(folder: Path, *arguments: str) -> str:
    """Nothing where there is no git, or no checkout."""
    if not shutil.which("git"):
        return ""
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    return os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout)


def commit_of(file: Path) -> str:
    """The last commit that changed the file, with `+edited` if it has changed since."""
    if not _checkout_of(file.absolute()):
        return ""
    commit = ask_git(file.parent, "log", "-1", "--format=%H", "--", file.name).strip()
    is_edited = commit and ask_git(file.parent, "status", "--porcelain", "--", file.name)
    return f"{commit}+edited" if is_edited else commit


def check_untracked(path: Path) -> None:
    """Refuses a file or folder that git has been given before: no ignore rule holds for that."""
    path = path.resolve()
    if checkout := _checkout_of(path):
        tracked = ask_git(checkout, "ls-files", "-z", "--", str(path)).split("\0")
        if name := next((each for each in tracked if each and Path(each).name != IGNORE_FILE), None):
            raise UsageError(
                f"git tracks {checkout / name}, so it would stage what is secret in {path}. Nothing was "
                "changed. Choose another place, or take that out with `git rm -r --cached`. If keys were "
                "ever committed, rotate them."
            )


def ignore_folder(folder: Path) -> None:
    """For a folder that is all ours. The rule goes with it, into any checkout."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _add_rules(folder, ["*"], 0o600)


def ignore_file(path: Path) -> None:
    """Call it before writing a secret there. Outside a checkout it does nothing."""
    path = path.resolve()
    if _checkout_of(path):
        check_untracked(path)
        literal = re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.name)
        _add_rules(path.parent, [_STAGED, "/" + re.sub(r"[\r\n]", "?", literal)], 0o666)


def _checkout_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.lexists(folder / ".git")), None)


def _add_rules(folder: Path, rules: list[str], mode: int) -> None:
    """The last rule of the nearest file wins, so only a `!` after ours could undo it."""
    file = folder / IGNORE_FILE
    if file.is_symlink():
        raise UsageError(f"{file} is a link, which git does not read. Choose another folder for a secret.")
    text = os.fsdecode(file.read_bytes()) if file.exists() else ""
    in_force = re.split(r"(?m)^!(?!/?\.gitignore$)", text)[-1].splitlines()
    if missing := [rule for rule in rules if rule not in in_force]:
        file.touch(mode)
        with file.open("ab") as ignored:
            ignored.write(os.fsencode("\n" * (text[-1:] not in "\n") + "\n".join(missing) + "\n"))
