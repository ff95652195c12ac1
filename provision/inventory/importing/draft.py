"""What an importer found, before it is written as an inventory."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import field

from provision.inventory.members import MAX_MENTIONS
from provision.inventory.names import MAX_HOSTS
from provision.inventory.source import read_limited
from provision.model.errors import UsageError

Fields = dict[str, object]  # Keys and values as the inventory spells them.

_NAMED_IN_A_NOTE = 5


class Draft(msgspec.Struct):
    hosts: dict[str, Fields] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    roles: dict[str, list[str]] = field(default_factory=dict)  # Of each group.
    keytabs: list[Fields] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What was not carried over, or needs a look.
    mentions: int = 0

    def host(self, name: str) -> Fields:
        self.mentions += 1
        if self.mentions > MAX_MENTIONS:
            raise UsageError(f"more than {MAX_MENTIONS:,} names in all, which is the limit")
        if name not in self.hosts and len(self.hosts) >= MAX_HOSTS:
            raise UsageError(f"more than {MAX_HOSTS:,} hosts, which is the limit")
        return self.hosts.setdefault(name, {})

    def note(self, sentence: str, subjects: Sequence[str]) -> None:
        """Says nothing if there is no subject."""
        names = list(dict.fromkeys(subjects))
        if names:
            rest = len(names) - _NAMED_IN_A_NOTE
            shown = ", ".join(name[:100] for name in names[:_NAMED_IN_A_NOTE])
            self.notes.append(f"{sentence}: {shown}{f' and {rest} more' if rest > 0 else ''}.")


def read_text(path: Path) -> str:
    try:
        text = read_limited(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8")
    return re.sub(r"\r\n?", "\n", text)


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}:{line}: {error}") from None


def fits(value: str, kind: object) -> bool:
    """Whether the inventory accepts the text as one of the kinds in `fields`."""
    return value.isprintable() and _pattern(kind).fullmatch(value) is not None


@functools.cache
def _pattern(kind: object) -> re.Pattern[str]:
    _, meta = get_args(kind)
    return re.compile(meta.pattern)
