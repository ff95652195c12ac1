"""A plan or a report as the operator sees it. It holds no secret, so it can be printed or saved."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import msgspec

from provision.engine.outcome import Report
from provision.engine.reasons import Reason
from provision.engine.run import Run
from provision.engine.steps import CreatePrincipal, Plan, Step, Wait
from provision.files.restarts import roles_to_restart
from provision.kdc import retiring
from provision.model.value import replace
from provision.report import phrases, residual_access
from provision.report.wording import naming
from provision.state.schema import Revocation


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
    revocations: list[Revocation] = msgspec.field(name="withdrawals")
    steps: list[Line]
    files: list[FileLine]
    restarts: list[Restart]  # In order.
    waiting: list[Line]
    failures: list[Line]
    notes: list[str]


def of_plan(run: Run, plan: Plan) -> Summary:
    due = retiring.overdue(run.records, run.clock.now()) if run.scope.whole else {}
    notes = [*run.report.notes, *_lockouts(run)]
    work = Report(
        steps=[*plan.steps, *(Step(each.principal, Reason.DROP_OLD_KEYS) for each in due.values())],
        changes=plan.changes,
        revocations=[*run.report.revocations, *plan.revocations],
        restarts=dict(roles_to_restart(run.desired, plan.changes)),
        failures=run.report.failures,
        waits=plan.waits,
        notes=notes,
    )
    return _summarise(run, work, applied=False, ok=not work.failures)


def of_report(run: Run, report: Report) -> Summary:
    # One that was repeated with more urgency differs at most in its files.
    told = dict.fromkeys(replace(each, paths=()) for each in (*report.reminders, *report.revocations))
    for host, facts in residual_access.of(run, told):
        report.notes.append("\n  ".join([f"What {host} can still do:", *facts]))
    created = sum(isinstance(step, CreatePrincipal) for step in report.steps)
    if run.kdc.abilities.is_ours and created and created == len(run.records.principals):
        report.notes.append(
            "The realm lives in the state, and logins need it served: run `provision kdc serve`, or hand "
            "it to a permanent KDC with `provision kdc export --out DIR`."
        )
    is_trusted = any(residual_access.is_still_trusted(run, each) for each in report.revocations)
    return _summarise(run, report, applied=True, ok=report.is_finished and not is_trusted)


def of_stored_goal(run: Run, *, dry_run: bool) -> Summary:
    report = run.report
    stored = "All but what failed is stored" if report.failures else "Stored"
    begins = f"{stored}. The next `provision apply` or `provision build` begins it."
    report.notes.append("Nothing was stored." if dry_run else begins)
    return _summarise(run, report, applied=False, ok=not report.failures)


def _summarise(run: Run, work: Report, *, applied: bool, ok: bool) -> Summary:
    # A withdrawal already lists the principals that it deletes.
    listed = {Line(name, phrases.STEPS[Reason.DELETE]) for each in work.revocations for name in each.deleted}
    lines = dict.fromkeys(
        Line(step.subject, phrases.STEPS[step.reason]) for step in work.steps if step.reason
    )
    steps = [line for line in lines if line not in listed]
    files = [
        FileLine(c.host, c.path, c.part, phrases.of_change(c), phrases.diff_of(c), c.needs_consent)
        for c in work.changes
    ]
    limit = run.scope.limit
    touched = {line.host for line in files} | {wait.subject for wait in work.waits}
    return Summary(
        applied=applied,
        ok=ok,
        differs=bool(steps or files or work.revocations or work.waits),
        up_to_date=sum(name in run.desired.hosts and name not in touched for name in run.facts),
        offline=sorted(set(run.desired.hosts if limit is None else limit) - set(run.hosts_in_scope())),
        revocations=work.revocations,
        steps=steps,
        files=list(dict.fromkeys(sorted(files, key=lambda line: (line.path, line.host)))),
        restarts=_restarts(run, work.restarts),
        waiting=_lines(work.waits),
        failures=[Line(*failure) for failure in sorted(work.failures.items())],
        notes=work.notes,
    )


def _lines(waits: list[Wait]) -> list[Line]:
    return list(dict.fromkeys(Line(wait.subject, phrases.of_wait(wait)) for wait in waits))


def _restarts(run: Run, due: Mapping[str, Collection[str]]) -> list[Restart]:
    roles, hosts = run.desired.roles, defaultdict(list)
    for host, names in due.items():
        for role in names:
            hosts[role].append(host)
    ordered = sorted(hosts.keys() & roles.keys(), key=lambda role: (roles[role].restart_order or 0, role))
    return [Restart(role, sorted(hosts[role])) for role in ordered]


def _lockouts(run: Run) -> Iterator[str]:
    policies = defaultdict(list)
    for name, entry in run.entries.items():
        if entry.lockout_policy:
            policies[entry.lockout_policy].append(name)
    for policy, names in policies.items():
        yield f"One stale keytab can lock a principal out for all its holders ({policy}): {naming(names)}."
