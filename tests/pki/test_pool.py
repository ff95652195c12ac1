"""The pool of issuers, with the real commands on the simulated cluster."""

from collections import Counter

import pytest

from keystore.describing import describe
from keystore.fingerprint import fingerprint
from provision.commands.remove_node import RemoveNodes
from provision.commands.rotate_tls import RotateIssuer, RotateRoot
from provision.engine.reasons import Reason
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from provision.pki.pool import IN_USE, POOL_SIZE, generation_needed
from provision.report.status import status
from tests.engine import restoring
from tests.engine.simulation import H1, H2, H3, KEYSTORE, TRUSTSTORE, accepts, chain_in, working_cluster
from tests.pki.pools import NEW, RELEASES, as_released, keystores, large_cluster


def issuers_in_use(cluster):
    return Counter(fingerprint(chain_in(each)[1]) for each in keystores(cluster).values())


def all_accept(cluster, truststore):
    return all(accepts(truststore, each) for each in keystores(cluster).values())


def accepted_by(cluster, keystore):
    return [host for host in cluster.hosts if accepts(cluster.read(host, TRUSTSTORE), keystore)]


def status_of(cluster):
    return status(cluster.desired, cluster.records, cluster.clock.time)


def test_a_removal_reissues_one_host_in_sixteen_and_writes_each_truststore_once():
    cluster = large_cluster(3 * IN_USE)
    before = keystores(cluster)
    assert list(issuers_in_use(cluster).values()) == [3] * IN_USE
    assert len(accepted_by(cluster, before[H3])) == 3 * IN_USE
    assert cluster.remove(H3).is_finished
    assert sum(each != before[host] for host, each in keystores(cluster).items()) == 2
    assert accepted_by(cluster, before[H3]) == []
    assert len(cluster.versions[H1, TRUSTSTORE]) == 2
    assert (len(issuers_in_use(cluster)), len(cluster.trusted(H1))) == (IN_USE, POOL_SIZE)
    kinds = Counter(row.kind for row in status_of(cluster).certificates)
    assert (kinds["issuer"], kinds["spare"], status_of(cluster).unfinished) == (IN_USE, 2 * IN_USE, [])


def test_a_host_that_is_down_holds_up_only_a_removal_under_its_own_issuer():
    cluster = working_cluster()
    removed = cluster.read(H3, KEYSTORE)
    cluster.down.add(H2)
    cluster.remove(H3)
    assert accepted_by(cluster, removed) == [H2]
    assert f"is accepted by {H2}," in cluster.summary.notes[-1]


def test_a_restart_is_due_while_a_process_still_knows_spares():
    cluster = large_cluster(2 * IN_USE + 1)
    first, loaded = cluster.read(H1, TRUSTSTORE), cluster.records.cluster.generation
    for removals in range(1, IN_USE + 2):
        cluster.remove(cluster.hosts[-1])
        assert (generation_needed(cluster.run.snapshot()) > loaded) == (removals > IN_USE)
    assert all_accept(cluster, first)


@pytest.mark.parametrize(
    "command", [RotateIssuer(compromised=True), RotateRoot(overlap_days=30, compromised=True)]
)
def test_after_a_theft_of_the_state_the_spares_go_too(command):
    cluster = working_cluster()
    cluster.do(RotateRoot(overlap_days=30))
    stolen = cluster.trusted(H1)
    assert cluster.do(command).is_finished
    assert all(stolen.isdisjoint(cluster.trusted(host)) for host in cluster.hosts)


def test_rotate_ca_drops_the_issuers_in_use_and_keeps_the_spares():
    cluster = working_cluster()
    pool, used = cluster.trusted(H1), issuers_in_use(cluster).keys()
    assert cluster.rotate_ca().is_finished
    assert pool - cluster.trusted(H1) == used


def test_rotate_ca_also_drops_spares_that_no_longer_fit_the_inventory():
    cluster = working_cluster()
    cluster.sections["tls"]["subject"] = {"O": "Example"}
    assert cluster.rotate_ca().is_finished
    assert all("O=Example" in describe(each.certificate).subject for each in cluster.records.anchors.values())


@pytest.mark.parametrize("cause", ["a new root", "a new root after an upgrade", "old age"])
def test_the_next_pool_is_in_the_truststores_long_before_it_signs(cause):
    cluster = as_released(RELEASES[-1]) if "upgrade" in cause else working_cluster()
    first, used = cluster.read(H1, TRUSTSTORE), issuers_in_use(cluster)
    if "root" in cause:
        cluster.do(RotateRoot(overlap_days=180))
    else:
        cluster.clock.sleep(1160 * DAY)
        cluster.apply(consents=False)
    early = cluster.read(H1, TRUSTSTORE)
    assert issuers_in_use(cluster) == used
    cluster.clock.sleep(181 * DAY)
    assert cluster.apply(consents=False).is_finished
    assert (all_accept(cluster, early), all_accept(cluster, first)) == (True, False)
    assert len(cluster.trusted(H1)) == POOL_SIZE


@pytest.mark.parametrize("release", RELEASES)
def test_an_older_cluster_gets_its_pool_with_consent_and_keeps_its_issuer(release):
    cluster = as_released(release)
    old, before = cluster.read(H1, TRUSTSTORE), keystores(cluster)
    assert "apply --yes" in " ".join(status_of(cluster).notes)
    assert not cluster.apply(consents=False).is_finished
    assert cluster.read(H1, TRUSTSTORE) == old
    assert cluster.apply().is_finished
    assert (len(cluster.trusted(H1)), keystores(cluster)) == (POOL_SIZE + 1, before)
    assert "`provision rotate ca` spreads" in " ".join(status_of(cluster).notes)
    cluster.hosts.append(NEW)
    cluster.clock.sleep(300 * DAY)
    assert cluster.apply(consents=False).is_finished
    assert all_accept(cluster, old)
    assert cluster.rotate_ca().is_finished
    assert len(issuers_in_use(cluster)) == len(keystores(cluster))
    assert "share one issuer" not in " ".join(status_of(cluster).notes)


@pytest.mark.parametrize("has_pool", [False, True])
def test_a_removal_from_an_older_cluster_drops_the_issuer_that_all_shared(has_pool):
    cluster = as_released(RELEASES[-1])
    removed = cluster.read(H2, KEYSTORE)
    if has_pool:
        cluster.apply()
    assert cluster.remove(H2).is_finished
    assert (accepted_by(cluster, removed), len(cluster.trusted(H1))) == ([], POOL_SIZE)


def test_the_removal_of_a_clone_ends_the_certificate_that_it_came_with():
    cluster = working_cluster()
    copied, other = cluster.read(H1, KEYSTORE), cluster.read(H2, KEYSTORE)
    cluster.watching = False
    cluster.clone(H1, NEW)
    cluster.hosts.append(NEW)
    cluster.apply()
    cluster.remove(NEW)
    assert (accepted_by(cluster, copied), cluster.read(H2, KEYSTORE)) == ([], other)


@pytest.mark.parametrize("way", restoring.RESTORES)
@pytest.mark.parametrize("is_seen", [False, True])
def test_a_restored_state_ends_a_certificate_whose_issuer_it_never_chose(way, is_seen):
    cluster = working_cluster()
    backup, cluster.watching = restoring.backup(cluster), False
    cluster.hosts += ["other.sim.test", NEW]
    cluster.apply()
    stolen = cluster.read(NEW, KEYSTORE)
    restoring.bring_back(cluster, backup, way)
    cluster.hosts.append(NEW)
    if is_seen:
        cluster.apply()
    cluster.remove(NEW, compromised=True)
    assert accepted_by(cluster, stolen) == []
    assert (cluster.read(H1, KEYSTORE) == cluster.versions[H1, KEYSTORE][0][1]) == is_seen


def test_a_restore_does_not_undo_the_retirement_of_stolen_spares():
    cluster = working_cluster()
    backup, stolen = restoring.backup(cluster), cluster.trusted(H1)
    cluster.do(RotateIssuer(compromised=True, later=True))
    restoring.bring_back(cluster, backup, restoring.SAME_MACHINE)
    assert cluster.apply().is_finished
    assert stolen.isdisjoint(cluster.trusted(H1))


def test_after_a_restore_rotate_ca_ends_the_certificates_of_hosts_that_it_does_not_know():
    cluster = working_cluster()
    backup = restoring.backup(cluster)
    cluster.add(NEW)
    restoring.bring_back(cluster, backup, restoring.SAME_MACHINE)
    assert cluster.rotate_ca().is_finished
    assert accepted_by(cluster, cluster.read(NEW, KEYSTORE)) == []


def test_a_run_with_nothing_to_do_makes_and_changes_nothing():
    cluster = working_cluster()
    assert Reason.ADD_SPARES in {step.reason for step in cluster.do(RemoveNodes(hosts=(H3,))).steps}
    for _ in range(2):
        report = cluster.apply(consents=False)
        assert (report.is_finished, report.steps, report.changes, report.pauses) == (True, [], [], [])
        cluster.clock.sleep(60)
    assert all(each.distributed for each in cluster.records.anchors.values())


@pytest.mark.parametrize("dropped", ["the issuer of an older release", "one issuer while another is stuck"])
def test_an_old_copy_of_the_state_with_no_ledger_does_not_trust_a_removed_host_again(dropped):
    if dropped == "the issuer of an older release":
        cluster = as_released(RELEASES[-1])
        cluster.apply()
    else:
        cluster = working_cluster(5)
        cluster.target.stuck_ports[H1] = {9865: chain_in(cluster.read(H1, KEYSTORE))[0]}
        cluster.rotate_ca()
    backup, removed, cluster.watching = restoring.backup(cluster), cluster.read(H2, KEYSTORE), False
    cluster.remove(H2)
    restoring.bring_back(cluster, backup, restoring.COPIED_TO_NEW_MACHINE)
    with pytest.raises(ProvisionError, match="--recover"):
        cluster.apply()
    assert not accepts(cluster.read(H1, TRUSTSTORE), removed)
