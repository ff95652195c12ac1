"""restart."""

from contextlib import suppress

from provision.commands.command import Command
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.snapshot import Scope
from provision.model.errors import ProvisionError
from provision.model.files import Part
from provision.restarts.execute.rolling import (
    RollingRestart,
    Stopped,
    check_can_roll,
    due,
    restart_all_at_once,
)

# A key rotation takes three restarts of a daemon that reads its keytab once, and a change of issuer two.
_MOST_ROUNDS = 8
_ROLLING = "This restarts the daemons that need it, a batch at a time."
_AT_ONCE = "This restarts all of a role's daemons that need it at once, so their services stop for a while."


class Restart(Command, frozen=True, kw_only=True):
    limit: frozenset[str] | None = None
    allow_outage: bool = False

    def scope_in(self, project: Project) -> Scope:
        """Only work on keys needs the KDC, and that seldom waits for a restart."""
        desired = project.desired
        parts: list[Part] = ["tls"]
        if any(role.reloads.keytab is not True for role in desired.roles.values()):
            parts.append("keytabs")
        return Scope(self.limit, frozenset(parts), restarts=True)

    def start(self, loop: Loop, project: Project) -> None:
        run = loop.run
        if not run.records.cluster.realm:
            raise ProvisionError("Nothing has been installed yet. Run `provision apply` first.")
        loop.observe()
        loop.tracker.look()
        if not self.allow_outage:
            check_can_roll(run)
        has_consent = False
        with suppress(Stopped):
            for _ in range(_MOST_ROUNDS):
                if not due(run):
                    loop.advance()
                if due(run) and not has_consent:
                    loop.consent.require(_AT_ONCE if self.allow_outage else _ROLLING)
                    has_consent = True
                    loop.advance()  # Or a daemon might start on files that are about to change.
                if not (roles := due(run)):
                    if not (has_consent or run.report.failures):
                        run.report.notes.append(
                            f"No daemon {'on these hosts ' * bool(self.limit)}needs a restart."
                        )
                    return
                if self.allow_outage:
                    restart_all_at_once(run)
                else:
                    for role in roles:
                        RollingRestart(run, role).carry_out()
            for hosts in due(run).values():
                run.fail(hosts[0], "its daemons need a restart again after each one")
