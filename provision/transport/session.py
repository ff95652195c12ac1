"""One long-lived `sh` that reads scripts from its standard input and frames what they print."""

import secrets
import threading
import time
from contextlib import ExitStack
from typing import Protocol

from provision.model.errors import OR_MARK_OFFLINE, THE_HOST, HostError
from provision.model.value import Value
from provision.transport.shell import printable

MAX_OUTPUT = 64 << 20
_USUAL_OUTPUT = 2 << 20
_LARGE_OUTPUT_TURN = threading.Lock()  # Only one session at a time may hold more than the usual.
_LONGEST_IN_TIMEOUTS = 30  # So that a host cannot hold a run for ever by dripping bytes.
_TRUSTED_IDLE_SECONDS = 10  # After longer, a firewall may have forgotten the connection.

# The shell runs nothing until it has read the whole command, so a script that is cut off never starts.
_REQUEST = b"""{ printf %%s %(mark)s; { errors=$(exec 2>&1 >&3 3>&- </dev/null; eval '%(script)s'); } 3>&1
printf '%%s%%s %%s%%s' %(mark)s "$?" "$errors" %(mark)s; }
"""


class Result(Value, frozen=True):
    status: int
    stdout: bytes
    stderr: bytes

    def __repr__(self) -> str:
        return f"<result {self.status}>"  # Output may hold keys.


class Link(Protocol):
    """A shell's input, and its output and errors merged. Raises TimeoutError, or another OSError."""

    descriptors: int

    def send(self, data: bytes, timeout: float | None) -> None: ...

    def receive(self, timeout: float | None) -> bytes:
        """Empty at the end."""

    def is_open(self) -> bool: ...

    def close(self) -> None: ...


class ShellEnded(HostError):
    def __init__(self, last_words: str) -> None:
        super().__init__(
            f"the connection ended early{': ' + last_words if last_words else ''}. "
            f"Check that `ssh {THE_HOST} sh` gives a shell, then run the command again."
        )
        self.last_words = last_words

    def __reduce__(self) -> tuple[object, ...]:
        return ShellEnded, (self.last_words,)


def new_mark() -> bytes:
    return secrets.token_hex(12).encode()


class Session:
    def __init__(self, link: Link, silence: float | None) -> None:
        self.link = link
        self._silence = silence
        self._received = bytearray()
        self._last_used = time.monotonic()
        self._allow(None)

    def run(self, script: bytes, timeout: float | None = None) -> Result:
        if b"\0" in script:
            raise ValueError("a shell script cannot hold NUL bytes")
        mark = new_mark()
        self.send(_REQUEST % {b"mark": mark, b"script": script.replace(b"'", b"'\\''")}, timeout)
        self.read_until(mark, secret=False)  # Whatever a login script printed.
        stdout, _ = self.read_until(mark, secret=True)
        status, _, stderr = self.read_until(mark, secret=True)[0].partition(b" ")
        if not status.isdigit() or len(status) > 3:
            raise HostError("its shell gave an unexpected answer. Check that its `sh` is a POSIX shell.")
        self._last_used = time.monotonic()
        return Result(int(status), stdout, stderr)

    def still_answers(self) -> bool:
        if not self.link.is_open():
            return False
        if time.monotonic() - self._last_used < _TRUSTED_IDLE_SECONDS:
            return True
        try:
            return self.run(b":").status == 0
        except HostError:
            return False

    def send(self, data: bytes, timeout: float | None = None) -> None:
        """Begin an exchange, which has `timeout` seconds in all, or else may not fall silent."""
        self._allow(timeout)
        try:
            self.link.send(data, self._patience())
        except TimeoutError:
            raise self._too_slow() from None
        except OSError:
            return  # The read that follows finds the end, and the shell's last words with it.

    def read_until(self, *marks: bytes, secret: bool) -> tuple[bytes, bytes]:
        """What came before one of the marks, and that mark. Secret output is never quoted in an error."""
        with ExitStack() as turn:
            try:
                return self._read_until(marks, secret, turn)
            except HostError:
                self._received.clear()
                raise

    def _read_until(self, marks: tuple[bytes, ...], secret: bool, turn: ExitStack) -> tuple[bytes, bytes]:
        searched, has_turn = 0, False
        while True:
            for mark in marks:
                if (position := self._received.find(mark, searched)) >= 0:
                    before = bytes(memoryview(self._received)[:position])
                    del self._received[: position + len(mark)]
                    return before, mark
            searched = max(0, len(self._received) - max(map(len, marks)))
            if len(self._received) > _USUAL_OUTPUT and not has_turn:
                asked_at = time.monotonic()
                has_turn = turn.enter_context(_LARGE_OUTPUT_TURN)
                self._started += time.monotonic() - asked_at  # The wait was not the host's fault.
            if not self._receive():
                raise ShellEnded("" if secret else printable(bytes(self._received)))

    def _receive(self) -> bool:
        try:
            data = self.link.receive(self._patience())
        except TimeoutError:
            raise self._too_slow() from None
        except OSError:
            return False
        self._received += data
        self._room -= len(data)
        if self._room < 0:
            raise HostError(f"it printed more than the limit of {MAX_OUTPUT >> 20} MiB, and was cut off.")
        return bool(data)

    def _allow(self, timeout: float | None) -> None:
        self._room = MAX_OUTPUT
        self._started = time.monotonic()
        self._pause = timeout or self._silence
        self._total = timeout or (self._silence and self._silence * _LONGEST_IN_TIMEOUTS)

    def _patience(self) -> float | None:
        if self._pause is None or self._total is None:
            return None
        left = self._started + self._total - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return min(self._pause, left)

    def _too_slow(self) -> HostError:
        if self._total and time.monotonic() - self._started >= self._total:
            return HostError(f"timed out: the command did not finish in {self._total:g} s.")
        return silent_for(self._pause or 0)


def silent_for(seconds: float) -> HostError:
    return HostError(
        f"timed out: no answer for {seconds:g} s. Check that `ssh {THE_HOST} true` works{OR_MARK_OFFLINE}."
    )
