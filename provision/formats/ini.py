"""hue.ini, as ConfigObj reads it. Under `[desktop]` and `[[kerberos]]`, a key is `desktop/kerberos/NAME`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from provision.formats.errors import FormatError
from provision.formats.text import (
    MAX_DEPTH,
    Line,
    Splice,
    check_key,
    check_one_line,
    check_section,
    inserted,
    lines,
    spliced,
)

_Path = tuple[str, ...]

_SECTION = re.compile(r"((?:\[\s*+)++)([^\[\]]++)((?:\]\s*+)++)(#.*)?")
_KEY = re.compile(r"([^=]++)=[ \t]*+")
_VALUE = re.compile(
    r"""  (?> "{3}(.*?)"{3} | '{3}(.*?)'{3} | "([^"\n]*+)" | '([^'\n]*+)' ) (?=[ \t\r]*+(?:[#\n]|\Z))
        | ((?:[ \t]*+[^#\s])*+)""",
    re.VERBOSE | re.DOTALL,
)
_EXAMPLE = re.compile(r"#++\s*+[\w.]++\s*+=")  # hue.ini lists each section's keys in comments.
_STEP = "  "


class _Entry(NamedTuple):
    value: str
    whole: Splice
    written: Splice


def read(text: str) -> dict[str, str]:
    return {key: entry.value for key, entry in _Outline(text).entries.items()}


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    outline = _Outline(text)
    for key, value in changes.items():
        entry = outline.entries.get(key)
        if value == (entry.value if entry else None):
            continue
        if not entry:
            text = _add(text, outline, key, value or "")
        elif value is None:
            text = spliced(text, [entry.whole])
        else:
            text = spliced(text, [entry.written._replace(text=_quote(key, value))])
        outline = _Outline(text)
    return text


def _add(text: str, outline: "_Outline", key: str, value: str) -> str:
    check_key(key, r"[\w.-]+(/[\w.-]+)+")
    *names, name = key.split("/")
    section = tuple(names)
    rows = [f"{_STEP * (len(section) - 1 or 1)}{name}={_quote(key, value)}"]
    if section in outline.key_ends:
        return inserted(text, outline.key_ends[section], rows)
    while section and section not in outline.ends:
        depth = len(section)
        rows.insert(0, _STEP * (depth - 1) + "[" * depth + section[-1] + "]" * depth)
        section = section[:-1]
    return inserted(text, outline.ends[section] if section else len(text), rows)


def _quote(key: str, value: str) -> str:
    check_one_line(key, value)
    if value == value.strip() and not re.search(r"""[#,"']""", value):
        return value
    for quote in ('"', "'", '"""', "'''"):
        if quote not in value and not value.endswith(quote[0]):
            return quote + value + quote
    raise FormatError(f"the value of {key} mixes quotes in a way that this kind of file cannot hold")


class _Outline:
    def __init__(self, text: str) -> None:
        self.entries: dict[str, _Entry] = {}
        self.key_ends: dict[_Path, int] = {}  # A section's own keys must come before its subsections.
        self.ends: dict[_Path, int] = {}
        self._text = text
        self._open: _Path = ()
        position = 0
        for line in lines(text):
            content = line.text.removeprefix("\ufeff").strip()
            if line.start < position or not content or (content[0] == "#" and not _EXAMPLE.match(content)):
                continue
            position = line.end
            if content[0] == "[":
                self._enter(content, line)
            elif content[0] != "#":
                position = self._read_entry(line)
            self.key_ends[self._open] = position
            for depth in range(len(self._open)):
                self.ends[self._open[: depth + 1]] = position

    def _enter(self, content: str, line: Line) -> None:
        header = _SECTION.fullmatch(content)
        if not header or header[1].count("[") != header[3].count("]"):
            raise FormatError("the brackets around a section's name do not match", line.number)
        depth = header[1].count("[")
        if depth > min(len(self._open) + 1, MAX_DEPTH):
            raise FormatError("a section is nested too deep", line.number)
        self._open = (*self._open[: depth - 1], header[2].strip().strip("\"'"))
        check_section(self._open, line)
        self._check_new(self._open, line)

    def _read_entry(self, line: Line) -> int:
        """Returns where the entry ends, since a value in triple quotes may span lines."""
        key = _KEY.match(self._text, line.start, line.end)
        value = key and _VALUE.match(self._text, key.end())
        if not key or not value:
            raise FormatError("expected `name=value`", line.number)
        if self._text.startswith(('"""', "'''"), key.end()) and value.lastindex not in (1, 2):
            raise FormatError("triple quotes are never closed, or text follows them", line.number)
        path = (*self._open, key[1].removeprefix("\ufeff").strip().strip("\"'"))
        self._check_new(path, line)
        end = self._text.find("\n", value.end()) + 1 or len(self._text)
        self.entries["/".join(path)] = _Entry(
            value[value.lastindex or 0], Splice(line.start, end), Splice(*value.span())
        )
        return end

    def _check_new(self, path: _Path, line: Line) -> None:
        if path in self.ends or "/".join(path) in self.entries:
            raise FormatError("a name is given twice in one section, which Hue refuses", line.number)
