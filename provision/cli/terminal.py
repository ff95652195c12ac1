"""The operator's side of a run: consent and progress."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from typing import TypeVar

from provision.cli.output import complain
from provision.cli.prompts import confirm
from provision.engine.steps import Plan
from provision.model.errors import ProvisionError
from provision.model.tty import interactive

T = TypeVar("T")
USUAL_MAX_REMOVALS = 3


class Terminal:
    def __init__(
        self,
        *,
        yes: bool = False,
        only: Collection[str] | None = None,
        max_removals: int = USUAL_MAX_REMOVALS,
    ) -> None:
        self.yes = yes
        self.only = only  # A command about some hosts takes no consent for the others.
        self.max_removals = max_removals
        self.describe: Callable[[Plan], str] = str

    def approve(self, plan: Plan, hosts: Set[str]) -> Set[str]:
        hosts = hosts if self.only is None else hosts & set(self.only)
        leaving = [each for each in plan.revocations if each.leaves and each.host in hosts]
        if len(leaving) > self.max_removals:
            raise ProvisionError(
                f"Refusing to apply: {len(leaving)} hosts are gone from the inventory (limit "
                f"{self.max_removals}).\n"
                f"Nothing was changed. Check the inventory, or pass --max-removals {len(leaving)} if "
                "you meant it."
            )
        if not hosts or not (self.yes or interactive()):
            return set()
        self.require_consent(self.describe(plan))
        return hosts

    def require_consent(self, what: str) -> None:
        if self.yes:
            return
        complain(what)
        if not interactive():
            raise ProvisionError("Nothing was changed. To go ahead with no terminal, pass --yes.")
        if not confirm("Go ahead?"):
            raise ProvisionError("Stopped, as you asked.")

    def track(self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        if total < 2 or not sys.stderr.isatty():
            return iter(items)
        from rich.console import Console
        from rich.progress import track

        return iter(track(items, label, total, console=Console(stderr=True), transient=True))
