"""A change of krbtgt's key asks no host the time."""

from provision.commands.krbtgt import RotateKrbtgt
from provision.engine.snapshot import DAY
from tests.engine.simulation import HERE, KRBTGT
from tests.engine.test_krbtgt import kvnos, realm


def test_a_slow_clock_here_does_not_cut_the_old_keys_life_short():
    cluster = realm()
    cluster.kdc.times = iter([int(cluster.clock.time)])
    cluster.skews[HERE] = -30 * DAY
    cluster.do(RotateKrbtgt())
    cluster.skews.clear()
    for days, left in (0, [1, 2]), (9, [2]):
        cluster.clock.sleep(days * DAY)
        cluster.apply()
        assert kvnos(cluster, KRBTGT) == left
