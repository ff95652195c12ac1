"""YAML as a tree of places in its text, and the splices that add or remove an item while keeping the rest."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
import yaml

from provision.formats.text import Splice, newline_of

_COMMA = re.compile(r"(?:\s|#[^\n]*+)*+(,[ \t]*+)")
_REST_OF_LINE = re.compile(r"[ \t]*+(?:#[^\n]*+)?\r?\n")
_AFTER_KEY = re.compile(r"(?:\s*+:(?:[ \t]*+&[^\s,\]}]++)?)?")


class Span(msgspec.Struct):
    """An alias is a span with no content: it can be removed, but nothing inside it can be changed."""

    start: int
    end: int
    value: str | None = None
    children: "list[Span] | None" = None  # For a mapping, keys and values in turn.
    is_mapping: bool = False
    is_flow: bool = False
    key: "Span | None" = None  # What it is the value of.

    @property
    def items(self) -> list["Span"]:
        return [] if self.is_mapping else self.children or []

    @property
    def values(self) -> list["Span"]:
        return (self.children or [])[1::2] if self.is_mapping else []

    def get(self, name: str) -> "Span | None":
        return next((each for each in self.values if each.key and each.key.value == name), None)


def outline(text: str) -> Span:
    """For text that the loader has accepted, and so is within its limits."""
    events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    documents = [_span(event, events) for event in events if isinstance(event, yaml.NodeEvent)]
    return next(each for each in documents if each.is_mapping)


def scalar(value: str) -> str:
    is_plain = re.fullmatch(r"[\w/][\w./@-]*", value, re.ASCII) and (
        yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False)).endswith(":str")
    )
    return value if is_plain else json.dumps(value)


def inline(value: object) -> str:
    """Text, numbers, lists and mappings on one line."""
    if isinstance(value, str):
        return scalar(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{scalar(key)}: {inline(each)}" for key, each in value.items()) + "}"
    if isinstance(value, Sequence):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value)


class Editor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.root = outline(text)
        self._newline = newline_of(text)

    def extend(self, parent: Span, name: str, new: list[object] | dict[str, object]) -> list[Splice]:
        """Add to the list or mapping under `name`, which may be missing or empty."""
        target = parent.get(name)
        if target is None:
            return self.append(parent, [f"{name}: {inline(new)}"])
        if (
            target.children is None
        ):  # An alias is overwritten, which the caller's check of the result catches.
            start = self._after_key(target)
            colon = "" if ":" in self.text[target.key.end if target.key else 0 : start] else ":"
            return [Splice(start, max(start, target.end), f"{colon} {inline(new)}")]
        rows = [inline({key: new[key]})[1:-1] for key in new] if isinstance(new, dict) else map(inline, new)
        return self.append(target, list(rows))

    def assign(self, parent: Span, section: str, name: str, value: object) -> list[Splice]:
        """Set one key of the mapping under `section`. Either may be missing."""
        mapping = parent.get(section)
        if (old := mapping and mapping.get(name)) is None:
            return self.extend(parent, section, {name: value})
        start = self._after_key(old)
        return [Splice(start, max(start, old.end), f" {inline(value)}")]

    def append(self, collection: Span, rows: list[str]) -> list[Splice]:
        """Each row is an item for a list, or `key: value` for a mapping."""
        if not collection.children:
            opened = self.text.index("{" if collection.is_mapping else "[", collection.start) + 1
            return [Splice(opened, opened, ", ".join(rows))]
        last = collection.children[-1]
        lead = (last.key or last).start
        if not collection.is_flow:
            column = self._column(lead if collection.is_mapping else self._dash(last))
            dash = "" if collection.is_mapping else "- "
            return [self._lines_after(last.end, [" " * column + dash + row for row in rows])]
        comma = _COMMA.match(self.text, last.end)
        if not (
            self._starts_line(lead) and _REST_OF_LINE.match(self.text, (comma and comma.end()) or last.end)
        ):
            return [Splice(last.end, last.end, "".join(f", {row}" for row in rows))]
        lines = [f"{' ' * self._column(lead)}{row}," for row in rows]
        if comma:
            return [self._lines_after(comma.end(), lines)]
        lines[-1] = lines[-1].removesuffix(",")
        return [Splice(last.end, last.end, ","), self._lines_after(last.end, lines)]

    def rewrite(self, sequence: Span, change: Callable[[Span], list[str] | None]) -> list[Splice]:
        """`change` gives the texts that take an item's place: none to remove it, None to leave it."""
        splices, kept = [], []
        for item in sequence.items:
            texts = change(item)
            if texts == []:
                splices.append(self._removal(sequence, item))
                continue
            kept.append(item)
            if texts is not None:
                gap = ", " if sequence.is_flow else self._newline + self._item_prefix(item)
                splices.append(Splice(item.start, item.end, gap.join(texts)))
        if splices and not kept and not sequence.is_flow:
            splices.append(Splice(self._after_key(sequence), self._after_key(sequence), " []"))
        if sequence.is_flow and kept and kept[-1] is not sequence.items[-1]:
            comma = _COMMA.match(self.text, kept[-1].end)
            if comma and not _REST_OF_LINE.match(self.text, comma.end()):
                splices.append(Splice(*comma.span(1)))
        return splices

    def _removal(self, sequence: Span, item: Span) -> Splice:
        if not sequence.is_flow:
            return Splice(self._line_start(self._dash(item)), self._line_end(item.end))
        comma = _COMMA.match(self.text, item.end)
        end = comma.end() if comma else item.end
        if self._starts_line(item.start) and (rest := _REST_OF_LINE.match(self.text, end)):
            return Splice(self._line_start(item.start), rest.end())
        return Splice(item.start, end)

    def _lines_after(self, position: int, lines: list[str]) -> Splice:
        end = self._line_end(position)
        lead = "" if self.text[end - 1] == "\n" else self._newline
        return Splice(end, end, lead + "".join(line + self._newline for line in lines))

    def _item_prefix(self, item: Span) -> str:
        column = self._column(self._dash(item))
        return (" " * column + "-").ljust(self._column(item.start))

    def _dash(self, item: Span) -> int:
        end = item.start
        while True:
            line = self.text[self._line_start(end) : end]
            if line.lstrip().startswith("-") or len(line) == end:
                return end - len(line.lstrip())
            end -= len(line) + 1

    def _after_key(self, value: Span) -> int:
        found = _AFTER_KEY.match(self.text, value.key.end if value.key else value.start)
        return found.end() if found else value.start

    def _line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self.text.find("\n", position - 1) + 1 or len(self.text)

    def _column(self, position: int) -> int:
        return position - self._line_start(position)

    def _starts_line(self, position: int) -> bool:
        while position and self.text[position - 1] == " ":
            position -= 1
        return self.text[position - 1] == "\n"


def _span(event: yaml.Event, events: Iterator[yaml.Event]) -> Span:
    span = Span(*_marks(event))
    if isinstance(event, yaml.ScalarEvent):
        span.value = event.value
    elif isinstance(event, yaml.CollectionStartEvent):
        span.is_mapping, span.is_flow = isinstance(event, yaml.MappingStartEvent), bool(event.flow_style)
        span.children = []
        while isinstance(inner := next(events), yaml.NodeEvent):
            child = _span(inner, events)
            if span.is_mapping and len(span.children) % 2:
                child.key = span.children[-1]
            span.children.append(child)
        # A block's closing event comes after any comments that follow it.
        span.end = _marks(inner)[1] if span.is_flow else span.children[-1].end
    return span


def _marks(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark and event.end_mark
    return event.start_mark.index, event.end_mark.index
