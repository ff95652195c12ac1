"""`--debug`: prints the debug log, with each program that is started and each address that is dialled."""

import logging
import os
import platform
import shlex
import sys
from pathlib import Path
from typing import Any

from provision import __version__
from provision.cli.output import complain
from provision.model.debug import log

# We give these no secret as an argument. A user's own command, run through `sh -c`, may hold one.
_ARGUMENTS_SHOWN = {"git", "kdb5_util", "kinit", "klist", "krb5kdc", "kvno", "ssh"}


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(self.format(record).replace("\n", "?"))


def turn_on() -> None:
    """Only our own log: those of paramiko and ldap3 can show what is sent."""
    handler = _ToStandardError()
    handler.setFormatter(logging.Formatter("debug %(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.propagate = False
    log.debug("provision %s, Python %s on %s", __version__, platform.python_version(), sys.platform)
    sys.addaudithook(_note)


def _note(event: str, details: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen":
        program, *arguments = map(os.fsdecode, details[1])
        is_shown = Path(program).name in _ARGUMENTS_SHOWN
        log.debug("run %s", shlex.join([program, *arguments]) if is_shown else program)
    elif event == "socket.connect" and isinstance(details[1], tuple):
        log.debug("connect to %s port %s", *details[1][:2])
