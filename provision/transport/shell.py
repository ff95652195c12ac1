"""Putting text and bytes into a shell script, and a host's words into a message."""

from base64 import b64encode
from shlex import quote

from provision.model.errors import HostError

__all__ = ["emit", "lines_in", "printable", "quote"]

MAX_LINES = 1_000_000  # More than the most that a host may print takes in base64.

_LONGEST_MESSAGE = 400
# Escapes take three times the room of base64, but need no process.
_LONGEST_ESCAPED = 4096
_ESCAPES = [chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in range(256)]


def emit(data: bytes) -> str:
    """A command that prints exactly `data`. printf is built into the shell, so no process list shows it."""
    if len(data) <= _LONGEST_ESCAPED:
        return f"printf '{data.decode('latin-1').translate(_ESCAPES)}'"
    return f"{{ printf %s '{b64encode(data).decode()}' | base64 -d; }}"


def lines_in(output: bytes) -> list[str]:
    if output.count(b"\n") > MAX_LINES:
        raise HostError(f"it printed more than the limit of {MAX_LINES:,} lines.")
    return [line.decode(errors="replace") for line in output.split(b"\n")]


def printable(words: bytes | str) -> str:
    """The end of what a host said, on one line, with nothing that a terminal would act on."""
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    line = " ".join(text[-4 * _LONGEST_MESSAGE :].split())[-_LONGEST_MESSAGE:]
    return "".join(character if character.isprintable() else "?" for character in line)
