"""Any order of adding, removing, rotating, outages, crashes, wrong clocks and lost KDC writes."""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from tests.engine.simulation import HERE, KEYSTORE, TRUSTSTORE, Crash, accepts, working_cluster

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
        started = self.cluster.clock.time
        try:
            with suppress(Crash):
                operation()
        except ProvisionError as error:
            assert self.cluster.skews and "clock" in str(error)
        self.cluster.steps_left = None
        assert self.cluster.clock.time < started + 3600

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
                1 if cluster.sections["tls"]["trust"] == "ca" else len(cluster.hosts)
            )
        for entries, keystore in self.stolen:
            assert cluster.logins(entries) == set()
            assert not (
                keystore and accepts(cluster.read(cluster.hosts[0], TRUSTSTORE), keystore.content.value)
            )


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=60, stateful_step_count=14)
