"""restart."""

from provision.commands.command import Command
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.snapshot import Scope
from provision.model.errors import ProvisionError
from provision.model.files import Part
from provision.restarts.execute.health import Stopped
from provision.restarts.execute.rolling import check_can_roll, due, restart_all_at_once, restart_in_batches

# A key rotation takes three restarts of a daemon that reads its keytab once, and a change of issuer two.
_MOST_ROUNDS = 8
_ROLLING = "This restarts the daemons that need it, a batch at a time."
_AT_ONCE = "This restarts all of a role's daemons that need it at once, so their services stop for a while."


class Restart(Command, frozen=True, kw_only=True):
    limit: frozenset[str] | None = None
    allow_outage: bool = False

    def scope_in(self, project: Project) -> Scope:
        """Only work on keys needs the KDC, and that seldom waits for a restart."""
        parts: list[Part] = ["tls"]
        if any(role.reloads.keytab is not True for role in project.desired.roles.values()):
            parts.append("keytabs")
        return Scope(self.limit, frozenset(parts), restarts=True)

    def start(self, loop: Loop, project: Project) -> None:
        run = loop.run
        if not run.records.cluster.realm:
            raise ProvisionError("Nothing has been installed yet. Run `provision apply` first.")
        loop.observe()
        loop.tracker.look()
        if not due(run):
            loop.advance()  # Work that was waiting for a restart by hand may call for another.
        if not due(run):
            if not run.report.failures:
                run.report.notes.append(f"No daemon {'on these hosts ' * bool(self.limit)}needs a restart.")
            return
        if not self.allow_outage:
            check_can_roll(run)
        loop.consent.require(_AT_ONCE if self.allow_outage else _ROLLING)
        try:
            self._restart_until_done(loop)
        except Stopped as stopped:
            for host, cause in stopped.causes.items():
                run.fail(host, cause)

    def _restart_until_done(self, loop: Loop) -> None:
        for _ in range(_MOST_ROUNDS):
            loop.advance()  # First, or a daemon might start on files that are about to change.
            if not (left := due(loop.run)):
                return
            (restart_all_at_once if self.allow_outage else restart_in_batches)(loop.run)
        raise Stopped(
            {hosts[0]: f"its {role} needs a restart again after each one" for role, hosts in left.items()}
        )
