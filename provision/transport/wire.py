"""paramiko's two ends: the stream under its transport, and the channel above it."""

import contextlib
import math
import socket
import time
from typing import cast

import paramiko
from paramiko.kex_curve25519 import KexCurve25519
from paramiko.packet import Packetizer

from provision.transport.session import MAX_OUTPUT

_LOGIN_IN_TIMEOUTS = 4
_MOST_BEFORE_FIRST_SCRIPT = 1 << 22

_ERRORS_UNREAD_SECONDS = 1
_LAST_WORDS = 4096


class Wire:
    """A socket or tunnel that keeps its own time, so paramiko need not poll, and that a host cannot flood."""

    def __init__(self, stream: socket.socket | paramiko.Channel, timeout: float) -> None:
        self._stream = stream
        self._buffer = bytearray()
        self._closed = False  # paramiko looks at this.
        self.room: float = _MOST_BEFORE_FIRST_SCRIPT
        self.timed_out = False
        self.login_deadline: float | None = time.monotonic() + _LOGIN_IN_TIMEOUTS * timeout
        stream.settimeout(timeout)

    def settimeout(self, _: float) -> None:
        """paramiko would wake ten times a second, in every connection's thread."""

    def recv(self, count: int) -> bytes:
        if not self._buffer and self.room > 0:
            self._fill()
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        return data

    def _fill(self) -> None:
        try:
            if self.login_deadline and time.monotonic() > self.login_deadline:
                raise TimeoutError
            self._buffer += self._stream.recv(1 << 16)
            self.room -= len(self._buffer)
        except TimeoutError:
            if not self.login_deadline:
                raise  # Merely idle: paramiko reads again.
            self.timed_out = True

    def send(self, data: bytes) -> int:
        try:
            return self._stream.send(data)
        except TimeoutError:
            self.timed_out = True
            raise BrokenPipeError from None

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            if isinstance(self._stream, socket.socket):
                self._stream.shutdown(socket.SHUT_RDWR)  # Wakes the transport's thread, which then ends.
        with contextlib.suppress(OSError, EOFError, paramiko.SSHException):
            self._stream.close()


class _UntimedPacketizer(Packetizer):
    def start_handshake(self, timeout: float) -> None:
        """The wire times the login, which saves a timer thread for each."""


class LeanTransport(paramiko.Transport):
    def __init__(self, wire: Wire) -> None:
        super().__init__(cast(socket.socket, wire), packetizer_class=_UntimedPacketizer)
        # paramiko knows this exchange only by its older name.
        known: dict[str, object] = getattr(paramiko.Transport, "_kex_info")  # noqa: B009
        self._kex_info = {**known, "curve25519-sha256": KexCurve25519}
        self._preferred_kex = tuple(self._kex_info)

    def _parse_debug(self, message: object) -> None:
        """sshd sends these at each login, and paramiko is slow to format them for a log that nobody reads."""


class ChannelLink:
    """SSH does not order errors against output, so a login script's could land inside any answer.

    They are kept apart, and only their end is handed on, as the last words of a shell that has ended.
    """

    def __init__(self, channel: paramiko.Channel, wire: Wire, descriptors: int) -> None:
        self._channel = channel
        self._wire = wire
        self._errors = b""
        self.descriptors = descriptors

    def send(self, data: bytes, timeout: float | None) -> None:
        self._wire.room = 2 * MAX_OUTPUT
        self._channel.settimeout(timeout)
        sent = 0
        try:
            while sent < len(data):
                count = self._channel.send(data[sent : sent + (1 << 15)])
                if not count:
                    raise BrokenPipeError
                sent += count
        except (paramiko.SSHException, EOFError):
            raise (TimeoutError if self._wire.timed_out else BrokenPipeError) from None

    def receive(self, timeout: float | None) -> bytes:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with contextlib.suppress(paramiko.SSHException, EOFError):
            while (data := self._output(deadline)) is None:
                pass
            if data:
                return data
            self._take_errors()
        last_words, self._errors = self._errors, b""
        return last_words

    def _output(self, deadline: float) -> bytes | None:
        """None if there is none yet."""
        self._take_errors()
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._channel.settimeout(min(left, _ERRORS_UNREAD_SECONDS))
        try:
            return self._channel.recv(1 << 20)
        except TimeoutError:
            return None

    def _take_errors(self) -> None:
        """Left unread, they would fill the channel's window and hold the output up."""
        if self._channel.recv_stderr_ready():
            self._errors = (self._errors + self._channel.recv_stderr(MAX_OUTPUT))[-_LAST_WORDS:]

    def is_open(self) -> bool:
        return not (self._channel.closed or self._channel.eof_received)

    def close(self) -> None:
        self._wire.close()
