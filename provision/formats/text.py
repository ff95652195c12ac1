"""What the editors share: finding lines, and replacing spans while keeping all between them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provision.formats.errors import FormatError

MAX_DEPTH = 32
MAX_SECTION = 500

_LINE = re.compile(r"[^\n]+\n?|\n")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class Line(NamedTuple):
    number: int
    start: int
    end: int  # After its line ending.
    text: str  # Without its line ending.

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]


def lines(text: str) -> Iterator[Line]:
    for number, found in enumerate(_LINE.finditer(text), start=1):
        yield Line(number, found.start(), found.end(), found[0].rstrip("\r\n"))


def newline_of(text: str) -> str:
    return "\r\n" if text.endswith("\r\n", 0, text.find("\n") + 1) else "\n"


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces = []
    position = 0
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


def inserted(text: str, position: int, new_lines: Iterable[str]) -> str:
    """`position` is the start of a line, or the end of a file whose last line may lack its ending."""
    newline = newline_of(text)
    block = "".join(line + newline for line in new_lines)
    if block and position and text[position - 1] != "\n":
        block = newline + block
    return text[:position] + block + text[position:]


def appended(text: str, new_lines: list[str]) -> str:
    """For syntaxes in which a backslash at the end of the file would swallow the next line."""
    if new_lines and text.rstrip("\r\n").endswith("\\"):
        new_lines = ["", *new_lines]
    return inserted(text, len(text), new_lines)


def with_its_line(text: str, start: int, end: int) -> Splice:
    """The removal of a span, and of its line if nothing else is on it."""
    first = start
    while first and text[first - 1] in " \t":
        first -= 1
    rest = re.compile(r"[ \t]*+\r?\n").match(text, end)
    return Splice(first, rest.end()) if rest and text[first - 1 : first] in ("", "\n") else Splice(start, end)


def check_one_line(key: str, value: str) -> None:
    if _CONTROL.search(value):
        raise FormatError(f"the value of {key} cannot hold a line break or a control character")


def check_section(names: Iterable[str], line: Line) -> None:
    """Every key in a section repeats these names."""
    if sum(map(len, names)) > MAX_SECTION:
        raise FormatError(f"a section's name is longer than {MAX_SECTION} characters, the limit", line.number)


def check_key(key: str, pattern: str) -> None:
    if not re.fullmatch(pattern, key) or not key.isprintable():
        raise FormatError(f"{key!r} cannot be a key in this kind of file")
