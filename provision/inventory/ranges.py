"""Writing sets of hosts as ranges: the reverse of `names.expand`."""

import itertools
import re
from collections.abc import Iterable, Set

from provision.inventory.names import expand, spell_out

_FIRST_RANGE = re.compile(r"([^\[]*)\[([^\]]*)\](.*)", re.DOTALL)
_NUMBERED = re.compile(r"([^.]*?)([0-9]{1,9})([^.0-9]*(?:\..*)?)")
_SHORTEST_RANGE = 3


def without(pattern: str, gone: Set[str]) -> list[str]:
    """Patterns for the pattern's other hosts, in the same order."""
    if gone.isdisjoint(expand(pattern)):
        return [pattern]
    found = _FIRST_RANGE.fullmatch(pattern)
    if not found:
        return []
    head, bounds, tail = found.groups()
    step = bounds.split(":")[2:]
    values = spell_out(f"[{bounds}]")
    patterns = []
    for is_whole, group in itertools.groupby(
        values, lambda each: gone.isdisjoint(expand(head + each + tail))
    ):
        run = list(group)
        if is_whole and len(run) > 1:
            patterns.append(f"{head}[{':'.join([run[0], run[-1], *step])}]{tail}")
        else:
            patterns += [rest for each in run for rest in without(head + each + tail, gone)]
    return patterns


def compact(names: Iterable[str]) -> list[str]:
    """Neighbours that count up in their first label become one range."""
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _successor(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return [pattern for run in runs for pattern in _patterns(run)]


def _successor(name: str) -> str | None:
    found = _NUMBERED.fullmatch(name)
    return found and found[1] + str(int(found[2]) + 1).zfill(len(found[2])) + found[3]


def _patterns(run: list[str]) -> list[str]:
    first, last = _NUMBERED.fullmatch(run[0]), _NUMBERED.fullmatch(run[-1])
    if len(run) < _SHORTEST_RANGE or not first or not last or first[1] != last[1]:
        return run
    return [f"{first[1]}[{first[2]}:{last[2]}]{first[3]}"]
