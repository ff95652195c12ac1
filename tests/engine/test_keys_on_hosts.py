"""Keys that a host should not have without someone's consent: found ones, and other hosts'."""

import pytest

from keystore import keytab
from provision.model.value import replace
from provision.report.status import status
from provision.state.schema import Inspection
from tests.engine.simulation import (
    CONF,
    ETL,
    H1,
    H2,
    KEYSTORE,
    REALM,
    SHARED_KEYTAB,
    TRUSTSTORE,
    Cluster,
    Kdc,
    PickingKdc,
    accepts,
)

ADMIN, CLONE, ONLY_H1 = f"admin/admin@{REALM}", "clone.sim.test", "/etc/reports.keytab"


def principals_on(cluster, host):
    return {entry.principal for entry in cluster.entries(host)}


def naming_admin(*paths):
    return [{"path": path, "principals": ["admin/admin"], "hosts": [H1]} for path in paths]


def with_admin():
    cluster = Cluster(2, tls=False, keytabs=[])
    cluster.apply()
    cluster.kdc.create([ADMIN], [18])
    cluster.sections["keytabs"] = naming_admin("/etc/a.keytab")
    return cluster


def test_a_found_key_needs_consent_for_each_keytab_and_only_once():
    cluster = with_admin()
    assert [ADMIN in line.text for line in cluster.plan().files if line.needs_consent] == [True]
    assert not cluster.apply(consents=False).is_finished
    assert ADMIN not in principals_on(cluster, H1)
    assert cluster.apply().is_finished
    cluster.kdc.rekey_behind_our_back(ADMIN)
    del cluster.files[H1]["/etc/a.keytab"]
    assert cluster.apply(consents=False).is_finished
    assert ADMIN in cluster.logins(cluster.entries(H1))
    cluster.sections["keytabs"] = naming_admin("/etc/a.keytab", "/etc/b.keytab")
    assert not cluster.apply(consents=False).is_finished
    assert "/etc/b.keytab" not in cluster.files[H1]


def test_a_found_key_that_was_never_delivered_leaves_no_trace():
    cluster = with_admin()
    cluster.apply(consents=False)
    cluster.sections["keytabs"] = []
    assert cluster.apply(consents=False).is_finished
    assert status(cluster.desired, cluster.records, 0).unfinished == []
    cluster.adopt("*")
    assert cluster.kdc.entry(ADMIN).mark is None


@pytest.mark.parametrize("is_genuine", [True, False])
def test_only_the_key_itself_in_that_keytab_spares_the_consent(is_genuine):
    cluster = with_admin()
    cluster.sections["keytabs"] = [{"path": SHARED_KEYTAB, "principals": ["etl"], "hosts": [H1]}]
    cluster.apply()
    key = cluster.kdc.entry(ADMIN).keys[0].secret.value if is_genuine else bytes(32)
    entries = [*keytab.decode(cluster.read(H1, SHARED_KEYTAB)), keytab.Entry(ADMIN, 1, 18, key)]
    cluster.put(H1, SHARED_KEYTAB, keytab.encode(entries))
    cluster.sections["keytabs"][0]["principals"].append("admin/admin")
    assert cluster.apply(consents=False).is_finished == is_genuine
    assert (ADMIN in cluster.logins(cluster.entries(H1))) == is_genuine


def cloned(kdc=Kdc):
    keytabs = [
        {"path": SHARED_KEYTAB, "principals": ["etl"], "hosts": ["all"]},
        {"path": ONLY_H1, "principals": ["reports"], "hosts": [H1]},
    ]
    cluster = Cluster(2, kdc_kind=kdc, tls=False, keytabs=keytabs)
    cluster.apply()
    cluster.clone(H1, CLONE)
    return cluster, cluster.entries(CLONE)


def test_a_clone_is_stripped_of_the_other_hosts_keys_and_they_are_rotated():
    cluster, disk = cloned()
    assert cluster.add(CLONE).is_finished
    assert principals_on(cluster, CLONE) == set(cluster.desired.hosts[CLONE].principals)
    assert (cluster.logins(disk), ONLY_H1 in cluster.files[CLONE], cluster.faults()) == ({ETL}, False, [])
    assert not cluster.plan().differs


@pytest.mark.parametrize("kdc", [Kdc, PickingKdc])
@pytest.mark.parametrize("consents", [True, False])
def test_a_stolen_clone_keeps_no_key_that_the_cluster_accepts(kdc, consents):
    cluster, disk = cloned(kdc)
    cluster.hosts.append(CLONE)
    cluster.apply(consents=consents)
    assert consents or cluster.entries(CLONE) == disk
    assert cluster.remove(CLONE, compromised=True).is_finished
    assert {entry.key for entry in disk}.isdisjoint(entry.key for entry in cluster.entries(H1))
    assert (cluster.logins(disk), len(cluster.logins(cluster.entries(H1)))) == (set(), 5)


@pytest.mark.parametrize("is_applied_first", [True, False])
def test_a_clone_that_an_older_release_added_is_noticed(is_applied_first, monkeypatch):
    cluster, disk = cloned()
    with monkeypatch.context() as patch:
        patch.setattr("provision.kerberos.stray_keys.strays", lambda files, host: {})
        cluster.add(CLONE)
    deployments = cluster.records.deployments
    deployments[CLONE] = replace(deployments[CLONE], searched=False)
    if is_applied_first:
        assert not cluster.apply(consents=False, limit=frozenset([CLONE])).is_finished
    assert cluster.remove(CLONE, compromised=True).is_finished
    assert cluster.logins(disk) == set()


@pytest.mark.parametrize("trust", ["ca", "pinned"])
def test_the_certificate_that_a_stolen_clone_came_with_is_distrusted(trust):
    cluster = Cluster(2, trust=trust)
    cluster.apply()
    cluster.clone(H1, CLONE)
    keystore = cluster.read(CLONE, KEYSTORE)
    assert cluster.add(CLONE).is_finished
    assert cluster.remove(CLONE, compromised=True).is_finished
    assert not accepts(cluster.read(H2, TRUSTSTORE), keystore)
    assert accepts(cluster.read(H2, TRUSTSTORE), cluster.read(H1, KEYSTORE))


def test_a_host_cannot_have_a_key_rotated_by_naming_it():
    cluster, path = Cluster(2, tls=False), f"{CONF}/hdfs.keytab"
    cluster.apply()
    forged = keytab.Entry(f"hdfs/{H1}@{REALM}", 1, 18, bytes(32))
    cluster.put(H2, path, keytab.encode([*keytab.decode(cluster.read(H2, path)), forged]))
    assert cluster.apply().revocations == []


@pytest.mark.parametrize("is_stolen", [True, False])
def test_the_cookie_secret_that_a_clone_came_with_is_replaced(is_stolen):
    cluster, path = Cluster(2, hadoop={}), f"{CONF}/http-cookie.secret"
    cluster.apply()
    cluster.clone(H1, CLONE)
    cloned_secret, other = cluster.read(CLONE, path), cluster.read(H2, path)
    cluster.hosts.append(CLONE)
    report = cluster.apply(consents=not is_stolen)
    if is_stolen:
        report = cluster.remove(CLONE, compromised=True)
    assert (report.is_finished, H1 in report.restarts) == (True, True)
    assert (cluster.read(H1, path) == cloned_secret, cluster.read(H2, path) == other) == (False, True)


@pytest.mark.parametrize("is_stripped", [True, False])
def test_a_removed_clone_is_said_to_hold_only_the_keys_that_it_still_has(is_stripped):
    cluster, _ = cloned()
    cluster.hosts.append(CLONE)
    seen = {ONLY_H1: (f"reports@{REALM}",), "/root/x.keytab": ("x@ELSEWHERE",)}
    cluster.records.inspections[CLONE] = Inspection(other_keys=seen)
    cluster.apply(consents=is_stripped)
    cluster.remove(CLONE, compromised=True)
    said = " ".join(cluster.summary.notes)
    assert (f"in {ONLY_H1}:" in said, "in /root/x.keytab:" in said) == (not is_stripped, True)
