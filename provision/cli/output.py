"""Everything that reaches the terminal passes through here, since some of it comes from untrusted hosts."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import msgspec

from provision.model.errors import ProvisionError

# Besides controls: what breaks a line, what turns text's direction round, and bytes that were not text.
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_NOT_ASCII = re.compile("[^\x00-\x7e]+")
_WIDEST_COLUMN = 200  # Or one long cell would be repeated, in spaces, on every row.
_ITEMS_AT_ONCE = 500


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(text: str = "") -> None:
    _write(text, sys.stdout)


def complain(text: str) -> None:
    _write(text, sys.stderr)


def say_json(value: object) -> None:
    """In ASCII, so that a program gets every character and a terminal acts on none."""
    for piece in _json_pieces(value, "\n"):
        _write(_NOT_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], piece), sys.stdout, end="")
    say()


def _json_pieces(value: object, new_line: str) -> Iterator[str]:
    """A long list goes out bit by bit, as the plan for ten thousand hosts is over 100 MB of JSON."""

    def formatted(part: object) -> str:
        return msgspec.json.format(msgspec.json.encode(part), indent=2).decode()

    if isinstance(value, list) and value:
        for start in range(0, len(value), _ITEMS_AT_ONCE):
            items = formatted(value[start : start + _ITEMS_AT_ONCE])[1:-2]
            yield ("," if start else "[") + items.replace("\n", new_line)
        yield f"{new_line}]"
    elif isinstance(value, msgspec.Struct) and not value.__struct_config__.omit_defaults:
        for at, field in enumerate(msgspec.structs.fields(value)):
            yield f'{"," if at else "{"}{new_line}  "{field.encode_name}": '
            yield from _json_pieces(getattr(value, field.name), f"{new_line}  ")
        yield f"{new_line}}}"
    else:
        yield formatted(value).replace("\n", new_line)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell).replace("\n", "?") for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def _write(text: str, stream: TextIO, end: str = "\n") -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(printable(text).encode(encoding, "replace").decode(encoding) + end)
        stream.flush()
    except OSError as error:
        _discard(stream.fileno())  # Or Python would try again on its way out.
        if stream is sys.stdout:
            raise ProvisionError(
                f"Stopped, as standard output could not be written: {error.strerror}. If the command had "
                "begun to change anything, `provision apply` finishes it."
            ) from None


def mend_closed_streams() -> None:
    """The next file to be opened would take a closed stream's number, and get what is printed to it."""
    has_output = sys.stdout is not None
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _discard(number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))
    if not has_output:
        raise ProvisionError("Standard output is closed. Nothing was changed. To discard it, use >/dev/null.")


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.set_inheritable(descriptor, True)
