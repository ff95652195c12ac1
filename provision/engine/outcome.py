"""What a run did and left, and how it talks to whoever started it."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Protocol, TypeVar

import msgspec

from provision.engine.steps import FileChange, Step, Wait
from provision.model.value import Value
from provision.state.schema import Revocation

T = TypeVar("T")


class CommandRun(Value, frozen=True):
    """One pass of a role's `on_change` over the hosts where it was due, or its `harden` command."""

    role: str
    hosts: list[str]
    shown_as: str = ""  # Of the latter.


class DaemonRun(Value, frozen=True):
    """One batch of a role's daemons that were restarted, or told to reload."""

    role: str
    hosts: list[str]
    command: str = ""  # What restarted them.


class Report(msgspec.Struct):
    steps: list[Step] = []
    changes: list[FileChange] = []
    commands: list[CommandRun] = []
    reloads: list[DaemonRun] = []
    restarted: list[DaemonRun] = []
    pauses: list[tuple[Wait, float]] = []  # Each with its seconds.
    revocations: list[Revocation] = []
    reminders: list[Revocation] = []  # Of earlier runs that did not finish them.
    kept_keys: dict[str, dict[str, tuple[str, ...]]] = {}  # Of each removed host, as just seen.
    old_trust: set[str] = set()  # Hosts whose truststore, or a command that reloads it, was left undone.
    restarts: dict[str, Collection[str]] = {}  # Each host, and its roles.
    failures: dict[str, str] = {}  # By host or principal.
    waits: list[Wait] = []
    notes: list[str] = []
    questions: list[str] = []  # What the command itself needed consent for.
    agreed_files: set[tuple[str, str]] = set()  # The host and path of each that needed consent.

    @property
    def is_finished(self) -> bool:
        return not (self.failures or self.waits or any(each.not_ours for each in self.revocations))


class Operator(Protocol):
    def agrees(self, question: Callable[[], str]) -> bool:
        """False if there is nobody to ask, or the question is empty. Raises to stop the run."""

    def tell(self, text: str) -> None: ...

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]: ...


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
