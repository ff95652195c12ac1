"""Lists, counts and times, as every message writes them."""

import time
from collections.abc import Collection

NAMED = 3


def naming(names: Collection[str], *, every: bool = False) -> str:
    ordered = sorted(names)
    if every or len(ordered) <= NAMED + 1:
        return ", ".join(ordered)
    return f"{', '.join(ordered[:NAMED])} and {len(ordered) - NAMED} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def moment(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(when))


def short_commit(commit: str) -> str:
    digest, plus, edited = commit.partition("+")
    return digest[:12] + plus + edited
