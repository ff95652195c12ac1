"""Consent: what a run may delete, rekey or replace, and when it has to ask."""

from collections.abc import Callable, Collection, Set

from provision.engine.run import Run
from provision.engine.steps import Plan
from provision.model.errors import ProvisionError, unattended
from provision.report.summary import Summary, needing_consent
from provision.report.text import plan_text, trouble_text

USUAL_MAX_REMOVALS = 3


class Consent:
    def __init__(
        self, run: Run, hosts: Collection[str] | None, max_removals: int, whole_plan: Callable[[], Summary]
    ) -> None:
        self._run = run
        self._hosts = hosts  # A command about some hosts takes no consent for the others. None is all.
        self._max_removals = max_removals
        self._whole_plan = whole_plan
        self._shown: set[str] = set()  # Hosts whose part of a plan the operator has agreed to.

    def require(self, question: str, *, at_once: bool = False) -> None:
        """For what the command itself asks. With `at_once`, no time goes into working out the plan first."""
        if not self._run.operator.agrees(lambda: question if at_once else self._show(self._whole_plan())):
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
        unshown = hosts - self._shown
        if unshown and not self._run.operator.agrees(lambda: self._question_about(unshown)):
            return hosts - unshown
        return hosts

    def _question_about(self, hosts: Set[str]) -> str:
        """A file seems to need consent until its keys have been read, and may then turn out to be right."""
        plan = self._whole_plan()
        concerned = needing_consent(plan) | {each.subject for each in plan.failures}
        return self._show(plan) if plan.waiting or hosts & concerned else ""

    def _show(self, plan: Summary) -> str:
        self._shown |= needing_consent(plan)
        return "\n".join(filter(None, [trouble_text(plan, detail=False), plan_text(plan, detail=False)]))
