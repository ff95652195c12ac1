"""Where the operator's own secrets come from: a variable, a command that prints one, or the terminal."""

import getpass
import os
import subprocess
import threading

from provision.model.errors import UsageError
from provision.model.tty import interactive

COMMAND_SECONDS = 120

_known: dict[tuple[str, str], str] = {}  # By variable and command. Nobody should be asked twice.
_one_at_a_time = threading.Lock()


def given(variable: str) -> str | None:
    """From `variable`, or else from the command in `variable`_COMMAND, or as it was typed earlier."""
    if secret := os.environ.get(variable):
        return secret
    source = variable, os.environ.get(f"{variable}_COMMAND", "")
    with _one_at_a_time:
        if source[1] and source not in _known:
            _known[source] = _printed_by(f"{variable}_COMMAND", source[1])
        return _known.get(source)


def asked(variable: str, prompt: str) -> str | None:
    """As `given`, or else from the terminal if there is one."""
    if (secret := given(variable)) or not interactive():
        return secret
    with _one_at_a_time:
        if (variable, "") not in _known:
            _known[variable, ""] = getpass.getpass(f"{prompt}: ")
        return _known[variable, ""] or None


def _printed_by(name: str, command: str) -> str:
    """Its first line, as `pass` keeps notes below it. It may ask on the terminal, but not read our input."""
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"{name} did not finish in {COMMAND_SECONDS} s. Nothing was changed.") from None
    secret = os.fsdecode(done.stdout.partition(b"\n")[0].removesuffix(b"\r"))
    if done.returncode or not secret:
        fault = f"ended with status {done.returncode}" if done.returncode else "printed no secret"
        raise UsageError(f"{name} {fault}. Nothing was changed.")
    return secret
