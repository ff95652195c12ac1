"""Whom each principal acts as, by Hadoop's own classes, where others have the same names."""

import pytest

from provision.commands.add_node import AddNodes
from provision.desired.name_rules import realm_rules
from provision.formats import settings
from provision.model.value import replace
from tests.engine.simulation import CONF, H1, H2, H3, REALM, Cluster

CORE, RULES = f"{CONF}/core-site.xml", "hadoop.security.auth_to_local"
D1, FAR = "d1.sim.test", "d2.dev.test"


def cluster_of(master, *workers, beside=None, **sections):
    groups = {
        "masters": {"hosts": [master], "roles": ["namenode", "hdfs-admin"]},
        "workers": {"hosts": list(workers), "roles": ["datanode"]},
    }
    cluster = Cluster(groups=groups, **{"hadoop": {}, "keytabs": [], **sections})
    cluster.hosts = [master, *workers]
    if beside:
        cluster.kdc = beside.kdc
    return cluster


def applied(cluster):
    assert cluster.apply().is_finished
    assert cluster.apply().changes == []
    return cluster


def named_later(cluster, name):
    """It has the plain names in use, as release 0.2.0 left every cluster."""
    applied(cluster).sections["cluster"] = name
    return cluster


def services(cluster, host):
    return {entry.principal.partition("/")[0].partition("@")[0] for entry in cluster.entries(host)}


def check(hadoop, cluster, users):
    names = [name if "@" in name else f"{name}@{REALM}" for name in users]
    answers = hadoop(cluster.read(cluster.hosts[0], CORE), *names)
    assert dict(zip(users, answers, strict=True)) == users


@pytest.mark.lab
def test_named_clusters_have_service_names_of_their_own(hadoop):
    prod = applied(cluster_of(H1, H2, cluster="Prod"))
    dev = applied(cluster_of(D1, FAR, beside=prod, cluster="dev"))
    assert (services(prod, H1), services(dev, D1)) == (
        {"hdfs-prod", "HTTP", "host"},
        {"hdfs-dev", "HTTP", "host"},
    )
    assert prod.apply().changes == []
    ours = dict.fromkeys([f"hdfs-prod/{H2}", "hdfs-prod/new.other.test", "hdfs-prod"], "hdfs")
    plain = dict.fromkeys([f"hdfs/{D1}", f"yarn/{D1}", "hdfs"], "nobody")
    check(hadoop, prod, ours | plain | {f"hdfs-dev/{D1}": "hdfs-dev", "alice": "alice"})


@pytest.mark.lab
def test_a_cluster_keeps_the_names_in_use_and_denies_its_neighbours(hadoop):
    prod = named_later(cluster_of(H1, H2), "prod")
    prod.kdc.create([f"hdfs/{D1}@{REALM}"], [18])
    keys = prod.entries(H1)
    assert applied(prod).entries(H1) == keys
    ours = dict.fromkeys([f"hdfs/{H1}", f"hdfs/{H3}", "hdfs"], "hdfs")
    theirs = dict.fromkeys([f"hdfs/{D1}", f"hdfs/{D1.upper()}", f"hdfs/{FAR}", "hdfs/a.b.sim.test"], "nobody")
    check(hadoop, prod, ours | theirs)


@pytest.mark.lab
def test_clusters_with_ambaris_names_deny_each_other(hadoop):
    prod = applied(cluster_of(H1, H2, cluster="prod", naming="ambari"))
    applied(cluster_of(D1, FAR, beside=prod, cluster="dev", naming="ambari"))
    ours = dict.fromkeys([f"nn/{H1}", f"dn/{H2}", "hdfs-prod"], "hdfs")
    theirs = dict.fromkeys([f"nn/{D1}", f"dn/{FAR}", f"hdfs/{D1}", "hdfs"], "nobody")
    check(hadoop, applied(prod), ours | theirs | {"hdfs-dev": "hdfs-dev"})


@pytest.mark.parametrize("sections", [{}, {"naming": "ambari"}])
def test_nodes_come_and_go_with_no_change_to_the_masters_rules(sections):
    prod = applied(named_later(cluster_of(H1, H2, "h9.rack9.test", **sections), "prod"))
    before = prod.read(H1, CORE)
    assert prod.do(AddNodes(hosts=(H3,), group="workers")).is_finished
    assert services(prod, H3) == services(prod, H2)
    assert prod.remove("h9.rack9.test").is_finished
    assert applied(prod).read(H1, CORE) == before


@pytest.mark.parametrize("sections", [{}, {"cluster": "prod"}])
def test_removing_a_services_last_host_restarts_nothing(sections):
    cluster = cluster_of(H1, H2, **sections)
    cluster.hosts.append(H3)
    cluster.sections["groups"]["brokers"] = {"hosts": [H3], "roles": ["kafka"]}
    assert applied(cluster).remove(H3).is_finished
    assert cluster.summary.restarts == []


def test_a_takeover_keeps_the_names_that_it_finds():
    prod = cluster_of(H1, H2, cluster="prod")
    prod.kdc.create([f"hdfs/{H2}@{REALM}"], [18])
    assert services(applied(prod), H1) == {"hdfs", "HTTP", "host"}


def test_a_neighbours_superuser_is_no_sign_of_a_takeover():
    lone = applied(cluster_of(D1, FAR))
    assert "hdfs" not in services(applied(cluster_of(H1, H2, beside=lone, cluster="prod")), H1)


@pytest.mark.parametrize("name", ["production", None])
def test_a_change_of_the_clusters_name_renames_no_service(name):
    prod = applied(cluster_of(H1, H2, cluster="prod"))
    before = prod.read(H1, CORE), prod.entries(H1)
    prod.sections["cluster"] = name
    assert (applied(prod).read(H1, CORE), prod.entries(H1)) == before


def test_a_cluster_takes_names_of_its_own_when_told_to():
    prod = applied(named_later(cluster_of(H1, H2), "prod"))
    assert prod.rotate_keys("hdfs/*").is_finished
    prod.sections["naming"] = "cluster"
    assert services(applied(prod), H2) == {"hdfs-prod", "HTTP", "host"}


def test_an_upgrade_from_cron_renames_nothing_and_changes_no_setting():
    prod = named_later(cluster_of(H1, H2), "prod")
    records = prod.records
    records.cluster = replace(records.cluster, conventions=None)
    for host in prod.hosts:
        records.deployments[host] = replace(records.deployments[host], settings_edition=0)
    before = {host: dict(prod.files[host]) for host in prod.hosts}
    assert not prod.apply(consents=False).is_finished
    assert prod.files == before
    assert "s/.*/nobody/" in settings.read("xml", applied(prod).read(H1, CORE))[RULES]
    assert services(prod, H2) == {"hdfs", "HTTP", "host"}
    prod.sections["hadoop"] = {"protection": "integrity"}
    assert prod.apply(consents=False).is_finished


@pytest.mark.parametrize("section", [{}, False])
def test_an_upgrade_from_cron_gives_a_service_no_file_and_runs_no_command(section, monkeypatch):
    cluster = cluster_of(H1, H2, hadoop=section, roles={"kafka": {"on_change": "restart"}}, shared_files=True)
    cluster.sections["groups"]["workers"]["roles"] = ["kafka"]
    with monkeypatch.context() as patch:
        patch.setattr("provision.desired.service_files.copy_name", lambda account, name: name)
        records = applied(cluster).records
    records.cluster = replace(records.cluster, conventions=None)
    records.deployments[H2] = replace(records.deployments[H2], settings_edition=0)
    del cluster.sections["shared_files"]
    before, cluster.target.commands = dict(cluster.files[H2]), []
    assert cluster.apply(consents=False).is_finished == (section is False)
    assert (cluster.files[H2], cluster.target.commands) == (before, [])
    cluster.sections["shared_files"] = True
    assert "/etc/kafka/conf/kafka-keystore.jks" in applied(cluster).files[H2]
    assert cluster.target.commands == ([] if section is False else [[H2]])  # Only new settings name it.


@pytest.mark.parametrize("theirs", [None, "RULE:[1:$1@$0](.*@CORP)s/@.*//,DEFAULT"])
def test_a_brokers_own_name_rules_follow_the_denials_of_a_named_cluster(theirs):
    path, key = "/etc/kafka/conf/server.properties", "sasl.kerberos.principal.to.local.rules"
    cluster = cluster_of(H1, H2)
    cluster.sections["groups"]["workers"]["roles"] = ["kafka"]
    cluster.put(
        H2, path, settings.edit("properties", None, {"broker.id": "1", key: theirs}), "kafka", mode=0o600
    )
    alone = settings.read("properties", applied(cluster).read(H2, path))[key]
    assert alone == (theirs or ",".join(realm_rules(REALM)))
    cluster.sections["cluster"] = "prod"
    applied(cluster).kdc.create([f"kafka/{D1}@{REALM}"], [18])
    rules = settings.read("properties", applied(cluster).read(H2, path))[key]
    assert rules.startswith(r"RULE:[2:$1/$2@$0](kafka/d1\.sim\.test@")
    assert rules.endswith(f"s/.*/nobody/,{alone}")


@pytest.mark.lab
def test_neither_a_trusted_realm_nor_a_hosts_own_rule_gets_at_our_services(hadoop):
    section = {
        "trusts": {"CORP.TEST": {"lower_case": True}},
        "proxy_users": {"knox": {"users": ["alice"], "hosts": [H1]}},
        "settings": {"core-site.xml": {"hadoop.proxyuser.livy.hosts": H1}},
    }
    keytab = {"path": "/etc/etl/etl.keytab", "principals": ["etl", "loader/_HOST"], "hosts": [H1]}
    cluster = cluster_of(H1, H2, hadoop=section, keytabs=[keytab])
    theirs = f"RULE:[2:$1@$0](.*@{REALM})s/.*/svc/ RULE:[1:$1@$0](h.*@{REALM})s/.*/svc/"
    cluster.put(H1, CORE, settings.edit("xml", None, {RULES: theirs}), mode=0o644)
    foreign = dict.fromkeys([f"{name}@CORP.TEST" for name in ("knox", "ETL", "loader", "livy")], "nobody")
    ours = {f"hdfs/{H1}": "hdfs", "hdfs": "hdfs", f"yarn/{H1}": "yarn", "etl": "etl", "knox": "knox"}
    check(hadoop, applied(cluster), foreign | ours | {f"other/{H1}": "svc", "Carol@CORP.TEST": "carol"})
