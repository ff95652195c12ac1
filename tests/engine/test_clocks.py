"""Clocks that are wrong: this machine's, one host's, or all of them."""

import pytest

from keystore import pem
from keystore.describing import describe
from provision.commands.rotate_tls import RotateRoot
from provision.engine.snapshot import DAY
from provision.model.errors import ProvisionError
from provision.pki import exports
from tests.engine.simulation import ETL, H1, H2, H3, HERE, KEYSTORE, Cluster, chain_in, working_cluster

HOUR = 3600


def everything(cluster):
    records = cluster.records
    return (
        {host: dict(files) for host, files in cluster.files.items()},
        records.cluster.roots,
        dict(records.principals),
    )


@pytest.mark.parametrize(
    ("ahead", "words"),
    [(2 * HOUR, "2 h ahead of"), (-600, "10 min behind"), (400 * DAY, "400 days ahead of")],
)
@pytest.mark.parametrize(
    "command",
    [
        Cluster.apply,
        Cluster.plan,
        Cluster.rotate_certs,
        Cluster.rotate_keys,
        lambda c: c.apply(limit=frozenset([H1])),
    ],
)
def test_nothing_is_issued_or_dropped_by_a_wrong_clock(command, ahead, words):
    cluster = working_cluster(2)
    cluster.rotate_keys("etl")
    before = everything(cluster)
    cluster.skews[HERE] = ahead
    with pytest.raises(ProvisionError, match=f"This machine's clock is {words} that of {H1}"):
        command(cluster)
    assert everything(cluster) == before


def test_a_clock_that_is_a_little_out_is_no_trouble():
    cluster = working_cluster(2)
    cluster.skews |= {HERE: 140, H2: -140}
    assert cluster.rotate_certs().is_finished


def test_one_hosts_wrong_clock_is_its_own_failure():
    cluster = working_cluster()
    before = {host: cluster.read(host, KEYSTORE) for host in cluster.hosts}
    cluster.skews[H3] = 20 * 365 * DAY
    ((host, cause),) = cluster.rotate_certs().failures.items()
    assert (host, cause.startswith("its clock is 7300 days ahead of")) == (H3, True)
    assert [cluster.read(host, KEYSTORE) == before[host] for host in cluster.hosts] == [False, False, True]


def test_a_host_that_agrees_with_a_wrong_clock_does_not_outvote_the_others():
    cluster = working_cluster()
    cluster.skews |= {HERE: DAY, H3: DAY}
    with pytest.raises(ProvisionError, match="clock"):
        cluster.rotate_certs()


def test_old_keys_are_not_dropped_while_no_host_can_vouch_for_the_clock():
    cluster = working_cluster(2)
    cluster.rotate_keys("etl")
    keys = cluster.kdc.entry(ETL).keys
    cluster.skews[HERE], cluster.down = 2 * DAY, {H1, H2}
    cluster.apply()
    assert cluster.kdc.entry(ETL).keys == keys and len(keys) > 1


@pytest.mark.parametrize("trust", ["ca", "pinned"])
def test_what_a_fast_clock_issued_is_replaced_once_it_is_right(trust):
    cluster = working_cluster(2, trust=trust)
    cluster.clock.sleep(DAY)
    cluster.watching, cluster.skews = False, dict.fromkeys([HERE, H1, H2], 5 * HOUR)
    assert (cluster.rotate_ca() if trust == "ca" else cluster.rotate_certs()).is_finished
    cluster.skews, started = {}, cluster.clock.time
    assert any("not valid yet" in fault for fault in cluster.faults())
    assert cluster.apply(consents=False).is_finished
    assert all(describe(each).not_before < started for each in chain_in(cluster.read(H1, KEYSTORE)))
    assert cluster.clock.time < started + 600


@pytest.mark.parametrize("back", [600, 2 * HOUR, 400 * DAY])
@pytest.mark.parametrize("rotated", [False, True])
def test_clocks_that_all_step_back_make_no_root_and_bring_none_back(back, rotated):
    cluster = Cluster(2)
    cluster.apply()
    if rotated:
        cluster.clock.sleep(DAY)
        cluster.down.add(H2)  # So that the old root is still on record.
        cluster.do(RotateRoot(overlap_days=0))
        cluster.down.clear()
    newest = pem.read_certificates(exports.trust_pem(cluster.records))[-1]
    cluster.skews = dict.fromkeys([HERE, H1, H2], -back)
    assert cluster.apply(consents=False).is_finished == (back < HOUR)
    assert pem.read_certificates(exports.trust_pem(cluster.records)) == [newest]
