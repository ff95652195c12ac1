"""A KDC that is loaded from an old dump brings no retired key back into use."""

from contextlib import suppress
from itertools import count

import pytest

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from provision.model.value import replace
from tests.engine.simulation import (
    ETL,
    H1,
    H3,
    REALM,
    Cluster,
    Crash,
    Kdc,
    PickingKdc,
    SecretiveKdc,
)

on_each_kdc = pytest.mark.parametrize("kdc", [Kdc, SecretiveKdc, PickingKdc])


def applied(kdc, hosts=3):
    cluster = Cluster(hosts, kdc_kind=kdc, tls=False)
    assert cluster.apply().is_finished
    return cluster


def rotate_and_let_the_old_go(cluster):
    assert cluster.rotate_keys(allow_gap=True).is_finished
    cluster.clock.sleep(2 * DAY)
    assert cluster.apply().is_finished


def check_recovers(cluster, *retired):
    """From cron. No retired key is left on the KDC, nor in a keytab, where it would open forged tickets."""
    assert cluster.apply(consents=False).is_finished
    in_use = {key.secret.value for entry in cluster.kdc.dump().values() for key in entry.keys}
    for host in cluster.hosts:
        assert len(cluster.logins(cluster.entries(host))) == 4
        in_use |= {entry.key for entry in cluster.entries(host)}
    assert in_use.isdisjoint(entry.key for entries in retired for entry in entries)
    assert not cluster.plan().differs


@on_each_kdc
@pytest.mark.parametrize("days", [0, 400])
def test_a_stolen_hosts_keys_are_rotated_and_deleted_again(kdc, days):
    cluster = applied(kdc)
    dump, stolen = cluster.kdc.dump(), cluster.entries(H3)
    assert cluster.remove(H3, compromised=True).is_finished
    cluster.clock.sleep(days * DAY)
    assert cluster.apply().is_finished
    cluster.kdc.load(dump)
    assert len(cluster.logins(stolen)) == 4
    check_recovers(cluster, stolen)
    assert cluster.kdc.entry(f"hdfs/{H3}@{REALM}") is None


@on_each_kdc
@pytest.mark.parametrize("has_marks", [True, False])
def test_a_dump_from_before_every_key_on_record_is_still_our_kdc(kdc, has_marks):
    cluster = applied(kdc)
    dump, old = cluster.kdc.dump(), cluster.entries(H1)
    rotate_and_let_the_old_go(cluster)
    cluster.kdc.load(dump if has_marks else {name: replace(each, mark=None) for name, each in dump.items()})
    check_recovers(cluster, old)


@on_each_kdc
def test_so_is_one_from_before_a_rotation_of_which_no_digest_was_kept(kdc):
    cluster = applied(kdc)
    dump, old = cluster.kdc.dump(), cluster.entries(H1)
    rotate_and_let_the_old_go(cluster)
    records = cluster.records.principals
    records.update({n: replace(each, retired=(), marked=None, changed_at=0) for n, each in records.items()})
    cluster.kdc.load({name: replace(each, mark=None) for name, each in dump.items()})
    check_recovers(cluster, old)


@on_each_kdc
def test_so_is_one_from_before_any_of_todays_hosts(kdc):
    cluster = Cluster(1, kdc_kind=kdc, tls=False, keytabs=[])
    cluster.apply()
    dump, stolen = cluster.kdc.dump(), cluster.entries(H1)
    cluster.add(H3)
    cluster.remove(H1)
    cluster.kdc.load(dump)
    assert cluster.apply(consents=False).is_finished
    assert (cluster.logins(stolen), len(cluster.logins(cluster.entries(H3)))) == (set(), 3)


@on_each_kdc
def test_another_kdc_with_the_same_names_is_not(kdc):
    cluster = applied(kdc)
    rotate_and_let_the_old_go(cluster)
    names = list(cluster.kdc.dump())
    cluster.kdc.load({})
    cluster.kdc.create(names, [18])
    with pytest.raises(ProvisionError, match="none of the keys"):
        cluster.apply()


@on_each_kdc
@pytest.mark.parametrize("rotations", [1, 2])
def test_a_kvno_that_repeats_after_a_restore_does_not_pass_for_the_present_key(kdc, rotations):
    cluster = applied(kdc)
    first = cluster.kdc.dump()
    for _ in range(rotations):
        rotate_and_let_the_old_go(cluster)
    second, stolen = cluster.kdc.dump(), cluster.entries(H1)
    cluster.kdc.load(first)
    check_recovers(cluster, stolen)
    cluster.kdc.load(second)
    check_recovers(cluster, stolen)


@on_each_kdc
def test_the_repair_can_be_killed_at_any_step(kdc):
    for step in count(0, 3):
        cluster = applied(kdc, 2)
        dump, stolen = cluster.kdc.dump(), cluster.entries(H1)
        cluster.rotate_keys("etl", compromised=True)
        cluster.kdc.load(dump)
        cluster.steps_left = step
        with suppress(Crash):
            cluster.apply(consents=False)
        was_killed, cluster.steps_left = cluster.steps_left is None, None
        check_recovers(cluster, [entry for entry in stolen if entry.principal == ETL])
        if not was_killed:
            break
    assert step > 10


def test_a_found_key_that_comes_back_is_followed_and_reported_until_it_is_adopted():
    cluster = Cluster(tls=False)
    cluster.kdc.create([ETL], [18])
    cluster.apply()
    dump, old = cluster.kdc.dump(), [entry for entry in cluster.entries(H1) if entry.principal == ETL]
    cluster.kdc.rekey_behind_our_back(ETL)
    assert cluster.apply().is_finished
    cluster.kdc.load(dump)
    assert [wait.reason for wait in cluster.apply().waits] == [WaitReason.FOUND_KEY_BACK]
    assert ETL in cluster.logins(cluster.entries(H1))
    cluster.adopt("etl")
    check_recovers(cluster, old)
