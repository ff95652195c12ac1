"""apply, build and rollback."""

from provision.commands.command import Command
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.snapshot import Scope
from provision.files.execute.records import set_rolled_back


class Apply(Command, frozen=True):
    scope: Scope

    def scope_in(self, project: Project) -> Scope:
        return self.scope

    def consenting(self) -> None:
        return None

    def start(self, loop: Loop, project: Project) -> None:
        loop.observe()


class Rollback(Command, frozen=True):
    limit: frozenset[str] | None = None

    def scope_in(self, project: Project) -> Scope:
        return Scope(self.limit, frozenset(["settings"]))

    def start(self, loop: Loop, project: Project) -> None:
        loop.observe()
        loop.consent.require(
            "This removes provision's settings, so daemons that restart will run without security."
        )
        set_rolled_back(loop.run, True)
