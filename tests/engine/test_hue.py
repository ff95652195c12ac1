"""Hue's settings. There is no build of Hue to run, so Python's ssl, which it uses, judges its TLS files."""

import ssl

import pytest

from provision.commands.apply import Rollback
from provision.formats import settings
from tests.engine.simulation import H1, H2, H3, Cluster

INI = "/etc/hue/conf/hue.ini"
WEBHDFS = "hadoop/hdfs_clusters/default/webhdfs_url"
YARN = "hadoop/yarn_clusters"
NO_CHECK_TIME = 0x200000  # OpenSSL's flag. The simulation has a clock of its own.


def with_hue(theirs, *more_roles, **sections):
    groups = {
        "masters": {"hosts": [H1], "roles": ["namenode", "resourcemanager", "jobhistory"]},
        "others": {"hosts": [H2], "roles": ["datanode", *more_roles]},
        "hue": {"hosts": [H3], "roles": ["hue"]},
    }
    cluster = Cluster(groups=groups, **{"hadoop": {}, **sections})
    cluster.put(H3, INI, settings.edit("ini", b"[desktop]\n", theirs), "hue", "hue", 0o600)
    assert cluster.apply().is_finished
    return cluster


def ini(cluster):
    return settings.read("ini", cluster.read(H3, INI))


@pytest.mark.parametrize(
    ("theirs", "roles", "expected"),
    [
        (None, [], f"https://{H1}:9871/webhdfs/v1"),
        ("http://localhost:50070/webhdfs/v1", [], f"https://{H1}:9871/webhdfs/v1"),
        ("http://nn.example:9870/webhdfs/v1/", [], "https://nn.example:9871/webhdfs/v1/"),
        ("HTTP://nn.example/webhdfs/v1", [], "https://nn.example:9871/webhdfs/v1"),
        ("https://knox.example:8443/gateway/webhdfs/v1", [], "https://knox.example:8443/gateway/webhdfs/v1"),
        ("http://fs.example:14000/webhdfs/v1", [], "http://fs.example:14000/webhdfs/v1"),
        ("http://fs.example:14000/webhdfs/v1", ["httpfs"], "https://fs.example:14000/webhdfs/v1"),
        ("http://nn.example:9870/webhdfs/v1", ["httpfs"], "https://nn.example:9871/webhdfs/v1"),
        (None, ["httpfs"], f"https://{H2}:14000/webhdfs/v1"),
    ],
)
def test_a_url_keeps_its_host_and_moves_to_https(theirs, roles, expected):
    assert ini(with_hue({WEBHDFS: theirs}, *roles))[WEBHDFS] == expected


def test_a_standby_resourcemanager_and_a_moved_port_are_followed_and_rollback_gives_all_back():
    theirs = {f"{YARN}/ha/resourcemanager_api_url": "http://rm2.example:8088"}
    cluster = with_hue(theirs, roles={"resourcemanager": {"tls_ports": [8190]}})
    assert {key: value for key, value in ini(cluster).items() if key.startswith(YARN)} == {
        f"{YARN}/default/security_enabled": "true",
        f"{YARN}/default/resourcemanager_api_url": f"https://{H1}:8190",
        f"{YARN}/default/proxy_api_url": f"https://{H1}:8190",
        f"{YARN}/default/history_server_api_url": f"https://{H1}:19890",
        f"{YARN}/ha/security_enabled": "true",
        f"{YARN}/ha/resourcemanager_api_url": "https://rm2.example:8190",
    }
    assert not cluster.plan().files
    cluster.do(Rollback())
    assert ini(cluster) == theirs


def test_without_tls_its_port_and_urls_stay_as_they_are():
    found = ini(with_hue({WEBHDFS: "http://nn.example:9870/webhdfs/v1"}, tls=False))
    assert [value for value in found.values() if "http" in value or "pem" in value] == [
        "http://nn.example:9870/webhdfs/v1"
    ]


def test_its_own_list_of_cas_stays():
    assert ini(with_hue({"desktop/ssl_cacerts": "/etc/all.pem"}))["desktop/ssl_cacerts"] == "/etc/all.pem"


def test_python_serves_and_trusts_the_files_that_it_names(tmp_path):
    def copied(cluster, key):
        file = tmp_path / key
        file.write_bytes(cluster.read(H3, ini(cluster)[f"desktop/{key}"]))
        return file

    def handshake(trusting):
        client = ssl.create_default_context(cafile=copied(trusting, "ssl_cacerts"))
        client.verify_flags |= NO_CHECK_TIME
        there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
        calling = client.wrap_bio(back, there, server_hostname=H3)
        for end in (calling, server.wrap_bio(there, back, server_side=True)):
            with pytest.raises(ssl.SSLWantReadError):
                end.do_handshake()
        calling.do_handshake()

    cluster, server = with_hue({}), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(copied(cluster, "ssl_certificate"), copied(cluster, "ssl_private_key"))
    key = cluster.files[H3][ini(cluster)["desktop/ssl_private_key"]]
    assert (key.owner, key.mode) == ("hue", 0o400)
    handshake(cluster)
    with pytest.raises(ssl.SSLCertVerificationError):
        handshake(with_hue({}))
