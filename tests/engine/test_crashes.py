"""Every operation, killed after each of its single changes: nothing breaks, and `apply` finishes it."""

from contextlib import suppress
from itertools import count

import pytest

from tests.engine.simulation import (
    KEYSTORE,
    REALM,
    RELOAD_SECONDS,
    TRUSTSTORE,
    Cluster,
    Crash,
    accepts,
    working_cluster,
)

NEW, GONE = "new.sim.test", "h2.sim.test"


def add(cluster):
    return cluster.add(NEW)


def is_added(cluster, _):
    return len(cluster.logins(cluster.entries(NEW))) == 4 and KEYSTORE in cluster.files[NEW]


def is_removed(cluster, before):
    distrusted = not accepts(cluster.read(cluster.hosts[0], TRUSTSTORE), before["keystore"])
    return distrusted and not cluster.logins(before["entries"]) and not cluster.files[GONE]


def keys_are_new(cluster, before):
    kvno = cluster.kdc.entry(f"etl@{REALM}").keys[0].kvno
    return not cluster.logins(before["entries"]) and kvno == 3


def certificate_is_new(cluster, before):
    return cluster.read(GONE, KEYSTORE) != before["keystore"]


def only_new_certificates_are_trusted(cluster, before):
    trusting = [cluster.read(host, TRUSTSTORE) for host in cluster.hosts]
    return not any(accepts(each, before["keystore"]) for each in trusting) and len(cluster.trusted(GONE)) == 2


def issuer_is_new(cluster, before):
    return not accepts(cluster.read(GONE, TRUSTSTORE), before["keystore"])


OPERATIONS = [
    ("ca", add, is_added),
    ("pinned", add, is_added),
    ("ca", lambda cluster: cluster.remove(GONE), is_removed),
    ("pinned", lambda cluster: cluster.remove(GONE), is_removed),
    ("ca", Cluster.rotate_keys, keys_are_new),
    ("ca", Cluster.rotate_certs, certificate_is_new),
    ("pinned", Cluster.rotate_certs, only_new_certificates_are_trusted),
    ("ca", Cluster.rotate_ca, issuer_is_new),
]


@pytest.mark.parametrize(("trust", "operation", "is_done"), OPERATIONS)
def test_killed_at_every_step(trust, operation, is_done):
    for step in count():
        cluster = working_cluster(2, trust=trust)
        before = {"entries": cluster.entries(GONE), "keystore": cluster.read(GONE, KEYSTORE)}
        cluster.steps_left = step
        try:
            assert operation(cluster).is_finished
        except Crash:
            if operation is not add and not cluster.has_stored_a_goal():
                operation(cluster)
            report = cluster.apply(consents=False)
            assert report.is_finished, (step, report)
        assert is_done(cluster, before), step
        assert not [name for name in cluster.kdc.whole_realm() if "trial" in name]
        if cluster.steps_left is not None:
            break
    assert step > 5


@pytest.mark.parametrize("trust", ["ca", "pinned"])
def test_a_host_put_back_at_any_step_of_its_removal_gets_none_of_its_old_secrets(trust):
    for step in count():
        cluster = working_cluster(2, trust=trust)
        entries, keystore = cluster.entries(GONE), cluster.read(GONE, KEYSTORE)
        cluster.steps_left = step
        with suppress(Crash):
            cluster.remove(GONE)
        if not cluster.has_stored_a_goal():
            continue
        was_killed, cluster.steps_left = cluster.steps_left is None, None
        cluster.hosts = list(dict.fromkeys([*cluster.hosts, GONE]))
        cluster.watching = False
        assert cluster.apply(consents=False).is_finished, step
        cluster.clock.sleep(RELOAD_SECONDS)
        assert (cluster.faults(), len(cluster.logins(cluster.entries(GONE)))) == ([], 4), step
        assert not cluster.logins(entries), step
        assert not any(accepts(cluster.read(host, TRUSTSTORE), keystore) for host in cluster.hosts), step
        if not was_killed:
            break
    assert step > 5


def test_first_apply_killed_at_every_step():
    for step in count():
        cluster = Cluster(2)
        cluster.watching, cluster.steps_left = True, step
        try:
            cluster.apply(consents=False)
        except Crash:
            assert cluster.apply(consents=False).is_finished, step
        assert all(record.owned for record in cluster.records.principals.values())
        assert [len(files) for files in cluster.files.values()] == [7, 7]
        if cluster.steps_left is not None:
            break
    assert step > 20


def test_the_watch_sees_a_plain_rekey():
    cluster = working_cluster(2)
    cluster.kdc.rekey_behind_our_back(f"etl@{REALM}")
    assert cluster.faults() == [f"{host} cannot log in as etl@{REALM}" for host in cluster.hosts]


def test_the_watch_sees_a_certificate_served_too_soon():
    cluster = working_cluster(2, trust="pinned")
    cluster.sections["tls"]["reload_seconds"] = 1
    with pytest.raises(AssertionError, match="rejects the certificate"):
        cluster.rotate_certs()
