"""Java's .properties, as `Properties.load(InputStream)` reads them: Latin-1, and the last value wins."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from provision.formats.errors import FormatError
from provision.formats.text import Splice, appended, spliced

_JOIN = r"\\(?:\r\n|\r|\n|\Z)[ \t\f]*+"
_BLANK = rf"(?:[ \t\f]|{_JOIN})*+"
_LINE = re.compile(
    rf"""{_BLANK}(?:
        [#!][^\r\n]*+
        | (?P<key>(?:{_JOIN}|\\.|[^\\=: \t\f\r\n])*+) (?P<separator>{_BLANK}[=:]?{_BLANK})
          (?P<value>(?:{_JOIN}|\\.|[^\\\r\n])*+)
    )(?:\r\n|\r|\n|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_CONTINUATION = re.compile(rf"{_JOIN}|(\\.)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPED_IN_VALUE = re.compile(r"^[ =:]|\\|[^ -~]")
_ESCAPED_IN_KEY = re.compile(r"[ =:#!\\]|[^ -~]")


class _Entry(NamedTuple):
    key: str
    value: str
    found: re.Match[str]


def read(text: str) -> dict[str, str]:
    return {entry.key: entry.value for entry in _entries(text)}


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    entries = list(_entries(text))
    deciding = {entry.key: entry for entry in entries}
    splices = [Splice(*entry.found.span()) for entry in entries if changes.get(entry.key, "") is None]
    added = []
    for key, value in changes.items():
        if value is None or (key in deciding and deciding[key].value == value):
            continue
        name, escaped = _ESCAPED_IN_KEY.sub(_escape, key), _ESCAPED_IN_VALUE.sub(_escape, value)
        if key not in deciding:
            added.append(f"{name}={escaped}")
        elif (found := deciding[key].found)["value"]:
            splices.append(Splice(*found.span("value"), escaped))
        else:  # The key is written anew, as a backslash after it would escape the separator.
            separator = "=" if "\\" in found["separator"] else found["separator"] or "="
            splices.append(Splice(found.start("key"), found.end("value"), name + separator + escaped))
    return appended(spliced(text, splices), added)


def _entries(text: str) -> Iterator[_Entry]:
    for found in _LINE.finditer(text):
        if found["key"] or found["separator"]:
            try:
                yield _Entry(_unescape(found["key"]), _unescape(found["value"]), found)
            except ValueError:
                line = text.count("\n", 0, found.start()) + 1
                raise FormatError(r"\u is not followed by four hexadecimal digits", line) from None


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    units = _ESCAPE.sub(_character, _CONTINUATION.sub(r"\1", text))
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(found: re.Match[str]) -> str:
    escaped = found[1]
    return chr(int(escaped[1:], 16)) if escaped[0] == "u" else _CONTROLS.get(escaped, escaped)


def _escape(found: re.Match[str]) -> str:
    if " " <= found[0] <= "~":
        return "\\" + found[0]
    return "\\u" + found[0].encode("utf-16-be", "surrogatepass").hex(" ", 2).replace(" ", "\\u")
