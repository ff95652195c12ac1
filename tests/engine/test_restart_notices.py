"""A host is listed for a restart when something changes that its daemons read only at start-up."""

import pytest

from tests.engine.simulation import CONF, H1, H2, KEYSTORE, SSL_SERVER, Cluster

MOVED = f"{CONF}/moved.jks"


@pytest.fixture
def cluster():
    cluster = Cluster(2, groups={"nodes": {"hosts": [H1, H2], "roles": ["datanode"]}})
    assert not cluster.apply().restarts
    return cluster


def edit(cluster, change):
    cluster.put(H1, SSL_SERVER, change(cluster.read(H1, SSL_SERVER)))


def test_new_settings_are_listed_and_new_keys_and_certificates_are_not(cluster):
    assert not cluster.rotate_certs().restarts and not cluster.rotate_keys("*").restarts
    cluster.sections["hadoop"] = {}
    assert cluster.apply().restarts == {H1: ("datanode",), H2: ("datanode",)}


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda cluster: edit(cluster, lambda text: text + b"<!-- Looked at -->\n"),
        lambda cluster: edit(cluster, lambda text: text.replace(KEYSTORE.encode(), MOVED.encode())),
        lambda cluster: edit(cluster, lambda text: b"<damaged"),
        lambda cluster: cluster.files[H1].pop(SSL_SERVER),
    ],
    ids=["comment", "moved by hand", "damaged", "deleted"],
)
def test_a_moved_keystore_is_listed_whatever_else_happened_to_its_settings(cluster, meanwhile):
    meanwhile(cluster)
    cluster.sections["files"] = {"keystore.jks": {"path": MOVED}}
    assert cluster.apply().restarts.keys() == {H1, H2}
    assert KEYSTORE not in cluster.files[H1] and MOVED.encode() in cluster.read(H1, SSL_SERVER)


def test_a_comment_alone_restarts_nothing(cluster):
    edit(cluster, lambda text: text + b"<!-- Looked at -->\n")
    assert not cluster.apply().restarts
