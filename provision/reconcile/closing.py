"""The end of a run: what it left, for the report and for `status`."""

from collections.abc import Iterator

from provision.kdc import retiring
from provision.model.errors import KdcError
from provision.reconcile.report import Report
from provision.reconcile.session import Session
from provision.reconcile.steps import (
    CLUSTER,
    Plan,
    Step,
    Wait,
)


def close(session: Session, last: Plan) -> Report:
    session.report.waits.extend([*last.waits, *_left_over(last)])
    _drop_old_realm_keys(session)
    _remember_unfinished(session)
    _hand_over_notices(session)
    return session.report


def _drop_old_realm_keys(session: Session) -> None:
    if session.scope.whole:
        try:
            dropped = retiring.drop_due(session.records, session.kdc, session.clock.now())
        except KdcError as error:
            session.fail(CLUSTER, str(error))
        else:
            session.report.steps.extend(Step(name, retiring.SUMMARY) for name in dropped)


def _left_over(plan: Plan) -> Iterator[Wait]:
    remedy = "see `provision plan`, then agree with `provision apply --yes`"
    for each in plan.withdrawals:
        what = (
            "is gone from the inventory"
            if each.leaves
            else "has keys or files that the inventory no longer gives it"
        )
        yield Wait(each.host, f"it {what}; {remedy}")
    for change in plan.changes:
        if change.asks:
            yield Wait(change.host, f"{change.path} was left alone. To {change.summary}, {remedy}")
        elif not change.ready:
            yield Wait(change.host, f"{change.path} waits for a key or certificate")


def _hand_over_notices(session: Session) -> None:
    """Restarts are told once. What a removed host can still do is told until its removal is finished."""
    records, report = session.records, session.report
    with records.transaction():
        report.restarts = {
            host: records.restarts.pop(host) for host in records.restarts if host in session.facts
        }
        if session.scope.whole:
            report.reminders = [
                each for each in records.withdrawals.values() if each not in report.withdrawals
            ]
            if not (report.failures or report.waits):
                records.withdrawals.clear()


def _remember_unfinished(session: Session) -> None:
    stored, report = session.records.unfinished, session.report
    current = {wait.subject: wait.reason for wait in reversed(report.waits)} | report.failures
    looked_at = {
        *session.facts,
        *session.principals,
        *([CLUSTER] if "tls" in session.scope.parts else []),
    }
    done = [name for name in stored if name not in current and (session.scope.whole or name in looked_at)]
    changed = {name: reason for name, reason in current.items() if stored.get(name) != reason}
    if done or changed:
        with session.records.transaction():
            stored.update(changed)
            for name in done:
                del stored[name]
