"""Simulated clusters for the tests of the pool of issuers."""

from provision.engine.snapshot import DAY, Scope
from tests.engine.simulation import KEYSTORE, working_cluster
from tests.state.test_released_formats import RELEASED, cluster_at

NEW = "new.sim.test"
RELEASES = ["format-1/simulated/rotate-keys-10", "format-2/simulated/rotate-keys"]  # Of 0.2.0 and 0.3.0.


def keystores(cluster):
    return {host: cluster.read(host, KEYSTORE) for host in cluster.hosts if KEYSTORE in cluster.files[host]}


def large_cluster(count):
    """With no keytab to share, and no check after each step, which costs the square of its size."""
    cluster = working_cluster(count, keytabs=[])
    cluster.watching = False
    return cluster


def as_released(release):
    """With that release's one issuer, and no work left but on its truststores."""
    cluster = cluster_at(RELEASED.parent / release)
    for _ in range(2):
        assert cluster.apply(parts=Scope().parts - {"tls"}).is_finished
        cluster.clock.sleep(2 * DAY)
    cluster.watching = True
    return cluster
