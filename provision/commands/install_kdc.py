"""kdc install. The KDCs are proven before anything points at them, and every step may be repeated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from provision.commands.apply import Apply
from provision.commands.project import Project
from provision.commands.runner import Runner
from provision.desired.layers import access_to_kdc
from provision.engine.guards import check_realm_name
from provision.engine.outcome import Clock, Operator
from provision.engine.snapshot import Scope
from provision.hosts.remote import RemoteHosts
from provision.hosts.rewriting import Changes, edits_for, rewrite
from provision.inventory.editing import set_kdc
from provision.kdc.contract import Kdc
from provision.kdc.embedded import dump, live, serving
from provision.kdc.embedded.backend import FileKdc
from provision.kdc.kadmin.backend import KadminKdc
from provision.kdc.permanent import replicas, settings
from provision.kdc.permanent.machine import Facts, Machine, reaching
from provision.kdc.permanent.plan import Roles, plan_for, roles_for
from provision.kdc.permanent.record import installation_in, save_installation
from provision.kerberos.key_matching import is_current, known_keys
from provision.model.errors import KdcError, ProvisionError
from provision.model.files import SettingsFile
from provision.model.kerberos import Mark
from provision.model.observed import HostFacts, Query
from provision.model.ssh_target import SshTarget
from provision.model.value import Secret, replace
from provision.recovery.execute.doubts import why_avoided
from provision.report.wording import naming
from provision.restarts.execute.tracking import writing_settings
from provision.restarts.pending import pending_restarts
from provision.state.fence import fenced
from provision.state.records import Records
from provision.state.schema import KdcInstallation
from provision.state.store import Scratch, State
from provision.transport.pool import Pool

KRB5_CONF, SYSTEM_KEYTAB = "/etc/krb5.conf", "/etc/krb5.keytab"
FIRST_CHANGE_SECONDS = 30
REACH_SECONDS = 120
Step = tuple[str, Callable[[], None]]


class Installer:
    """Making one looks at the machines and the hosts, and changes nothing."""

    def __init__(
        self,
        project: Project,
        state: State,
        pool: Pool,
        operator: Operator,
        named: Sequence[str],
        remove: Sequence[str],
        saved_dump: bytes | None,
    ) -> None:
        self._state, self._records, self._dump = state, Records(state), saved_dump
        self._hosts = fenced(RemoteHosts(pool), state.check_lock)
        self._before, self._known = project, installation_in(state)
        self._operator = operator
        self.failures: dict[str, str] = {}
        check_realm_name(project.desired, self._records.cluster)
        roles = roles_for(project.desired.kdc, self._known, named, remove)
        self._machines = {
            name: fenced(
                Machine(access_to_kdc(project.inventory, name), project.desired.kdc.realm, pool),
                state.check_lock,
            )
            for name in (*roles.servers, *roles.leaving)
        }
        self._plan = plan_for(roles, self._inspect(roles), self._known, has_dump=saved_dump is not None)
        self._roles, self._primary = roles, self._machines[roles.primary]
        self._project = self._edited(project)
        self._settings = self._project.desired.kdc
        self._kdc = fenced(KadminKdc(self._settings, pool), state.check_lock)
        if self._plan.loads and saved_dump is None:
            self._check_file_realm()
        orders, failures = edits_for(self._hosts, self._profiles(), 0o644)
        self.failures = failures | self.failures
        self.switching = [order.access.name for order in orders if order.access.name not in self.failures]

    def steps(self) -> Iterator[Step]:
        roles, plan, realm = self._roles, self._plan, self._settings.realm
        if roles.former not in ("", roles.primary):
            last = "hands over its last changes" if plan.drains else "may have changes that will be lost"
            yield f"Put {roles.primary} in the place of {roles.former}, which {last}.", self._promote
        if self._dump is not None:
            source = "the dump" if plan.loads else "its own database, not the dump"
        else:
            source = f"the realm {realm} from the state" if plan.loads else "its own database"
        yield self._setting_up(roles.primary, f"the primary, with {source}"), self._set_up_primary
        for name in roles.servers[1:]:
            role = f"a replica, whose database is replaced by that of {roles.primary}"
            yield self._setting_up(name, role), partial(self._set_up_replica, self._machines[name])
        yield "Prove that changes reach the replicas, and that the hosts reach new KDCs.", self._prove
        for name in roles.leaving:
            how = "Stop the KDC on" if name in plan.facts else "Without being able to stop it, give up"
            yield f"{how} {name}, and delete its principals.", partial(self._retire, name)
        yield (
            f"Name these KDCs in {self._project.path}, with {roles.primary} as the primary.",
            self._hand_over,
        )
        if self.switching:
            yield f"Name them in the krb5.conf of {naming(self.switching)}.", self._switch_hosts
        yield f"Check that {roles.primary} has the keys that the hosts hold.", self._compare_keys

    def notes(self) -> Iterator[str]:
        """For afterwards."""
        roles = self._roles
        replicas = f", with {naming(roles.servers[1:])} following it" if roles.servers[1:] else ""
        yield f"{roles.primary} is the primary KDC of {self._settings.realm}{replicas}. No key has changed."
        if pending := pending_restarts(self._project.desired, self._records.state):
            yield (
                f"Daemons on {naming(pending)} have to restart to read their settings, which name the KDCs. "
                "Run `provision restart`."
            )
        if live.exists(live.folder_of(self._state)):
            yield "Once no daemon needs it, stop `provision kdc serve`. Until then, no key can be rotated."
        for name in roles.leaving:
            stop = "" if name in self._plan.facts else " Do not let its KDC start again."
            yield f"{name} still has the realm's keys: wipe its disk, or add it again as a replica.{stop}"
        if self._plan.loads:
            yield (
                "The state has the master key: run `provision backup` now. It does not have the database, so "
                f"also keep copies of `kdb5_util dump` from {roles.primary}."
            )

    def _inspect(self, roles: Roles) -> dict[str, Facts]:
        facts = {}
        for name in roles.servers:
            if reason := why_avoided(self._records, name):
                raise ProvisionError(f"{name}: {reason}")
            try:
                facts[name] = self._machines[name].inspect()
            except KdcError as error:
                gone = f" If it is gone, pass `--remove {name}`." if name in roles.before[1:] else ""
                gone = (
                    " If it is gone, name a replica first to promote that." if name == roles.former else gone
                )
                raise KdcError(f"{error}\nNothing was changed.{gone}") from None
        for name in (name for name in roles.leaving if not why_avoided(self._records, name)):
            with suppress(KdcError):
                facts[name] = self._machines[name].inspect()
        return facts

    def _edited(self, project: Project) -> Project:
        primary = self._roles.primary
        values: dict[str, object] = {
            "backend": "kadmin.local",
            "host": primary,
            "servers": self._roles.servers,
            "kdc_conf": self._plan.facts[primary].layout.kdc_conf,
            "installed": True,
        }
        if project.inventory.document.kdc.admin_server and primary != self._roles.former:
            values["admin_server"] = primary
        edited = project.edit(lambda text: set_kdc(text, values))
        edited.follow(self._state)
        return edited

    def _check_file_realm(self) -> None:
        """As `apply` would: with a lost or stale state, the hosts would be switched to keys they lack."""
        serving.check_none_staged(self._state)
        loop = self._runner(self._before, FileKdc(self._before.desired.kdc, self._state)).preview_loop()
        loop.observe()
        self.failures |= loop.run.report.failures

    def _runner(self, project: Project, kdc: Kdc) -> Runner:
        command = Apply(Scope(parts=frozenset(["keytabs"])))
        return Runner(project, command, self._operator, self._state, kdc, self._hosts, Clock())

    def _setting_up(self, name: str, role: str) -> str:
        facts = self._plan.facts[name]
        if (facts.stamp.term, facts.stamp.primary) == (self._plan.term, self._roles.primary):
            return f"Bring the settings and the services of the KDC on {name} up to date, and prove a login."
        kdc, admin, propagation = facts.layout.units
        other = admin if name == self._roles.primary else propagation
        return (
            f"Make {name} {role}: write its settings and master key in {facts.layout.config} and its own "
            f"keys in {SYSTEM_KEYTAB}, start {kdc} and {other}, and prove a login."
        )

    def _promote(self) -> None:
        former = self._machines[self._roles.former]
        if self._plan.drains:
            self._drain(former)  # While that can still fail with nothing stopped.
        if former.name in self._plan.facts:
            former.leave_other_role(is_primary=False)
        if self._plan.drains:
            self._drain(former)
        self._remember(primary=self._primary.name)

    def _drain(self, former: Machine) -> None:
        try:
            if not replicas.follows(former, self._primary, 0):
                self._primary.start("kpropd")
                former.push_to(self._primary)
        except KdcError as error:
            raise KdcError(
                f"{error}\nTo go on without its last changes, pass `--remove {former.name}`."
            ) from None

    def _set_up_primary(self) -> None:
        primary, stash = self._primary, self._stash.value
        self._remember()  # The master key is on record before any machine has it.
        self._records.note("kdc install", self._roles.servers)
        has_changed = self._configure(primary)
        if self._plan.loads:
            entries = {} if self._dump else FileKdc(self._settings, Scratch(self._state)).whole_realm()
            primary.load(self._dump or dump.encode(self._settings.realm, entries, stash, {}))
        self._give_keys(primary)
        primary.start("krb5kdc")
        primary.start("kadmind", afresh=has_changed or self._plan.loads)
        primary.prove_login(at_kadmind=True)

    def _set_up_replica(self, replica: Machine) -> None:
        has_changed = self._configure(replica)
        self._give_keys(replica)
        replica.start("kpropd", afresh=True)  # After an outage it would wait for minutes.
        if has_changed or not replicas.follows(self._primary, replica, 0):
            self._primary.push_to(replica)
        replica.start("krb5kdc")
        replica.prove_login()

    def _configure(self, machine: Machine) -> bool:
        """Whether its daemons may be running on other settings."""
        facts, stash = self._plan.facts[machine.name], self._stash.value
        machine.leave_other_role(is_primary=machine is self._primary)
        files = settings.files_of(self._settings, facts.layout, machine.name)
        has_changed = self._rewrite(machine, {facts.layout.stash: lambda _: stash, **files})
        return has_changed or facts.stamp != self._plan.stamp_of(machine.name)

    def _give_keys(self, machine: Machine) -> None:
        """On one of the cluster's hosts, the host/ key is a copy, which rotations keep current."""
        names = settings.own_principals(self._settings.realm, machine.name)
        mark = Mark(self._records.identity, self._settings.cluster)
        for name in set(names).difference(self._kdc.observe(names)):
            is_held = name in self._project.desired.holders
            _raise_for(self._kdc.create([name], self._settings.enctypes, mark if is_held else None).refused)
        records = filter(None, map(self._records.principals.get, names))
        staged = [key.secret for record in records for key in known_keys(record)]
        self._rewrite(machine, {SYSTEM_KEYTAB: partial(settings.with_keys, self._kdc.observe(names), staged)})

    def _rewrite(self, machine: Machine, changes: Changes) -> bool:
        changed, failures = rewrite(self._hosts, {machine.access: changes}, 0o600)
        _raise_for(failures)
        return bool(changed)

    def _prove(self) -> None:
        primary, roles = self._primary, self._roles
        if roles.servers[1:]:
            primary.make_a_change()
        for name in roles.servers[1:]:
            if not replicas.follows(primary, self._machines[name], FIRST_CHANGE_SECONDS):
                raise KdcError(
                    f"A change on {primary.name} did not reach {name}. Check that it can reach ports 88 and "
                    f"{settings.PROPAGATION_PORT} there, and that their clocks agree."
                )
        hosts = [access for access in self._profiles() if access.name not in self.failures]
        for server in (name for name in roles.servers if name not in roles.before):
            answers = self._hosts.run(hosts, reaching(self._settings.realm, server), REACH_SECONDS)
            if cut_off := {name: error for name, error in answers if error}:
                raise KdcError(
                    f"The KDC on {server} does not answer {naming(sorted(cut_off))} "
                    f"({cut_off[min(cut_off)].about(min(cut_off))}). Open its port 88 to them."
                )

    def _retire(self, name: str) -> None:
        if name in self._plan.facts:
            self._machines[name].retire()
        own = settings.own_principals(self._settings.realm, name)
        refused = self._kdc.delete(
            [each for each in own if each not in self._project.desired.holders]
        ).refused
        _raise_for(refused)

    def _hand_over(self) -> None:
        """The state goes first: from then on it refuses an inventory that names another primary."""
        with self._state.transaction():
            self._remember(primary=self._primary.name)
            FileKdc(self._settings, self._state).hand_over()
            identity = self._kdc.identity if self._records.cluster.kdc_identity else ""
            self._records.cluster = replace(self._records.cluster, kdc_identity=identity)
        for name in self._roles.servers:
            self._machines[name].stamp(self._plan.stamp_of(name))
        self._remember(term=self._plan.term)
        if self._project.inventory.document != self._before.inventory.document:
            self._project.save()

    def _switch_hosts(self) -> None:
        profiles = {
            access: each for access, each in self._profiles().items() if access.name in self.switching
        }
        run = self._runner(self._project, self._kdc).run
        with writing_settings(run, [name for name in self.switching if name in self._records.deployments]):
            self.failures |= rewrite(self._hosts, profiles, 0o644)[1]

    def _compare_keys(self) -> None:
        """A dump, or a replica that was promoted, may be older than the keytabs."""
        records = ((name, self._records.principals.get(name)) for name in self._project.desired.holders)
        in_use = {
            name: (*record.current, *(record.staged.keys if record.staged else ()))
            for name, record in records
            if record and record.keys
        }
        entries = self._kdc.observe(in_use)
        if old := [n for n, keys in in_use.items() if not (n in entries and is_current(entries[n], keys))]:
            self.failures[self._primary.name] = f"its database lacks the keys in use for {naming(old)}."

    def _profiles(self) -> dict[SshTarget, Changes]:
        """Each host's krb5.conf, and each KDC's, which kprop reads."""
        change = partial(settings.naming_kdcs, self._settings.realm, self._settings.servers)
        paths = {name: (self._machines[name].access, {KRB5_CONF}) for name in self._roles.servers}
        for name, host in self._project.desired.hosts.items():
            if not (host.offline or why_avoided(self._records, name)):
                files = (file for file in host.files if isinstance(file, SettingsFile))
                paths.setdefault(name, (host.access, set()))[1].update(
                    f.path for f in files if f.syntax == "krb5"
                )
        return {access: dict.fromkeys(each, change) for access, each in paths.values()}

    def _remember(self, **changes: object) -> None:
        stored = installation_in(self._state) or KdcInstallation(self._stash)
        save_installation(self._state, replace(stored, stash=self._stash, **changes))

    @cached_property
    def _stash(self) -> Secret:
        """A primary in service has the last word, as an administrator may have changed the master key."""
        facts = self._plan.facts[self._primary.name]
        if not facts.stamp.term:
            return self._known.stash if self._known else Secret(dump.new_stash(self._settings.realm))
        ((_, found),) = self._hosts.observe([Query(self._primary.access, {facts.layout.stash: None})])
        file = found.files.get(facts.layout.stash) if isinstance(found, HostFacts) else None
        if file and file.content:
            return Secret(file.content.value)
        if self._known and not facts.stash:
            return self._known.stash
        raise KdcError(f"{self._primary.name}: could not read the master key, {facts.layout.stash}.")


def _raise_for(failures: Mapping[str, str]) -> None:
    if failures:
        raise KdcError("\n".join(f"{name}: {cause}" for name, cause in failures.items()))
