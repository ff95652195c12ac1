"""Any order of adding, removing, rotating, outages, crashes, wrong clocks, restores and clones."""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from provision.commands.krbtgt import RotateKrbtgt
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from provision.model.value import Secret
from provision.pki.pool import POOL_SIZE
from provision.state.schema import Deployment
from tests.engine.simulation import (
    HERE,
    KEYSTORE,
    KRBTGT,
    RELOAD_SECONDS,
    TRUSTSTORE,
    Cluster,
    Crash,
    Kdc,
    PickingKdc,
    SecretiveKdc,
    accepts,
    neighbour_of,
    working_cluster,
)

crashes = st.none() | st.integers(0, 40)
picks = st.integers(0, 9)


class Life(RuleBasedStateMachine):
    cluster = None

    @initialize(trust=st.sampled_from(["ca", "pinned"]))
    def start(self, trust):
        self.cluster = working_cluster(3, trust=trust)
        self.added = 0
        self.stolen = []
        self.roots = set()

    def attempt(self, crash, operation):
        self.cluster.steps_left = crash
        started, left_behind = self.cluster.clock.time, set(self.cluster.excused)
        try:
            with suppress(Crash):
                operation()
        except ProvisionError as error:
            assert self.cluster.skews and "clock" in str(error)
        self.cluster.steps_left = None
        assert self.cluster.clock.time < started + 3600
        if left_behind - self.cluster.excused:  # It has caught up once its daemons have reloaded.
            self.cluster.clock.sleep(RELOAD_SECONDS)

    def pick(self, number):
        return self.cluster.hosts[number % len(self.cluster.hosts)]

    @precondition(lambda self: len(self.cluster.hosts) < 5)
    @rule(crash=crashes)
    def add(self, crash):
        self.added += 1
        self.cluster.hosts.append(f"new{self.added}.sim.test")
        self.attempt(crash, self.cluster.apply)

    @precondition(lambda self: len(self.cluster.hosts) > 2)
    @rule(number=picks, crash=crashes)
    def remove(self, number, crash):
        host = self.pick(number)
        keystore = self.cluster.files[host].get(KEYSTORE)
        self.stolen.append((self.cluster.entries(host), keystore))
        self.attempt(crash, lambda: self.cluster.remove(host))
        if (record := self.cluster.records.hosts.get(host)) and not record.tombstone:
            self.attempt(None, lambda: self.cluster.remove(host))  # It was killed before it stored its goal.

    @rule(glob=st.sampled_from(["*", "etl", "hdfs/*"]), crash=crashes, undone=st.integers(0, 2))
    def rotate_keys(self, glob, crash, undone):
        self.cluster.kdc.undoes = undone
        self.attempt(crash, lambda: self.cluster.rotate_keys(glob))

    @rule(crash=crashes)
    def rotate_certs(self, crash):
        self.attempt(crash, self.cluster.rotate_certs)

    @precondition(lambda self: self.cluster.sections["tls"]["trust"] == "ca")
    @rule(crash=crashes)
    def rotate_ca(self, crash):
        self.attempt(crash, self.cluster.rotate_ca)

    @rule(crash=crashes)
    def change_trust_mode(self, crash):
        tls = self.cluster.sections["tls"]
        tls["trust"] = "ca" if tls["trust"] == "pinned" else "pinned"
        self.attempt(crash, self.cluster.apply)

    @rule(number=picks)
    def go_down_or_come_up(self, number):
        self.cluster.down ^= {self.pick(number)}

    @rule(number=picks)
    def go_offline_or_come_back(self, number):
        self.cluster.offline ^= {self.pick(number)}
        self.cluster.excused.add(self.pick(number))

    @rule(ahead=st.sampled_from([-30 * DAY, -600, 7200, 400 * DAY]))
    def our_clock_goes_wrong(self, ahead):
        self.cluster.skews[HERE] = ahead

    @rule(number=picks, ahead=st.sampled_from([-DAY, 1200, 9000 * DAY]))
    def a_hosts_clock_goes_wrong(self, number, ahead):
        self.cluster.skews[self.pick(number)] = ahead

    @precondition(lambda self: self.cluster.skews)
    @rule()
    def clocks_are_corrected(self):
        self.cluster.skews.clear()

    @rule(days=st.sampled_from([0, 0.5, 2, 280]), crash=crashes)
    def cron(self, days, crash):
        self.cluster.clock.sleep(days * DAY)
        self.attempt(crash, lambda: self.cluster.apply(consents=False))

    @invariant()
    def nothing_is_broken(self):
        assert self.cluster.faults() == []
        self.roots |= {root.fingerprint for root in self.cluster.records.cluster.roots}
        assert len(self.roots) <= 1

    def teardown(self):
        if not (cluster := self.cluster):
            return
        cluster.down.clear()
        cluster.skews.clear()
        cluster.offline.clear()
        cluster.watching = False
        report = cluster.apply(consents=False)
        assert report.is_finished, report
        cluster.clock.sleep(2 * DAY)
        assert cluster.apply(consents=False).is_finished
        assert cluster.faults() == []
        for host in cluster.hosts:
            assert len(cluster.entries(host)) == 5
            assert len(cluster.logins(cluster.entries(host))) == 4
            assert len(cluster.trusted(host)) == (
                POOL_SIZE if cluster.sections["tls"]["trust"] == "ca" else len(cluster.hosts)
            )
        for entries, keystore in self.stolen:
            assert cluster.logins(entries) == set()
            assert not (
                keystore and accepts(cluster.read(cluster.hosts[0], TRUSTSTORE), keystore.content.value)
            )


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=60, stateful_step_count=14)


class SharedRealm(RuleBasedStateMachine):
    """Restores of the KDC, clones and a neighbour. Logins may fail meanwhile, but not after exit 0."""

    cluster = None

    @initialize(kdc=st.sampled_from([Kdc, SecretiveKdc, PickingKdc]))
    def start(self, kdc):
        self.cluster = cluster = Cluster(kdc_kind=kdc, tls=False, cluster="prod")
        self.neighbour = neighbour_of(cluster, cluster="dev")
        self.seen, self.retired, self.added = set(), set(), 0
        cluster.kdc.create([KRBTGT], [18])
        assert cluster.apply().is_finished
        assert self.neighbour.apply().is_finished
        cluster.do(RotateKrbtgt())
        self.dumps = [cluster.kdc.dump()]

    def in_use(self):
        entries, theirs = self.cluster.kdc.dump(), self.neighbour.desired.holders
        return {(name, entry.keys[0].secret) for name, entry in entries.items() if name not in theirs}

    def attempt(self, crash, operation):
        cluster, self.seen = self.cluster, self.seen | self.in_use()
        theirs = {name: cluster.kdc.entry(name) for name in self.neighbour.desired.holders}
        cluster.steps_left = crash
        with suppress(Crash):
            if operation().is_finished and cluster.run.scope.whole:
                self.check_all_is_well()
        cluster.steps_left = None
        assert theirs == {name: cluster.kdc.entry(name) for name in theirs}

    def check_all_is_well(self):
        cluster = self.cluster
        for host in cluster.hosts:
            assert cluster.logins(cluster.entries(host)) == set(cluster.desired.hosts[host].principals)
        assert {name for name, _ in self.in_use()} == {KRBTGT, *cluster.desired.holders}
        assert self.retired.isdisjoint(self.in_use())
        self.retired |= self.seen - self.in_use()

    def pick(self, number):
        return self.cluster.hosts[number % len(self.cluster.hosts)]

    @rule()
    def dump(self):
        self.dumps.append(self.cluster.kdc.dump())

    @rule(number=picks, crash=crashes)
    def load(self, number, crash):
        self.seen |= self.in_use()
        self.cluster.kdc.load(self.dumps[number % len(self.dumps)])
        self.attempt(crash, lambda: self.cluster.apply(consents=False))

    @precondition(lambda self: len(self.cluster.hosts) < 5)
    @rule(original=st.none() | picks, crash=crashes)
    def add(self, original, crash):
        self.added += 1
        if original is not None:
            self.cluster.clone(self.pick(original), f"new{self.added}.sim.test")
        self.cluster.hosts.append(f"new{self.added}.sim.test")
        self.attempt(crash, self.cluster.apply)

    @precondition(lambda self: len(self.cluster.hosts) > 2)
    @rule(number=picks, crash=crashes)
    def remove_as_stolen(self, number, crash):
        cluster, host = self.cluster, self.pick(number)
        if cluster.records.deployments.get(host, Deployment()).searched:
            self.retired |= {(entry.principal, Secret(entry.key)) for entry in cluster.entries(host)}
        self.attempt(crash, lambda: cluster.remove(host, compromised=True))
        if host in cluster.hosts:
            self.attempt(None, lambda: cluster.remove(host, compromised=True))

    @rule(glob=st.sampled_from(["*", "etl"]), compromised=st.booleans(), crash=crashes)
    def rotate_keys(self, glob, compromised, crash):
        self.attempt(crash, lambda: self.cluster.rotate_keys(glob, compromised=compromised, allow_gap=True))

    @rule(compromised=st.booleans(), crash=crashes)
    def rotate_krbtgt(self, compromised, crash):
        self.attempt(crash, lambda: self.cluster.do(RotateKrbtgt(compromised=compromised)))

    @rule()
    def the_neighbour_adopts_and_rotates_everything(self):
        ours = self.in_use()
        self.neighbour.adopt("*")
        assert self.neighbour.rotate_keys(compromised=True).is_finished
        assert self.in_use() == ours

    @rule(number=picks)
    def go_down_or_come_up(self, number):
        self.cluster.down ^= {self.pick(number)}

    @rule(days=st.sampled_from([0, 2, 30]), crash=crashes)
    def cron(self, days, crash):
        self.cluster.clock.sleep(days * DAY)
        self.attempt(crash, lambda: self.cluster.apply(consents=False))

    def teardown(self):
        if cluster := self.cluster:
            cluster.down.clear()
            cluster.apply()
            # On a KDC that picks its keys, those that a clone held wait for consent to the gap.
            if cluster.summary.failures:
                cluster.rotate_keys(allow_gap=True)
            report = cluster.apply(consents=False)
            assert report.is_finished, report
            self.check_all_is_well()
            assert self.neighbour.apply(consents=False).is_finished


TestSharedRealm = SharedRealm.TestCase
TestSharedRealm.settings = settings(max_examples=30, stateful_step_count=12)
