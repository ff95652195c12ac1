"""Runs a command: for real, or on stand-ins to show all that it would do."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from provision.commands.command import Command
from provision.commands.project import Project
from provision.engine.consent import USUAL_MAX_REMOVALS, Consent
from provision.engine.loop import Loop, Work
from provision.engine.outcome import Clock, Operator
from provision.engine.run import Run
from provision.hosts.folder import BuildFolder
from provision.hosts.target import Target
from provision.kdc.contract import Kdc
from provision.model.errors import UsageError
from provision.report import summary
from provision.report.summary import Summary
from provision.state.records import Records
from provision.state.store import Scratch, State


@contextmanager
def runner_for(
    project: Project, command: Command, operator: Operator, *, write: bool, out: Path | None = None
) -> Iterator["Runner"]:
    project = command.edited(project)
    try:
        recover = command.scope_in(project).recover  # Bad arguments are refused before any state is made.
    except UsageError:
        if not project.desired.kdc.cluster:
            raise
        recover = False  # Only its state tells what a named cluster's principals are called.
    with project.cluster(write=write, out=out, recover=recover) as cluster:
        yield Runner(project, command, operator, *cluster)


class Runner:
    def __init__(
        self,
        project: Project,
        command: Command,
        operator: Operator,
        state: State,
        kdc: Kdc,
        target: Target,
        clock: Clock,
    ) -> None:
        self.command = command
        self.left_out: Collection[str] = ()
        self._project = project
        self._state = state
        self._is_under_way = False
        project.follow(state)
        scope = command.scope_in(project)
        self.run = Run(
            project.desired, Records(state, bundles=scope.bundles), kdc, target, operator, scope, clock
        )

    def carry_out(self, max_removals: int = USUAL_MAX_REMOVALS, reviewed: Work | None = None) -> Summary:
        loop = self.loop(max_removals, reviewed)
        self.start(loop)
        self._is_under_way = True
        return self.finish(loop)

    def preview(self) -> Summary:
        """Of the command or, once its goal is stored, of what is left of it."""
        loop = self.preview_loop()
        if self._is_under_way:
            loop.observe()
        else:
            self.start(loop)
        return self.finish(loop)

    def loop(self, max_removals: int = USUAL_MAX_REMOVALS, reviewed: Work | None = None) -> Loop:
        return self._loop(self.run, max_removals, reviewed)

    def preview_loop(self) -> Loop:
        from provision.engine.preview import PreviewClock, PreviewHosts, PreviewKdc, PreviewOperator

        real, scope = self.run, self.command.scope_in(self._project)
        run = Run(
            real.desired,
            Records(Scratch(self._state), bundles=scope.bundles),
            PreviewKdc(real.kdc, real.desired.kdc),
            PreviewHosts(real.target),
            PreviewOperator(real.operator),
            scope,
            PreviewClock(real.clock),
            dry_run=True,
        )
        return self._loop(run, USUAL_MAX_REMOVALS, None)

    def start(self, loop: Loop) -> None:
        self.command.start(loop, self._project)

    def finish(self, loop: Loop) -> Summary:
        run = loop.run
        if self.command.later:
            return summary.of_stored_goal(run)
        loop.converge()
        if isinstance(run.target, BuildFolder):
            run.target.keep_only(run.snapshot().members())
        return summary.of_preview(run) if run.dry_run else summary.of_report(run)

    def _loop(self, run: Run, max_removals: int, reviewed: Work | None) -> Loop:
        run.left_out = self.left_out
        return Loop(run, Consent(run, self.command.consenting(), max_removals, self.preview), reviewed)
