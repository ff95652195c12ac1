"""Two clusters in one realm, and one cluster with two states."""

import pytest

from provision.commands.passwd import SetPassword
from provision.commands.principals import keytab_of
from provision.engine.reasons import WaitReason
from provision.engine.steps import CLUSTER
from provision.model.errors import ProvisionError
from provision.model.kerberos import Mark
from provision.model.value import replace
from provision.state.database import empty_state
from tests.engine.simulation import ETL, H1, H2, Cluster, neighbour_of


def applied(**sections):
    cluster = Cluster(tls=False, **sections)
    assert cluster.apply().is_finished
    return cluster


def as_before_marks(*clusters):
    kdc = clusters[0].kdc
    kdc.load({name: replace(entry, mark=None) for name, entry in kdc.dump().items()})
    for records in (cluster.records for cluster in clusters):
        records.cluster = replace(records.cluster, name=None)
        records.principals.update({n: replace(each, marked=None) for n, each in records.principals.items()})


def services(cluster):
    return {each.principal.partition("/")[0] for each in cluster.entries(cluster.hosts[0])}


def works(cluster, principals=4):
    return all(len(cluster.logins(cluster.entries(host))) == principals for host in cluster.hosts)


@pytest.mark.parametrize(
    ("first", "second"), [({}, {}), ({"cluster": "prod"},) * 2, ({"cluster": "prod"}, {})]
)
def test_a_second_cluster_is_told_to_take_a_name_of_its_own(first, second):
    prod = applied(**first)
    dev, before = neighbour_of(prod, **second), prod.kdc.dump()
    for recover in False, True:
        with pytest.raises(ProvisionError, match="`cluster: "):
            dev.apply(recover=recover)
    assert (prod.kdc.dump(), dict(dev.files[dev.hosts[0]])) == (before, {})
    dev.sections["cluster"] = "dev"
    assert dev.apply().is_finished
    assert prod.apply().is_finished
    assert services(dev) == {"hdfs-dev", "mapred-dev", "host"}


def test_a_neighbours_principal_is_not_delivered_adopted_or_changed():
    prod = applied(cluster="prod")
    dev, before = neighbour_of(prod, cluster="dev"), prod.kdc.dump()
    dev.sections["keytabs"] = [{"path": "/etc/etl.keytab", "principals": ["etl"], "hosts": ["all"]}]
    assert (ETL, WaitReason.A_NEIGHBOURS) in [(wait.subject, wait.reason) for wait in dev.apply().waits]
    assert ETL not in {entry.principal for entry in dev.entries(dev.hosts[0])}
    assert "cluster prod" in dev.adopt("*").notes[0]
    for glob in "etl", "e*":
        with pytest.raises(ProvisionError, match="cluster prod"):
            dev.adopt(glob)
    with pytest.raises(ProvisionError, match="cluster prod"):
        dev.do(SetPassword(principal=f"host/{H1}", read_password=str))
    with pytest.raises(ProvisionError, match="cluster prod"):
        keytab_of(dev.desired, dev.records, dev.kdc, [ETL])
    assert keytab_of(prod.desired, prod.records, prod.kdc, [ETL])
    dev.rotate_keys(compromised=True)
    dev.remove(dev.hosts[0])
    assert before.items() <= prod.kdc.dump().items()
    assert prod.rotate_keys().is_finished
    assert works(prod)
    assert works(dev, 3)


def test_principals_from_before_marks_get_theirs_from_cron_and_found_ones_do_not():
    cluster = Cluster(tls=False, cluster="prod")
    cluster.kdc.create([ETL], [18])
    cluster.apply()
    as_before_marks(cluster)
    report = cluster.apply(consents=False)
    assert (report.is_finished, report.changes) == (True, [])
    marks = {name: entry.mark for name, entry in cluster.kdc.dump().items()}
    assert (marks.pop(ETL), set(marks.values())) == (None, {Mark("sim", "prod")})
    cluster.adopt("etl")
    assert cluster.kdc.entry(ETL).mark == Mark("sim", "prod")


def test_of_two_older_clusters_that_both_own_a_principal_the_first_to_mark_it_keeps_it():
    prod = applied()
    dev = neighbour_of(prod)
    dev.sections["keytabs"] = [{"path": "/etc/etl.keytab", "principals": ["etl"], "hosts": ["all"]}]
    as_before_marks(prod)
    dev.apply()
    dev.adopt("*")
    as_before_marks(prod, dev)
    assert prod.apply().is_finished
    assert "`cluster: dev`" in dev.apply(consents=False).failures[CLUSTER]
    etl = prod.kdc.entry(ETL)
    dev.remove(dev.hosts[0], compromised=True)
    assert prod.kdc.entry(ETL) == etl
    prod.rotate_keys("etl")
    assert not dev.apply(consents=False).is_finished
    assert works(dev)


@pytest.mark.parametrize("sections", [{}, {"cluster": "prod"}])
def test_a_lost_state_is_recovered_and_the_old_one_then_stands_back(sections):
    cluster = applied(**sections)
    old = cluster.state, cluster.identity
    cluster.state, cluster.identity = empty_state(), "new"
    with pytest.raises(ProvisionError, match="--recover"):
        cluster.apply()
    with pytest.raises(ProvisionError, match="--recover"):
        cluster.adopt("*")
    assert cluster.apply(recover=True).is_finished
    cluster.adopt("*")
    stolen = cluster.entries(H2)
    assert cluster.remove(H2).is_finished
    assert (cluster.logins(stolen), works(cluster)) == (set(), True)
    cluster.state, cluster.identity = old
    with pytest.raises(ProvisionError, match="Another provision state"):
        cluster.apply()


def test_a_renamed_clusters_former_name_is_not_free_while_its_services_have_it():
    first = applied(cluster="prod")
    first.sections["cluster"] = "old"
    assert first.apply().is_finished
    second = neighbour_of(first, cluster="prod")
    with pytest.raises(ProvisionError, match=r"cluster old.*`cluster: prod2`"):
        second.apply()
    second.sections["cluster"] = "prod2"
    assert second.apply().is_finished
    assert "hdfs-prod2" in services(second)


@pytest.mark.parametrize("first", [{}, {"cluster": "prod"}])
def test_a_second_inventory_on_the_first_ones_state_does_not_remove_its_hosts(first):
    cluster = applied(**first)
    before, cluster.hosts = cluster.kdc.dump(), ["dev1.sim.test"]
    cluster.sections["cluster"] = "dev"
    with pytest.raises(ProvisionError, match="`state` of its own"):
        cluster.apply()
    assert cluster.kdc.dump() == before


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_neighbours_service_name_is_refused(is_renamed):
    prod = applied(cluster="prod")
    if is_renamed:
        prod.sections["cluster"] = "live"
        assert prod.apply().is_finished
    dev = neighbour_of(prod, cluster="dev")
    assert dev.apply().is_finished
    before = prod.kdc.dump()

    def listing(*names):
        dev.sections["keytabs"] = [{"path": "/etc/x.keytab", "principals": names, "hosts": ["all"]}]
        return dev.apply()

    for name in "hdfs-prod/_HOST", "hdfs-prod", "hdfs-live/_HOST" if is_renamed else "yarn-prod/_HOST":
        with pytest.raises(ProvisionError, match="is a service name of the cluster"):
            listing(name)
    assert prod.kdc.dump() == before
    assert listing("etl-prod", "hdfs-backup/_HOST", "hdfs-dev").is_finished
