"""JAAS login configurations. A key is a section's name, and its value is what stands between the braces."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from provision.formats.errors import FormatError
from provision.formats.text import Splice, check_key, inserted, newline_of, spliced, with_its_line

_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?\*/ | /(?!\*)[^\r\n]*+)
        | "(?:\\.|[^"\\\r\n])*+" | '(?:\\.|[^'\\\r\n])*+' | [{};=] | [^\s{};="'/]++
        | (?P<unclosed>\S)""",
    re.VERBOSE | re.DOTALL,
)


class _Section(NamedTuple):
    start: int
    body_start: int
    body_end: int
    end: int


def read(text: str) -> dict[str, str]:
    return {name: _tidy(text[each.body_start : each.body_end]) for name, each in _sections(text).items()}


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    sections = _sections(text)
    splices, added = [], []
    for name, body in changes.items():
        old = sections.get(name)
        if body is None:
            splices += [with_its_line(text, old.start, old.end)] if old else []
        elif not old:
            check_key(name, r"[\w$.*-]+")
            added += [f"{name} {{", *_rows(name, body), "};"]
        elif (rows := _rows(name, body)) and _words(body) != _words(text[old.body_start : old.body_end]):
            splices.append(Splice(old.body_start, old.body_end, newline_of(text).join(["", *rows, ""])))
    text = spliced(text, splices)
    return inserted(text, len(text), added)


def modules(body: str) -> list[tuple[str, str]]:
    """A section's login modules: each one's class, and its text with the comments before it."""
    found, start, name = [], 0, ""
    for token in _tokens(body):
        name = name or token[0].strip('"')
        if token[0] == ";":
            found.append((name, body[start : token.end()].strip()))
            start, name = token.end(), ""
    return found


def with_modules(body: str, first: str, *, in_place_of: str) -> str:
    """The section with `first` in front, and without the kinds of module that `in_place_of` has."""
    gone = {name for name, _ in modules(in_place_of)}
    return "\n".join(filter(None, [first, *(text for name, text in modules(body) if name not in gone)]))


def _rows(name: str, body: str) -> list[str]:
    try:
        words = _words(body)
    except FormatError:
        words = []
    if words[-1:] != [";"] or "{" in words or "}" in words:
        raise FormatError(f"the section {name} must be login modules with their options, each ending in ;")
    return ["  " + row for row in _tidy(body).split("\n")]


def _tidy(body: str) -> str:
    return textwrap.dedent(body.replace("\r\n", "\n")).strip()


def _words(text: str) -> list[str]:
    return [token[0] for token in _tokens(text)]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    for token in _TOKEN.finditer(text):
        if token["unclosed"]:
            raise _error("a quote or a comment is never closed", token)
        if not token["comment"]:
            yield token


def _sections(text: str) -> dict[str, _Section]:
    sections = {}
    tokens = _tokens(text)
    for first in tokens:
        opening = next(tokens, None)
        closing = next((token for token in tokens if token[0] in ("{", "}")), None)
        last = next(tokens, None)
        if not (opening and closing and last) or (opening[0], closing[0], last[0]) != ("{", "}", ";"):
            raise _error("expected a section of the form `Name { ... };`", first)
        name = first[0].strip('"')
        if name in sections:
            raise _error("a section is given twice, which Java refuses", first)
        sections[name] = _Section(first.start(), opening.end(), closing.start(), last.end())
    return sections


def _error(cause: str, token: re.Match[str]) -> FormatError:
    return FormatError(cause, token.string.count("\n", 0, token.start()) + 1)
