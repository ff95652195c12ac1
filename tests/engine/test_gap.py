"""Rotations on a KDC that picks its own keys, where logins fail between the rekey and the install."""

from contextlib import suppress
from itertools import count

from provision.kerberos.gap import BATCH_HOSTS
from tests.engine.simulation import Cluster, Crash, PickingKdc


def cluster_of(hosts):
    cluster = Cluster(hosts, kdc_kind=PickingKdc, tls=False, keytabs=[])
    assert cluster.apply().is_finished
    return cluster


def locked_out(cluster):
    return [host for host in cluster.hosts if len(cluster.logins(cluster.entries(host))) < 3]


def test_apply_finishes_a_rotation_that_was_killed_at_any_step():
    for step in count():
        cluster = cluster_of(2)
        old = cluster.entries(cluster.hosts[0])
        cluster.steps_left = step
        with suppress(Crash):
            cluster.rotate_keys(allow_gap=True)
        was_killed, cluster.steps_left = cluster.steps_left is None, None
        assert cluster.apply(consents=False).is_finished, step
        assert (locked_out(cluster), cluster.logins(old)) == ([], set()), step
        if not was_killed:
            break
    assert step > 10


def test_the_gap_covers_one_batch_of_hosts_at_a_time():
    cluster, seen = cluster_of(2 * BATCH_HOSTS + 2), []
    cluster.step = lambda: seen.append(locked_out(cluster))
    assert cluster.rotate_keys(allow_gap=True).is_finished
    assert max(map(len, seen)) == BATCH_HOSTS
    assert {host for hosts in seen for host in hosts} == set(cluster.hosts)
