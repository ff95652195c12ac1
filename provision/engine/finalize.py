"""The end of a run: what it left, for the report and for `status`."""

from collections.abc import Iterator

from provision.engine.outcome import Report
from provision.engine.reasons import NEED_CONSENT, FileReason, WaitReason
from provision.engine.run import Run
from provision.engine.steps import CLUSTER, Plan, Wait
from provision.model.files import carries_trust
from provision.recovery.execute import doubts
from provision.report import phrases
from provision.restarts.pending import is_urgent, pending_restarts

_LISTED_AS_RESTARTS = (WaitReason.RESTART_NEEDED, WaitReason.RESTART_URGENT)
_WAITS_FOR = {
    WaitReason.NOT_YET_TRUSTED: "truststore",
    WaitReason.STILL_SERVED: "keystore",
    WaitReason.HOLDERS_BEHIND: "keytab",
}


def close(run: Run, last: Plan) -> Report:
    run.report.waits.extend([*_with_restarts(run, last.waits), *_left_over(last)])
    run.report.old_trust.update(_with_old_trust(last))
    doubts.settle(run)
    _remember_unfinished(run)
    _hand_over_notices(run)
    return run.report


def _with_restarts(run: Run, waits: list[Wait]) -> Iterator[Wait]:
    """Names the restarts that work is waiting for. Those that `restart` was told to leave are no fault."""
    pending = pending_restarts(run.desired, run.records.state)
    for host, roles in pending.items():
        for role in roles if run.scope.covers(host) else ():
            if is_urgent(roles[role]) and host not in run.report.failures:
                yield Wait(host, WaitReason.RESTART_URGENT, detail=phrases.of_restart(role, roles[role]))
    for wait in waits:
        material = _WAITS_FOR.get(wait.reason)
        causes = [
            Wait(host, WaitReason.RESTART_NEEDED, detail=role)
            for host in wait.names
            for role, unread in pending.get(host, {}).items()
            if any(each.material == material for each in unread)
        ]
        left_out = {each.subject for each in causes if not run.scope.covers(each.subject)}
        if not (run.scope.restarts and causes and left_out.issuperset(wait.names)):
            yield from (wait, *causes)


def _left_over(plan: Plan) -> Iterator[Wait]:
    for each in plan.revocations:
        yield Wait(each.host, WaitReason.REMOVAL_UNAGREED if each.leaves else WaitReason.REVOCATION_UNAGREED)
    for step in plan.steps:
        if step.reason in NEED_CONSENT:
            yield Wait(step.subject, WaitReason.STEP_UNAGREED, detail=phrases.STEPS[step.reason])
    for change in plan.changes:
        if change.needs_consent:
            what = f"{change.path} was left alone, as the change needs consent ({phrases.of_change(change)})"
            yield Wait(change.host, WaitReason.FILE_UNAGREED, detail=what)
        elif not change.ready:
            yield Wait(change.host, WaitReason.SECRET_MISSING, detail=change.path)


def _with_old_trust(plan: Plan) -> Iterator[str]:
    for change in plan.changes:
        is_trust = carries_trust(change.file) if change.file else change.part == "tls"
        if is_trust and change.action != "access" and change.reason is not FileReason.CREATE:
            yield change.host
    for hosts in plan.hooks.values():
        yield from hosts


def _hand_over_notices(run: Run) -> None:
    """Restarts are told once. What a removed host can still do is told until its removal is finished."""
    records, report = run.records, run.report
    with records.transaction():
        report.restarts = {host: records.restarts.pop(host) for host in records.restarts if host in run.facts}
        if run.scope.whole:
            report.reminders = [
                each for each in records.revocations.values() if each not in report.revocations
            ]
            if not (report.failures or report.waits):
                records.revocations.clear()


def _remember_unfinished(run: Run) -> None:
    stored, report = run.records.unfinished, run.report
    waits = (wait for wait in reversed(report.waits) if wait.reason not in _LISTED_AS_RESTARTS)
    current = {wait.subject: phrases.of_wait(wait) for wait in waits} | report.failures
    looked_at = {
        *run.facts,
        *run.principals,
        *([CLUSTER] if "tls" in run.scope.parts else []),
    }
    done = [name for name in stored if name not in current and (run.scope.whole or name in looked_at)]
    changed = {name: reason for name, reason in current.items() if stored.get(name) != reason}
    if done or changed:
        with run.records.transaction():
            stored.update(changed)
            for name in done:
                del stored[name]
