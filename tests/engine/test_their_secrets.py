"""A file that we edit may hold someone else's secrets. They get no new reader, on the host or in a plan."""

import msgspec
import pytest

from provision.commands.apply import Rollback
from provision.engine.reasons import WaitReason
from tests.engine.simulation import H1, SSL_SERVER, Cluster

ZOOKEEPER, KAFKA = "/etc/zookeeper/conf/zookeeper.jaas", "/etc/kafka/conf/kafka.jaas"
PROPERTIES = "/etc/kafka/conf/server.properties"
OTHER = b'Other {\n  Module required password="hunter2";\n};\n'
DIGEST = b'Server {\n  DigestLoginModule required user_super="hunter2";\n};\n'


def cluster_with(path, content, *access):
    cluster = Cluster(
        1, groups={"all-in-one": {"hosts": [H1], "roles": ["zookeeper", "kafka", "datanode"]}}, hadoop={}
    )
    cluster.put(H1, path, content, *access)
    return cluster


def access_of(cluster, path):
    file = cluster.files[H1][path]
    return file.owner, file.group, file.mode


def plan_of(cluster):
    return msgspec.json.encode(cluster.plan()).decode()


@pytest.mark.parametrize(
    ("path", "access", "is_usable"),
    [
        (KAFKA, ("kafka", "kafka", 0o600), True),
        (KAFKA, ("root", "kafka", 0o640), True),
        (KAFKA, ("root", "root", 0o600), False),
        (ZOOKEEPER, ("kafka", "kafka", 0o600), False),
    ],
)
def test_a_file_that_we_edit_gets_no_new_reader_even_if_its_daemon_needs_one(path, access, is_usable):
    cluster = cluster_with(path, OTHER, *access)
    for _ in range(2):
        waits = [wait.reason for wait in cluster.apply().waits]
        assert waits == ([] if is_usable else [WaitReason.UNREADABLE])
        assert access_of(cluster, path) == access
    assert OTHER in cluster.read(H1, path) and b"Krb5LoginModule" in cluster.read(H1, path)


@pytest.mark.parametrize("path", [KAFKA, PROPERTIES, "/etc/hadoop/conf/core-site.xml"])
def test_a_rollback_does_not_open_a_file_that_its_owner_has_closed(path):
    theirs = {KAFKA: OTHER, PROPERTIES: b"a=b\n"}.get(path, b"<configuration/>")
    cluster = Cluster(1, groups={"all-in-one": {"hosts": [H1], "roles": ["datanode", "kafka"]}}, hadoop={})
    cluster.put(H1, path, theirs, "root", "root", 0o644)
    cluster.apply()
    cluster.put(H1, path, cluster.read(H1, path), "kafka", "kafka", 0o400)
    cluster.do(Rollback())
    assert (cluster.read(H1, path), access_of(cluster, path)) == (theirs, ("kafka", "kafka", 0o400))


def test_a_rollback_undoes_our_own_change_of_mode():
    cluster = cluster_with(PROPERTIES, b"a=b\n", "root", "root", 0o644)
    cluster.apply()
    assert access_of(cluster, PROPERTIES) != ("root", "root", 0o644)
    cluster.do(Rollback())
    assert access_of(cluster, PROPERTIES) == ("root", "root", 0o644)


def test_a_lost_file_is_rebuilt_as_closed_as_it_was():
    cluster = cluster_with(KAFKA, OTHER, "kafka", "kafka", 0o600)
    cluster.apply()
    del cluster.files[H1][KAFKA]
    assert cluster.apply().is_finished
    assert OTHER in cluster.read(H1, KAFKA) and access_of(cluster, KAFKA) == ("kafka", "kafka", 0o600)


def test_a_file_of_ours_stays_closed_once_someone_keeps_a_secret_in_it():
    cluster = cluster_with(KAFKA, b"", "root", "root", 0o644)
    cluster.apply()
    cluster.put(H1, KAFKA, cluster.read(H1, KAFKA) + OTHER, "kafka", "kafka", 0o600)
    assert cluster.apply().is_finished
    assert access_of(cluster, KAFKA) == ("kafka", "kafka", 0o600)


def test_a_file_that_its_owner_closes_later_stays_closed():
    cluster = cluster_with(KAFKA, OTHER, "root", "root", 0o644)
    cluster.apply()
    cluster.put(H1, KAFKA, cluster.read(H1, KAFKA), "kafka", "kafka", 0o600)
    assert cluster.apply().is_finished
    assert access_of(cluster, KAFKA) == ("kafka", "kafka", 0o600)


def test_a_file_with_nothing_but_our_settings_is_repaired():
    cluster = Cluster(1)
    cluster.apply()
    cluster.put(H1, SSL_SERVER, cluster.read(H1, SSL_SERVER), "root", "root", 0o400)
    assert cluster.apply().is_finished
    assert access_of(cluster, SSL_SERVER) == ("root", "hadoop", 0o440)


def test_a_file_is_narrowed_for_our_passwords_and_the_plan_says_so():
    cluster = cluster_with(SSL_SERVER, b"<configuration/>", "root", "root", 0o644)
    assert "owner and mode = root:hadoop 0440, was root:root 0644" in plan_of(cluster)
    cluster.apply()
    assert access_of(cluster, SSL_SERVER) == ("root", "hadoop", 0o440)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (ZOOKEEPER, DIGEST),
        ("/etc/kafka/conf/server.properties", b"sasl.kerberos.service.name=hunter2\n"),
    ],
)
def test_a_plan_shows_no_old_value_that_could_be_a_secret(path, content):
    plan = plan_of(cluster_with(path, content, "root", "root", 0o600))
    assert "was <not shown>" in plan and "hunter2" not in plan
