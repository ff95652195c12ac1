"""krb5.conf. A key is a path such as `realms/R.COM/kdc`; a repeated key's values are joined by newlines."""

import re
from collections.abc import Mapping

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

_SECTION = re.compile(r"\[([^\]]*+)\]\*?\s*+")
_RELATION = re.compile(r"([^\s=]++)\s*+=\s*+(.*)", re.DOTALL)
_QUOTED = re.compile(r'"((?:\\.|[^"])*+)')
_CONTROLS = {"n": "\n", "t": "\t", "b": "\b"}
_STEP = "  "


def read(text: str) -> dict[str, str]:
    return {key: "\n".join(value for value, _ in found) for key, found in _Outline(text).relations.items()}


def read_what_parses(text: str) -> dict[str, list[str]]:
    """Each key's values, passing over bad lines: Java reads some files that MIT refuses."""
    relations = _Outline(text, is_strict=False).relations
    return {key: [value for value, _ in found] for key, found in relations.items()}


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    outline = _Outline(text)
    for key, value in changes.items():
        found = outline.relations.get(key, [])
        values = [] if value is None else value.split("\n")
        if values == [each for each, _ in found]:
            continue
        check_key(key, r"[\w.-]+(/[^\s/=*\[\]{}#;\"]+)+")
        *block, name = key.split("/")
        rows = [f"{name} = {_quote(key, each)}" for each in values]
        if found:
            first = found[0][1]
            text = spliced(text, [Splice(line.start, line.end) for _, line in found])
            text = inserted(text, first.start, [first.indent + row for row in rows])
        else:
            text = _add(text, outline, tuple(block), rows)
        outline = _Outline(text)
    return text


def _add(text: str, outline: "_Outline", block: _Path, rows: list[str]) -> str:
    while block not in outline.ends:
        rows = [_STEP + row for row in rows]
        if len(block) == 1:
            gap = [""] if text.strip() else []
            return inserted(text, len(text), [*gap, f"[{block[0]}]", *rows])
        block, rows = block[:-1], [f"{block[-1]} = {{", *rows, "}"]
    position, indent = outline.ends[block]
    return inserted(text, position, [indent + row for row in rows])


def _quote(key: str, value: str) -> str:
    check_one_line(key, value)
    if value and value == value.strip() and value[0] not in '"{':
        return value
    return '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'


def _unquote(value: str) -> str:
    quoted = _QUOTED.match(value)
    return re.sub(r"\\(.)", lambda found: _CONTROLS.get(found[1], found[1]), quoted[1]) if quoted else value


class _Outline:
    """Reads as MIT's parser does. Included files are not followed."""

    def __init__(self, text: str, *, is_strict: bool = True) -> None:
        self._is_strict = is_strict
        self.relations: dict[str, list[tuple[str, Line]]] = {}
        self.ends: dict[_Path, tuple[int, str]] = {}  # Where a block's next line goes, and its indentation.
        self._open: _Path = ()
        self._awaits_brace = False
        for line in lines(text):
            content = line.text.strip(" \t\r\f\v")
            is_preamble = not self._open and not line.text.startswith("[")
            if not (is_preamble or content[:1] in ("", "#", ";") or re.match(r"include(dir)?\s", line.text)):
                try:
                    self._read(content, line)
                except FormatError:
                    if is_strict:
                        raise
        if is_strict and len(self._open) > 1:
            raise FormatError("a { is never closed", text.rstrip().count("\n") + 1)

    def _read(self, content: str, line: Line) -> None:
        if self._awaits_brace:
            self._awaits_brace = False
            if content.startswith("{"):
                self._mark(line, line.indent + _STEP)
                return
            if self._is_strict:
                raise FormatError("expected { after a name with no value", line.number)
            self._open = self._open[:-1]
        if content.startswith("["):
            header = _SECTION.match(content)
            if not header or (self._is_strict and len(self._open) > 1):
                raise FormatError("a section starts inside braces, or lacks its ]", line.number)
            check_section([header[1]], line)
            self._open = (header[1],)
            self._mark(line, _STEP)
        elif content.startswith("}"):
            if len(self._open) < 2:
                raise FormatError("a } with no {", line.number)
            self._open = self._open[:-1]
            self._mark(line, line.indent)
        else:
            self._read_relation(content, line)

    def _read_relation(self, content: str, line: Line) -> None:
        relation = _RELATION.fullmatch(content)
        if not relation:
            raise FormatError("expected `name = value`", line.number)
        path, value = (*self._open, relation[1].partition("*")[0]), relation[2]
        if value in ("", "{"):
            if len(path) > MAX_DEPTH:
                raise FormatError(f"braces are nested more than {MAX_DEPTH} deep", line.number)
            check_section(path, line)
            self._open, self._awaits_brace = path, not value
            self._mark(line, line.indent + _STEP)
        else:
            self.relations.setdefault("/".join(path), []).append((_unquote(value), line))
            self._mark(line, line.indent)

    def _mark(self, line: Line, indent: str) -> None:
        self.ends[self._open] = line.end, indent
