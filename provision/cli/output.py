"""Everything that reaches the terminal passes through here, since some of it comes from untrusted hosts."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

import msgspec

# Besides controls: what breaks a line, what turns text's direction round, and bytes that were not text.
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NOT_ASCII = re.compile("[^\x00-\x7e]+")
_WIDEST_COLUMN = 200  # Or one long cell would be repeated, in spaces, on every row.


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(text: str = "") -> None:
    _write(text, sys.stdout)


def complain(text: str) -> None:
    _write(text, sys.stderr)


def say_json(value: object) -> None:
    """In ASCII, so that a program gets every character and a terminal acts on none."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    say(_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell).replace("\n", "?") for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
