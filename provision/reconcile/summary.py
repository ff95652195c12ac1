"""A plan or a report as the operator sees it. It holds no secret, so it can be printed or saved."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec

from provision.kdc import retiring
from provision.model.ledger import Withdrawal
from provision.model.value import replace
from provision.reconcile import aftermath
from provision.reconcile.planning.restarts import roles_to_restart
from provision.reconcile.planning.wording import naming
from provision.reconcile.report import Report
from provision.reconcile.session import Session
from provision.reconcile.steps import CreatePrincipal, Plan, Step, Wait


class Line(msgspec.Struct, frozen=True):
    subject: str
    text: str


class FileLine(msgspec.Struct, frozen=True):
    host: str
    path: str
    part: str
    text: str
    diff: tuple[str, ...]
    needs_consent: bool


class Restart(msgspec.Struct, frozen=True):
    role: str
    hosts: list[str]


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    applied: bool
    ok: bool
    differs: bool
    up_to_date: int  # Hosts that needed nothing.
    offline: list[str]
    withdrawals: list[Withdrawal]
    steps: list[Line]
    files: list[FileLine]
    restarts: list[Restart]  # In order.
    waiting: list[Line]
    failures: list[Line]
    notes: list[str]


def of_plan(session: Session, plan: Plan) -> Summary:
    hooks = [
        Step(host, f"run the command for {role}") for role, hosts in plan.hooks.items() for host in hosts
    ]
    due = retiring.overdue(session.records, session.clock.now()) if session.scope.whole else {}
    notes = [*session.report.notes, *_lockouts(session)]
    work = Report(
        steps=[*plan.steps, *hooks, *(Step(each.principal, retiring.SUMMARY) for each in due.values())],
        changes=plan.changes,
        withdrawals=[*session.report.withdrawals, *plan.withdrawals],
        restarts=dict(roles_to_restart(session.desired, plan.changes)),
        failures=session.report.failures,
        waits=plan.waits,
        notes=notes,
    )
    return _summarise(session, work, applied=False, ok=not work.failures)


def of_report(session: Session, report: Report) -> Summary:
    # One that was repeated with more urgency differs at most in its files.
    told = dict.fromkeys(replace(each, paths=()) for each in (*report.reminders, *report.withdrawals))
    for host, facts in aftermath.of(session, told):
        report.notes.append("\n  ".join([f"What {host} can still do:", *facts]))
    created = sum(isinstance(step, CreatePrincipal) for step in report.steps)
    if session.kdc.abilities.is_ours and created and created == len(session.records.principals):
        report.notes.append(
            "The realm lives in the state, and logins need it served: run `provision kdc serve`, or hand "
            "it to a permanent KDC with `provision kdc export --out DIR`."
        )
    is_trusted = any(aftermath.is_still_trusted(session, each) for each in report.withdrawals)
    return _summarise(session, report, applied=True, ok=report.is_finished and not is_trusted)


def of_stored_goal(session: Session, *, dry_run: bool) -> Summary:
    report = session.report
    stored = "All but what failed is stored" if report.failures else "Stored"
    begins = f"{stored}. The next `provision apply` or `provision build` begins it."
    report.notes.append("Nothing was stored." if dry_run else begins)
    return _summarise(session, report, applied=False, ok=not report.failures)


def _summarise(session: Session, work: Report, *, applied: bool, ok: bool) -> Summary:
    # A withdrawal already lists the principals that it deletes.
    listed = {Line(name, "delete principal") for each in work.withdrawals for name in each.deleted}
    lines = dict.fromkeys(Line(step.subject, step.summary) for step in work.steps if step.summary)
    steps = [line for line in lines if line not in listed]
    files = [FileLine(c.host, c.path, c.part, c.summary, c.diff, c.asks) for c in work.changes]
    limit = session.scope.limit
    touched = {line.host for line in files} | {wait.subject for wait in work.waits}
    return Summary(
        applied=applied,
        ok=ok,
        differs=bool(steps or files or work.withdrawals or work.waits),
        up_to_date=sum(name in session.desired.hosts and name not in touched for name in session.facts),
        offline=sorted(
            set(session.desired.hosts if limit is None else limit) - set(session.hosts_in_scope())
        ),
        withdrawals=work.withdrawals,
        steps=steps,
        files=list(dict.fromkeys(sorted(files, key=lambda line: (line.path, line.host)))),
        restarts=_restarts(session, work.restarts),
        waiting=_lines(work.waits),
        failures=[Line(*failure) for failure in sorted(work.failures.items())],
        notes=work.notes,
    )


def _lines(waits: list[Wait]) -> list[Line]:
    return list(dict.fromkeys(Line(wait.subject, wait.reason) for wait in waits))


def _restarts(session: Session, due: Mapping[str, Collection[str]]) -> list[Restart]:
    roles, hosts = session.desired.roles, defaultdict(list)
    for host, names in due.items():
        for role in names:
            hosts[role].append(host)
    ordered = sorted(hosts.keys() & roles.keys(), key=lambda role: (roles[role].restart_order or 0, role))
    return [Restart(role, sorted(hosts[role])) for role in ordered]


def _lockouts(session: Session) -> Iterator[str]:
    policies = defaultdict(list)
    for name, entry in session.entries.items():
        if entry.lockout_policy:
            policies[entry.lockout_policy].append(name)
    for policy, names in policies.items():
        yield f"One stale keytab can lock a principal out for all its holders ({policy}): {naming(names)}."
