"""Asking the operator, where there is one."""

import getpass
import sys

from provision.cli.output import printable
from provision.model.errors import UsageError
from provision.model.passwords import SHORTEST, check_password


def confirm(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def read_password(prompt: str, *, twice: bool = False, shortest: int = SHORTEST) -> str:
    """One that is asked for twice is new, and is refused if it is weak."""
    password = read_unseen(prompt, twice=twice)
    if twice:
        check_password(password, prompt, shortest=shortest)
    return password


def read_unseen(prompt: str, *, twice: bool = False) -> str:
    """From the terminal, or else the first line of standard input."""
    if not sys.stdin.isatty():
        password = sys.stdin.readline().rstrip("\r\n")
    else:
        password = getpass.getpass(f"{prompt}: ")
        if twice and getpass.getpass("Again: ") != password:
            raise UsageError("The two entries differ. Nothing was changed.")
    if not password:
        raise UsageError(f"{prompt}: nothing was given. Type it on a terminal, or pipe it to standard input.")
    return password
