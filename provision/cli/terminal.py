"""The operator's side of a run: consent and progress."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from provision.cli.output import complain, say
from provision.cli.prompts import confirm
from provision.model.errors import ProvisionError, unattended
from provision.model.tty import interactive

T = TypeVar("T")


class Terminal:
    def __init__(self, *, yes: bool = False, as_json: bool = False) -> None:
        self._yes = yes
        self._as_json = as_json

    def agrees(self, question: Callable[[], str]) -> bool:
        if self._yes or not interactive():
            return self._yes
        if not (text := question()):
            return False
        complain(text)
        if not confirm("Go ahead?"):
            raise ProvisionError("Stopped, as you asked.")
        return True

    def require_consent(self, question: str) -> None:
        if not self.agrees(lambda: question):
            raise unattended(question)

    def tell(self, text: str) -> None:
        (complain if self._as_json else say)(text)

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        if total < 2 or not sys.stderr.isatty():
            return iter(items)
        from rich.console import Console
        from rich.progress import track

        return iter(track(items, label, total, console=Console(stderr=True), transient=True))
