"""Sets a run up, and shows its plan or its outcome."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import typer

from provision.cli.output import complain, say, say_json
from provision.cli.terminal import Terminal
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.outcome import Clock
from provision.engine.run import Run
from provision.engine.snapshot import Scope
from provision.hosts.folder import BuildFolder
from provision.hosts.target import Target
from provision.report import summary
from provision.report import text as rendering
from provision.report.summary import Summary
from provision.state.records import Records
from provision.transport.pool import Pool


@contextmanager
def started(
    project: Project, scope: Scope, terminal: Terminal, *, dry_run: bool, out: Path | None = None
) -> Iterator[Loop]:
    """A dry run works on a copy of the state, so it can store goals and plan for them."""
    with project.kdc(write=not dry_run) as (state, pool, kdc), closing(_site(pool, out)) as target:
        records = Records(state, bundles=scope.bundles)
        run = Run(project.desired, records, kdc, target, terminal, scope, Clock())
        terminal.describe = lambda plan: rendering.plan_text(summary.of_plan(run, plan), detail=False)
        try:
            yield Loop(run, dry_run=dry_run)
        except KeyboardInterrupt:
            complain("\nInterrupted." if dry_run else f"\nInterrupted. {_after_interruption(run)}")
            raise


def _after_interruption(run: Run) -> str:
    goals = (run.records.principals.get(name) for name in run.principals)
    if any(record and record.rotation and record.rotation.allow_gap for record in goals):
        return "Some hosts may lack their new keys, and cannot log in. Run `provision apply` now."
    return "The cluster works as it is, and `provision apply` carries on."


def _site(pool: Pool, out: Path | None) -> Target:
    if out:
        return BuildFolder(out)
    from provision.hosts.remote import RemoteHosts

    return RemoteHosts(pool)


def finish(loop: Loop, *, as_json: bool, detail: bool = False) -> None:
    """Converges, or in a dry run shows the plan. Exits 1 if anything failed or is unfinished."""
    if loop.dry_run:
        show(summary.of_plan(loop.run, loop.plan()), as_json=as_json, detail=detail)
    else:
        loop.tell = complain if as_json else say
        report = loop.converge()
        if isinstance(loop.run.target, BuildFolder):
            loop.run.target.keep_only(loop.run.snapshot().members())
        show(summary.of_report(loop.run, report), as_json=as_json, detail=detail)


def show(result: Summary, *, as_json: bool, detail: bool) -> None:
    if as_json:
        say_json(result)
    else:
        say(rendering.report_text(result, detail) if result.applied else rendering.plan_text(result, detail))
        if trouble := rendering.trouble_text(result, detail):
            complain(trouble)
    if not result.ok:
        raise typer.Exit(1)
