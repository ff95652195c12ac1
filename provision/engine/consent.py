"""Consent: what a run may delete, rekey or replace, and when it has to ask."""

from collections.abc import Callable, Collection, Set

from provision.engine.run import Run
from provision.engine.steps import Plan
from provision.model.errors import ProvisionError, unattended

USUAL_MAX_REMOVALS = 3


class Consent:
    def __init__(
        self, run: Run, hosts: Collection[str] | None, max_removals: int, whole_plan: Callable[[], str]
    ) -> None:
        self._run = run
        self._hosts = hosts  # A command about some hosts takes no consent for the others. None is all.
        self._max_removals = max_removals
        self._whole_plan = whole_plan

    def require(self, question: str, *, at_once: bool = False) -> None:
        """For what the command itself asks. With `at_once`, no time goes into working out the plan first."""
        if not self._run.operator.agrees((lambda: question) if at_once else self._whole_plan):
            raise unattended(question)
        self._run.report.questions.append(question)

    def approve(self, plan: Plan, hosts: Set[str]) -> Set[str]:
        """Of these hosts, those whose revocations and foreign files may go ahead."""
        hosts = hosts if self._hosts is None else hosts & set(self._hosts)
        leaving = [each for each in plan.revocations if each.leaves and each.host in hosts]
        if len(leaving) > self._max_removals and not self._run.dry_run:
            raise ProvisionError(
                f"Refusing to apply: {len(leaving)} hosts are gone from the inventory (limit "
                f"{self._max_removals}).\n"
                f"Nothing was changed. Check the inventory, or pass --max-removals {len(leaving)} if "
                "you meant it."
            )
        return hosts if hosts and self._run.operator.agrees(self._whole_plan) else set()
