"""Runs one of the inventory's shell commands on this machine."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from provision.transport.session import Result


def run_command(
    command: str, folder: str, given: bytes, timeout: float, variables: Mapping[str, str] | None = None
) -> Result:
    """It gets no secret of ours. Raises TimeoutExpired, having ended all that it started, or OSError."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PROVISION_")}
    with subprocess.Popen(
        ["/bin/sh", "-c", command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=folder,
        env={**environment, **(variables or {})},
        start_new_session=True,
    ) as process:
        try:
            with _ended_with_us(process.pid):
                output, errors = process.communicate(given, timeout)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return Result(process.returncode, output, errors)


@contextmanager
def _ended_with_us(group: int) -> Iterator[None]:
    """A command that outlived a killed run could store its keytab over the next run's newer one."""
    watch = ["/bin/sh", "-c", f"read -r _ || kill -9 -{group}"]
    with subprocess.Popen(watch, stdin=subprocess.PIPE, env={}, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()
