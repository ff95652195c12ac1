"""Any order of thefts, rotations, crashes, and restores of the state and of hosts' disks.

A secret counts as retired once a finished run has left it unused. None is ever in use again after a run
that finishes, and after such a run everything works.
"""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from provision.commands.remove_node import ReplaceNodes
from provision.commands.rotate_tls import RotatePasswords
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from tests.engine import restoring
from tests.engine.simulation import KEYSTORE, TRUSTSTORE, Crash, Kdc, PickingKdc, chain_in, working_cluster

crashes = st.none() | st.integers(0, 30)
picks = st.integers(0, 9)
ROTATIONS = {
    "keys": lambda cluster: cluster.rotate_keys(allow_gap=True),
    "stolen keys": lambda cluster: cluster.rotate_keys("etl", compromised=True),
    "certs": lambda cluster: cluster.rotate_certs(),
    "passwords": lambda cluster: cluster.do(RotatePasswords()),
    "issuer": lambda cluster: cluster.sections["tls"]["trust"] == "ca" and cluster.rotate_ca(),
}


class LifeWithRestores(RuleBasedStateMachine):
    cluster, has_moved_machine = None, False

    @initialize(trust=st.sampled_from(["ca", "pinned"]), kdc=st.sampled_from([Kdc, PickingKdc]))
    def start(self, trust, kdc):
        self.cluster = working_cluster(4, trust=trust, kdc_kind=kdc)
        self.cluster.watching = False
        self.backups, self.disks, self.loot = [], [], {}
        self.seen, self.retired = self.in_use(), set()
        self.back_up()

    def in_use(self):
        cluster, found = self.cluster, set()
        for host in cluster.hosts:
            found |= {entry.key for entry in cluster.entries(host)} | cluster.trusted(host)
            found |= {
                chain_in(cluster.read(host, KEYSTORE))[0],
                *cluster.records.hosts[host].passwords.values(),
            }
        return found

    def apply(self, crash=None):
        cluster = self.cluster
        cluster.steps_left = crash
        try:
            try:
                return cluster.apply()
            except ProvisionError as error:
                assert "--recover" in str(error)
                return cluster.apply(recover=True)
        finally:
            cluster.steps_left = None

    def finish(self):
        """As an operator would, who follows the remedies that are printed."""
        cluster = self.cluster
        report = self.apply()
        for host in [host for host in cluster.hosts if host in report.failures]:
            if host in self.loot:
                assert "stolen" in report.failures[host]
                cluster.hosts.remove(host)
            elif "delete the file" in report.failures[host]:  # From a time that no ledger here has seen.
                assert self.has_moved_machine
                del cluster.files[host][KEYSTORE], cluster.files[host][TRUSTSTORE]
            else:
                assert "node replace" in report.failures[host]
                cluster.files[host].clear()
                cluster.do(ReplaceNodes(hosts=(host,)))
        assert report.is_finished or self.apply().is_finished, cluster.run.report
        now = self.in_use()
        assert now.isdisjoint(self.retired)
        self.retired |= self.seen - now
        self.seen = now
        cluster.clock.sleep(60)
        cluster.excused.clear()
        # A rotation with a gap, or for a theft, voids tickets on purpose.
        assert [fault for fault in cluster.faults() if "live ticket" not in fault] == []
        assert not any(cluster.logins(entries) for _, entries in self.loot.values())

    @rule()
    def back_up(self):
        self.backups.append(restoring.backup(self.cluster))
        self.disks.append({host: dict(self.cluster.files[host]) for host in self.cluster.hosts})

    @rule(what=st.sampled_from(list(ROTATIONS)), crash=crashes, is_backed_up=st.booleans())
    def rotate(self, what, crash, is_backed_up):
        self.cluster.steps_left = crash
        with suppress(Crash):
            ROTATIONS[what](self.cluster)
        self.cluster.steps_left = None
        if is_backed_up:
            self.back_up()
        self.finish()

    @precondition(lambda self: len(self.cluster.hosts) > 2)
    @rule(number=picks)
    def steal(self, number):
        cluster = self.cluster
        host = cluster.hosts[number % len(cluster.hosts)]
        self.loot[host] = dict(cluster.files[host]), cluster.entries(host)
        cluster.remove(host, compromised=True)
        self.finish()

    @rule(number=picks, way=st.sampled_from([*restoring.RESTORES, restoring.COPIED_BACK]), crash=crashes)
    def restore(self, number, way, crash):
        self.has_moved_machine |= way == restoring.NEW_MACHINE
        restoring.bring_back(self.cluster, self.backups[number % len(self.backups)], way)
        with suppress(Crash):
            self.apply(crash)
        self.finish()
        assert self.cluster.target.contacted.isdisjoint(self.loot)

    @rule(number=picks, host=picks)
    def put_a_disk_back(self, number, host):
        name = self.cluster.hosts[host % len(self.cluster.hosts)]
        restoring.put_back(self.cluster, name, self.disks[number % len(self.disks)][name])
        self.finish()

    @rule()
    def let_tickets_run_out(self):
        self.cluster.clock.sleep(2 * DAY)
        self.finish()

    @invariant()
    def thieves_get_nothing(self):
        assert all(self.cluster.files[host] == files for host, (files, _) in self.loot.items())


TestLifeWithRestores = LifeWithRestores.TestCase
TestLifeWithRestores.settings = settings(max_examples=25, stateful_step_count=8)
