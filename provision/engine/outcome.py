"""What a run did and left, and how it talks to whoever started it."""

import time
from collections.abc import Collection, Iterable, Iterator, Set
from typing import Protocol, TypeVar

import msgspec

from provision.engine.steps import FileChange, Plan, Step, Wait
from provision.state.schema import Revocation

T = TypeVar("T")


class Report(msgspec.Struct):
    steps: list[Step] = []
    changes: list[FileChange] = []
    revocations: list[Revocation] = []
    reminders: list[Revocation] = []  # Of earlier runs that did not finish them.
    restarts: dict[str, Collection[str]] = {}  # Each host, and its roles.
    failures: dict[str, str] = {}  # By host or principal.
    waits: list[Wait] = []
    notes: list[str] = []

    @property
    def is_finished(self) -> bool:
        return not (self.failures or self.waits or any(each.not_ours for each in self.revocations))


class Operator(Protocol):
    def approve(self, plan: Plan, hosts: Set[str]) -> Set[str]:
        """Of these hosts, those whose withdrawals and foreign files may go ahead. Raises to stop the run."""

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]: ...


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
