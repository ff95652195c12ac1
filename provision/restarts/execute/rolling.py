"""Restarts daemons role by role and batch by batch, and goes on only while the cluster is healthy."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NoReturn

from provision.engine.outcome import DaemonRun
from provision.engine.run import Run
from provision.hosts.daemons import detached, restart_of
from provision.model.daemons import Health
from provision.model.desired import Hook
from provision.model.errors import HostError, ProvisionError
from provision.report.wording import naming
from provision.restarts.execute import looking
from provision.restarts.execute.looking import Seen
from provision.restarts.execute.tracking import run_as_daemon
from provision.restarts.pending import pending_restarts, roles_on
from provision.state.schema import Inspection, Restarting

_COMMAND_SECONDS = 300
_PEER_PATIENCE = 30  # For an election, or for replicas, that an earlier restart left under way.
_LONGEST_PAUSE = 5


class Stopped(Exception):
    """The cause is in the run's report."""


def due(run: Run) -> dict[str, list[str]]:
    """The hosts of each role, in the order of restarts. What an earlier run left half done comes first."""
    found: dict[str, list[str]] = {}
    for host, roles in sorted(pending_restarts(run.desired, run.records.state).items()):
        for role in roles if host in run.facts else ():
            found.setdefault(role, []).append(host)

    def place(role: str) -> tuple[bool, int, str]:
        is_begun = any(_key(host, role) in run.records.restarting for host in found[role])
        return not is_begun, run.desired.roles[role].restart_order or 0, role

    return {role: found[role] for role in sorted(found, key=place)}


def check_can_roll(run: Run) -> None:
    pending = pending_restarts(run.desired, run.records.state).items()
    found = [
        (host, role)
        for host, roles in pending
        for role, unread in roles.items()
        if any(each.stops_all for each in unread)
    ]
    if len(found) > 1:
        order = sorted(
            {role for _, role in found}, key=lambda role: run.desired.roles[role].restart_order or 0
        )
        raise ProvisionError(
            "The way in which daemons log in to each other has changed, so one that restarts could not talk "
            "to the rest. Nothing was restarted.\n"
            f"Stop the daemons on {naming({host for host, _ in found})}, and start them in this order: "
            f"{', '.join(order)}. Or run `provision restart --allow-outage`."
        )


def restart_all_at_once(run: Run) -> None:
    """All are on record first, as one daemon may exit when another goes. They get ready only at the end."""
    roles = sorted(due(run), key=lambda role: run.desired.roles[role].restart_order or 0)
    restarts = [RollingRestart(run, role) for role in roles]
    planned = [(each, *each.all_attempts()) for each in restarts]
    with run.records.transaction():
        for _, attempts, _ in planned:
            run.records.restarting.update({_key(each.host, each.role): each for each in attempts})
    for restart, _, unbegun in planned:
        restart.run_commands(unbegun)
        restart.wait_for(unbegun, is_ready=False)
    for restart, attempts, _ in planned:
        restart.finish(attempts)


def _key(host: str, role: str) -> str:
    return f"{role} {host}"


class RollingRestart:
    """Of one role's daemons."""

    def __init__(self, run: Run, role: str) -> None:
        self._run, self._name = run, role
        self._role, self._health = run.desired.roles[role], run.desired.roles[role].health
        self._ask = cache(self._ask_now) if run.dry_run else self._ask_now

    def carry_out(self) -> None:
        run = self._run
        while hosts := due(run).get(self._name):
            if begun := [host for host in hosts if _key(host, self._name) in run.records.restarting]:
                self._resume(begun)
                continue
            size = self._command(hosts[0]).batch
            candidates = hosts if self._health.active or self._health.keep else hosts[:size]
            seen = self._settled(candidates)
            if waiting := [host for host in due(run).get(self._name, ()) if host in seen]:
                attempts = {host: self._attempt(host, seen[host]) for host in waiting}
                self._restart([attempts[host] for host in self._next_batch(waiting, size, seen)], seen)

    def all_attempts(self) -> tuple[list[Restarting], list[Restarting]]:
        """And those of them for which no new process is running yet."""
        run = self._run
        seen = self._settled(due(run).get(self._name, ()))
        attempts = [
            run.records.restarting.get(_key(host, self._name)) or self._attempt(host, seen[host])
            for host in due(run).get(self._name, ())
        ]
        return attempts, [each for each in attempts if not self._is_new(each, seen[each.host])]

    def _is_new(self, attempt: Restarting, seen: Seen) -> bool:
        running = seen.names_of(self._name)
        return bool(running) and set(running).isdisjoint(attempt.processes)

    def _settled(self, hosts: Collection[str]) -> dict[str, Seen]:
        """A daemon may have been restarted or stopped since it was last seen."""
        found = {}
        for host, seen in looking.look(self._run, hosts, with_ports=hosts).items():
            if isinstance(seen, HostError):
                self._stop(host, f"could not look at its {self._name}: {seen}")
            looking.settle(self._run, host, seen)
            found[host] = seen
        return found

    def _command(self, host: str) -> Hook:
        """With no `command`, it is systemd's to restart."""
        desired = self._run.desired
        return (
            self._role.restart or desired.roles[roles_on(desired, host)[self._name]].restart or Hook("", 1, 0)
        )

    def _timeout(self, host: str) -> float:
        return self._command(host).timeout or self._health.timeout

    def _attempt(self, host: str, seen: Seen) -> Restarting:
        entries = [e for e in self._run.records.unread.get(host, ()) if e.role == self._name]
        materials = {each.material for each in entries}
        attempt = Restarting(
            host,
            self._name,
            seen.names_of(self._name),
            self._units(seen),
            listened=any(each.listens_on for each in seen.daemons.get(self._name, ())),
            # New settings may move a port, or close it.
            served=bool(seen.ports_of(self._name) or any(e.ports for e in entries))
            and "settings" not in materials,
            needs_certificate="keystore" in materials,
        )
        self._how(attempt)
        return attempt

    def _units(self, seen: Seen) -> tuple[str, ...]:
        """A daemon that cron or a manager's agent started is in their unit, which is not its to restart."""
        product = self._run.desired.catalogue.roles.get(self._name, ("",))[0]
        words = list(filter(None, [product, *self._name.split("-")]))
        others = {p.unit for role, found in seen.daemons.items() if role != self._name for p in found}
        own = seen.daemons.get(self._name, ())
        units = {p.unit for p in own if p.leads_unit or any(word in p.unit for word in words)} - others
        return tuple(sorted(units)) if all(p.unit and p.unit in units for p in own) else ()

    def _how(self, attempt: Restarting) -> str:
        command = self._command(attempt.host).command or (attempt.units and restart_of(attempt.units))
        if not command:
            self._stop(
                attempt.host,
                f"its {self._name} has no systemd unit of its own. Say how to restart it in "
                f"`roles.{self._name}.restart.command`, or restart it yourself",
            )
        return command

    def _next_batch(self, hosts: list[str], size: int, seen: Mapping[str, Seen]) -> list[str]:
        active = []
        if self._health.active and len(hosts) > 1:
            answers = self._script(self._health.active, hosts, seen)
            active = [host for host, error in answers.items() if not error]
        standing_by = [host for host in hosts if host not in active]
        return self._that_can_be_spared(standing_by[:size] or hosts[:1])

    def _that_can_be_spared(self, batch: list[str]) -> list[str]:
        run, keep = self._run, self._health.keep
        members = self._members() if keep else []
        if len(members) < 2:
            note = f"The {self._name} on {batch[0]} has no peer, so its service pauses while it restarts."
            run.report.notes.extend([note] if keep and note not in run.report.notes else [])
            return batch
        needed = {"one": 1, "majority": len(members) // 2 + 1}.get(keep or "", len(members) - 1)
        deadline = run.clock.now() + (0 if run.dry_run else min(_PEER_PATIENCE, self._timeout(batch[0])))
        while True:
            faults = self._faults_of([host for host in members if host != batch[0]])
            ready = {host for host, fault in faults.items() if not fault}
            for size in range(len(batch), 0, -1):
                if len(ready.difference(batch[:size])) >= needed:
                    return batch[:size]
            unready = {host: fault for host, fault in faults.items() if fault}
            if not unready or run.clock.now() >= deadline:
                causes = "".join(f" On {host}, {fault}." for host, fault in list(unready.items())[:3])
                advice = "Mend that first or, if" if unready else "If"
                self._stop(
                    batch[0],
                    f"its {self._name} was not restarted, as {needed} of the {len(members)} must stay "
                    f"ready, and {len(ready)} would.{causes} {advice} "
                    "the service may stop for a while, pass --allow-outage",
                )
            run.clock.sleep(_LONGEST_PAUSE)

    def _members(self) -> list[str]:
        hosts, inspections = self._run.desired.hosts, self._run.records.inspections
        return [
            host
            for host in hosts
            if self._name in hosts[host].roles
            or (
                self._name in roles_on(self._run.desired, host)
                and self._name in (inspections.get(host) or Inspection()).daemons
            )
        ]

    def _faults_of(self, hosts: list[str]) -> dict[str, str]:
        """Why each is not ready, or nothing."""
        run = self._run
        faults = {host: "the host is offline" for host in hosts if run.desired.hosts[host].offline}
        running = {}
        for host, seen in looking.look(run, [h for h in hosts if h not in faults], with_ports=()).items():
            if isinstance(seen, HostError):
                faults[host] = seen.about(host).rstrip(".")
            elif looking.can_be_found(run, self._name) and not seen.names_of(self._name):
                faults[host] = "it is not running"
            else:
                running[host] = seen
        answers = self._script(self._health.ready, running, running)
        return dict.fromkeys(hosts, "") | faults | {h: _not_ready(e) for h, e in answers.items() if e}

    def _script(
        self, script: str | None, hosts: Collection[str], seen: Mapping[str, Seen]
    ) -> dict[str, HostError | None]:
        known = tuple(h for h in hosts if seen[h].knows(self._name))
        return self._ask(script, known) if script and known else {}

    def _ask_now(self, script: str, hosts: tuple[str, ...]) -> dict[str, HostError | None]:
        return run_as_daemon(self._run, self._name, hosts, script, _COMMAND_SECONDS)

    def _resume(self, hosts: list[str]) -> None:
        run, seen = self._run, self._settled(hosts)
        for host in hosts:
            attempt = run.records.restarting[_key(host, self._name)]
            if self._is_new(attempt, seen[host]):
                self.finish([attempt])
            else:
                if seen[host].names_of(self._name):
                    self._that_can_be_spared([host])
                self._restart([attempt], seen)

    def _restart(self, attempts: list[Restarting], seen: Mapping[str, Seen]) -> None:
        run, hosts = self._run, [each.host for each in attempts]
        for host, error in self._script(None if run.dry_run else self._health.before, hosts, seen).items():
            if error:
                self._stop(host, f"its {self._name} could not be prepared, so it was not restarted: {error}")
        self.run_commands(attempts)
        self.finish(attempts)

    def run_commands(self, attempts: list[Restarting]) -> None:
        if not attempts:
            return
        run, hosts = self._run, [each.host for each in attempts]
        commands: dict[str, list[str]] = {}
        with run.records.transaction():
            for each in attempts:
                commands.setdefault(self._how(each), []).append(each.host)
                run.records.restarting[_key(each.host, self._name)] = each
            run.records.note(f"restart {self._name}", hosts)
        run.operator.tell(f"Restarting {self._name} on {naming(hosts)}.")
        for command, alike in commands.items():
            run.report.restarted.append(DaemonRun(self._name, alike, command))
            results = run.target.run(
                [*map(run.access, alike)], detached(command, self._name), self._timeout(alike[0])
            )
            failed = {
                host: f"the restart of its {self._name} failed: {error}" for host, error in results if error
            }
            self._stop_if(failed)
        run.served = None

    def finish(self, attempts: list[Restarting]) -> None:
        run = self._run
        self.wait_for(attempts, is_ready=True)
        with run.records.transaction():
            for each in attempts:
                entries = run.records.unread.get(each.host, ())
                # A daemon that an earlier run restarted may have missed a change since.
                left = [
                    e for e in entries if e.role != self._name or set(e.processes or ()) - set(each.processes)
                ]
                looking.store(run, each.host, left)
                del run.records.restarting[_key(each.host, self._name)]
                if roles := set(run.records.restarts.pop(each.host, ())) - {self._name}:
                    run.records.restarts[each.host] = tuple(roles)

    def wait_for(self, attempts: list[Restarting], *, is_ready: bool) -> None:
        """Until each has a new process that listens and, with `is_ready`, passes the playbook's check."""
        run, waiting = self._run, {each.host: each for each in attempts}
        if run.dry_run or not (attempts and looking.can_be_found(run, self._name)):
            return
        health = self._health if is_ready else Health()
        started, timeout, pause = run.clock.now(), self._timeout(attempts[0].host), 0.5
        rejoined: set[str] = set()
        steady: dict[str, tuple[str, ...]] = {}  # The processes of each that was ready at the last look.
        while waiting:
            run.clock.sleep(pause)
            pause, faults, up = min(1.5 * pause, _LONGEST_PAUSE), {}, {}
            for host, seen in looking.look(run, waiting, with_ports=waiting).items():
                if isinstance(seen, HostError):
                    faults[host] = seen.about(host).rstrip(".")
                elif fault := self._why_not_up(waiting[host], seen):
                    faults[host] = fault
                else:
                    up[host] = seen
            # One that crashes as it starts is seen once at most.
            stable = {host for host in up if steady.get(host) == up[host].names_of(self._name)}
            steady = {host: seen.names_of(self._name) for host, seen in up.items()}
            faults |= _failing(self._script(health.after, stable - rejoined, up))
            rejoined |= stable.difference(faults)
            faults |= _failing(self._script(health.ready, stable.difference(faults), up))
            for host in stable.difference(faults):
                del waiting[host]
            if run.clock.now() - started > timeout:
                late = f"its {self._name} was not ready {timeout:g} s after its restart: "
                self._stop_if({host: f"{late}{fault}. See its log" for host, fault in faults.items()})
                if run.clock.now() - started > timeout + 4 * _LONGEST_PAUSE:
                    self._stop_if(dict.fromkeys(waiting, f"{late}it keeps starting anew. See its log"))
            pause = 0.5 if up.keys() - stable else pause

    def _why_not_up(self, attempt: Restarting, seen: Seen) -> str:
        processes, ports = seen.daemons.get(self._name, ()), seen.ports_of(self._name)
        if not attempt.processes and attempt.served:  # Only its port has ever shown it.
            ports = seen.ports
        elif not processes:
            return "it is not running"
        if attempt.needs_certificate and not all(ports.values()):
            return "it still serves the old certificate"
        if not set(attempt.processes).isdisjoint(seen.names_of(self._name)):
            looking.settle(self._run, attempt.host, seen)  # The command may have made it reload.
            if any(each.role == self._name for each in self._run.records.unread.get(attempt.host, ())):
                return "the old process is still running"
        if attempt.served and not ports:
            return "its TLS port does not answer"
        return (
            "it listens on no port" if attempt.listened and not any(p.listens_on for p in processes) else ""
        )

    def _stop_if(self, causes: Mapping[str, str]) -> None:
        for host, cause in causes.items():
            self._run.fail(host, cause)
        if causes:
            raise Stopped

    def _stop(self, host: str, cause: str) -> NoReturn:
        self._run.fail(host, cause)
        raise Stopped


def _not_ready(error: HostError) -> str:
    return f"its health check fails: {str(error).rstrip('.')}"


def _failing(answers: Mapping[str, HostError | None]) -> dict[str, str]:
    return {host: _not_ready(error) for host, error in answers.items() if error}
