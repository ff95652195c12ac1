"""Observe, plan one wave, execute it, and again, until nothing is left that this run can do."""

from collections import Counter, defaultdict
from collections.abc import Callable

from provision.model.ledger import Delivery
from provision.model.value import replace
from provision.reconcile import closing, opening
from provision.reconcile.executing import files, hosts, wave
from provision.reconcile.executing.bridges import Bridges
from provision.reconcile.executing.hooks import run_hooks
from provision.reconcile.planning import guards
from provision.reconcile.planning.wave import follow_ups, plan_wave
from provision.reconcile.report import Report
from provision.reconcile.session import Session
from provision.reconcile.steps import (
    CheckPorts,
    FileChange,
    Plan,
    Remember,
    Step,
    Wait,
)

# A busy KDC undoes about one change in eight, so a step may need repeating, but not without end.
MOST_ATTEMPTS = 24
WORTH_TELLING_SECONDS = 1.5


def _only_records_progress(plan: Plan) -> bool:
    """Then nothing can follow from it, as whatever depends on a host's progress would be waiting."""
    is_idle = not (plan.changes or plan.waits or plan.hooks)
    return is_idle and all(
        isinstance(step, Remember) and isinstance(step.record, Delivery) for step in plan.steps
    )


class Loop:
    def __init__(self, session: Session, *, dry_run: bool = False) -> None:
        self.session = session
        self.dry_run = dry_run
        guards.check_realm_name(session.desired, session.records.cluster)
        self.tell: Callable[[str], None] = lambda _: None  # What it waits for.
        self.bridges = Bridges(session, on_paper=dry_run)
        self._attempts: dict[type, Counter[str]] = defaultdict(Counter)
        self._stuck: dict[tuple[type, str], str] = {}
        self._declined: set[str] = set()
        self._hooks_held: dict[str, str] = {}

    def look(self, *, expect_changes: bool = False) -> None:
        opening.look(self.session, None if self.dry_run else self._execute, expect_changes=expect_changes)

    def plan(self) -> Plan:
        """The next wave. It may look at hosts again, and changes nothing."""
        session = self.session
        while True:
            plan = plan_wave(session.world())
            unread = list(dict.fromkeys(change.host for change in plan.changes if change.unread))
            if not (unread or plan.problems):
                return plan
            for name, problem in plan.problems.items():
                session.fail(name, problem)
            unread = [name for name in unread if name in session.facts]
            session.hear(session.ask_hosts(unread, whole=True), len(unread))

    def converge(self) -> Report:
        session = self.session
        while self._advance(plan := self.plan()):
            del plan  # A large one would stay in memory while the next is made.
        for (_, subject), reason in self._stuck.items():
            session.report.failures.setdefault(subject, reason)
        session.report.waits.extend(Wait(host, reason) for host, reason in self._hooks_held.items())
        return closing.close(session, plan)

    def _advance(self, plan: Plan) -> bool:
        """Whether there may be more to do."""
        if self._settle_consent(plan):
            return True
        self._claim_state()
        if steps := self._possible(plan.steps):
            self._execute(steps)
            if _only_records_progress(plan):
                return False
            while steps := self._possible(follow_ups(self.session.world())):
                self._execute(steps)
        elif changes := self._installable(plan):
            self._install(changes)
        elif plan.hooks and not self._hooks_held:
            self._hooks_held = run_hooks(self.session, plan.hooks)
        else:
            return self._wait(plan)
        return True

    def _settle_consent(self, plan: Plan) -> bool:
        session = self.session
        asking = {each.host for each in plan.withdrawals} | {each.host for each in plan.changes if each.asks}
        if not (asking := asking - self._declined):
            return False
        approved = session.operator.approve(plan, asking)
        self._declined |= asking - set(approved)
        with session.records.transaction():
            hosts.approve_files(
                session, (each for each in plan.changes if each.asks and each.host in approved)
            )
            for withdrawal in plan.withdrawals:
                if withdrawal.host in approved:
                    hosts.withdraw(session, withdrawal)
        if withdrawn := [each for each in plan.withdrawals if each.host in approved]:
            released = sorted(set(session.principals_in_scope()) - set(session.principals))
            session.principals += tuple(released)
            session.ask_kdc(released)
            leaving = [each.host for each in withdrawn if each.leaves and each.paths]
            session.hear(session.ask_hosts(leaving, whole=True), len(leaving))
        return True

    def _claim_state(self) -> None:
        session, cluster = self.session, self.session.records.cluster
        if not session.facts:
            return
        identity = session.kdc.identity if session.principals else cluster.kdc_identity
        claimed = replace(cluster, realm=session.desired.kdc.realm, kdc_identity=identity)
        if claimed != cluster:
            session.records.cluster = claimed

    def _possible(self, steps: list[Step]) -> list[Step]:
        return [step for step in steps if (type(step), step.subject) not in self._stuck]

    def _execute(self, steps: list[Step]) -> None:
        for step, reason in wave.execute(self.session, self.bridges, steps):
            self._stuck[type(step), step.subject] = reason
        counted = (step for step in steps if not isinstance(step, CheckPorts))
        for kind, subject in {(type(step), step.subject) for step in counted}:
            self._attempts[kind][subject] += 1
            if self._attempts[kind][subject] >= MOST_ATTEMPTS:
                self._stuck[kind, subject] = "a change to it does not hold; is something else changing it?"

    def _installable(self, plan: Plan) -> list[FileChange]:
        """A store and the file with its password go together, so one missing consent holds back its part."""
        held = {(change.host, change.part) for change in plan.changes if change.asks}
        return [change for change in plan.changes if change.ready and (change.host, change.part) not in held]

    def _install(self, changes: list[FileChange]) -> None:
        session = self.session
        files.install(session, changes)
        session.served = None
        session.delivered = not session.scope.bundles
        for host in {change.host for change in changes}:
            self._attempts[FileChange][host] += 1
            if self._attempts[FileChange][host] >= MOST_ATTEMPTS:
                session.fail(host, "its files do not stay as they are written")

    def _wait(self, plan: Plan) -> bool:
        session = self.session
        timed = [(wait.until, wait.reason) for wait in plan.waits if wait.until is not None]
        if not timed:
            return False
        until, reason = min(timed)
        seconds = max(0.0, until - session.clock.now())
        if seconds >= WORTH_TELLING_SECONDS:
            self.tell(f"Waiting {seconds:.0f} s: {reason}.")
        session.clock.sleep(seconds)
        session.served = None
        session.ask_kdc([wait.subject for wait in plan.waits if wait.subject in session.records.principals])
        return True
