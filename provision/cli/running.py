"""Sets a run up, and shows its plan or its outcome."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import typer

from provision.cli import rendering
from provision.cli.output import complain, say, say_json
from provision.cli.project import Project
from provision.cli.terminal import Terminal
from provision.hosts.folder import FolderSite
from provision.hosts.site import Site
from provision.reconcile import summary
from provision.reconcile.loop import Loop
from provision.reconcile.report import Clock
from provision.reconcile.session import Session
from provision.reconcile.summary import Summary
from provision.reconcile.world import Scope
from provision.state.records import Records
from provision.transport.pool import Pool


@contextmanager
def run(
    project: Project, scope: Scope, terminal: Terminal, *, dry_run: bool, out: Path | None = None
) -> Iterator[Loop]:
    """A dry run works on a copy of the state, so it can store goals and plan for them."""
    with project.kdc(write=not dry_run) as (state, pool, kdc), closing(_site(pool, out)) as site:
        records = Records(state, bundles=scope.bundles)
        session = Session(project.desired, records, kdc, site, terminal, scope, Clock())
        terminal.describe = lambda plan: rendering.plan_text(summary.of_plan(session, plan), detail=False)
        try:
            yield Loop(session, dry_run=dry_run)
        except KeyboardInterrupt:
            complain("\nInterrupted." if dry_run else f"\nInterrupted. {_after_interruption(session)}")
            raise


def _after_interruption(session: Session) -> str:
    goals = (session.records.principals.get(name) for name in session.principals)
    if any(record and record.rotation and record.rotation.allow_gap for record in goals):
        return "Some hosts may lack their new keys, and cannot log in. Run `provision apply` now."
    return "The cluster works as it is, and `provision apply` carries on."


def _site(pool: Pool, out: Path | None) -> Site:
    if out:
        return FolderSite(out)
    from provision.hosts.remote import SshSite

    return SshSite(pool)


def finish(loop: Loop, *, as_json: bool, detail: bool = False) -> None:
    """Converges, or in a dry run shows the plan. Exits 1 if anything failed or is unfinished."""
    if loop.dry_run:
        show(summary.of_plan(loop.session, loop.plan()), as_json=as_json, detail=detail)
    else:
        loop.tell = complain if as_json else say
        report = loop.converge()
        if isinstance(loop.session.site, FolderSite):
            loop.session.site.keep_only(loop.session.world().members())
        show(summary.of_report(loop.session, report), as_json=as_json, detail=detail)


def show(result: Summary, *, as_json: bool, detail: bool) -> None:
    if as_json:
        say_json(result)
    else:
        say(rendering.report_text(result, detail) if result.applied else rendering.plan_text(result, detail))
        if trouble := rendering.trouble_text(result, detail):
            complain(trouble)
    if not result.ok:
        raise typer.Exit(1)
