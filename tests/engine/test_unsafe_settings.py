"""Keys that become ours where they are found unsafe, and files that a host's own settings call for."""

import pytest

from provision.commands.apply import Rollback
from provision.formats import settings
from provision.model.value import replace
from provision.state.schema import Inspection
from tests.engine.simulation import CONF, H1, Cluster

ZOO, FAIR = "/etc/zookeeper/conf/zoo.cfg", f"{CONF}/fair-scheduler.xml"
THEIRS = b"skipACL=yes\n4lw.commands.whitelist=*\n"


def cluster_with(**hadoop):
    groups = {"masters": {"hosts": [H1], "roles": ["zookeeper", "resourcemanager"]}}
    cluster = Cluster(1, groups=groups, hadoop=hadoop)
    cluster.put(H1, ZOO, THEIRS, "root", "root", 0o644)
    assert cluster.apply().is_finished
    return cluster


def zoo(cluster):
    return settings.read("properties", cluster.read(H1, ZOO))


def edit(cluster, changes):
    cluster.put(H1, ZOO, settings.edit("properties", cluster.read(H1, ZOO), changes), "root", "root", 0o644)


def test_a_closed_key_is_repaired_unasked_and_a_rollback_gives_it_back():
    cluster = cluster_with()
    for reopened in ("yes", None):
        edit(cluster, {"skipACL": reopened})
        assert cluster.apply(consents=False).is_finished
        assert zoo(cluster)["skipACL"] == "no"
    assert cluster.apply().changes == []
    cluster.do(Rollback())
    assert zoo(cluster) == settings.read("properties", THEIRS)


def test_a_safe_value_of_someone_elses_stays():
    cluster = cluster_with()
    edit(cluster, {"4lw.commands.whitelist": "ruok"})
    for protection in ("privacy", "integrity"):
        cluster.sections["hadoop"] = {"protection": protection, "settings": {"zoo.cfg": {"a": protection}}}
        assert cluster.apply(consents=False).is_finished
        assert zoo(cluster)["4lw.commands.whitelist"] == "ruok"


def test_the_inventory_can_leave_a_key_alone():
    values = zoo(cluster_with(settings={"zoo.cfg": {"skipACL": None}}))
    assert (values["skipACL"], values["admin.enableServer"]) == ("yes", "false")


def test_an_upgrade_asks_before_it_gives_the_fair_scheduler_a_file():
    cluster = cluster_with()
    assert FAIR not in cluster.files[H1]
    records = cluster.records
    records.deployments[H1] = replace(records.deployments[H1], settings_edition=0)
    records.inspections[H1] = Inspection(called_for={FAIR: FAIR})
    assert not cluster.apply(consents=False).is_finished
    assert FAIR not in cluster.files[H1]
    assert cluster.apply().is_finished
    assert settings.read("allocations", cluster.read(H1, FAIR)) == {"root/aclAdministerApps": "yarn "}


@pytest.mark.parametrize(
    ("named", "path"), [({}, FAIR), ({"fair.allocation.file": "q.xml"}, f"{CONF}/q.xml")]
)
def test_the_inventorys_own_settings_can_call_for_it(named, path):
    own = {f"yarn.scheduler.{key}": value for key, value in named.items()}
    own["yarn.resourcemanager.scheduler.class"] = "fair.FairScheduler"
    assert b"aclAdministerApps" in cluster_with(settings={"yarn-site.xml": own}).read(H1, path)
