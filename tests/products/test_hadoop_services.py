"""The KMS, HttpFS and the timeline server, on the newest Hadoop for which Maven Central has all three."""

import json

import pytest

from tests.lab import REALM, wait_until
from tests.products.harness import Loop, repeated, run_sequence
from tests.products.harness.hadoop import managed_cluster, reading_and_writing
from tests.verify.report import Report

MASTER, KEYS, EDGE, SPARE = "master.lab.test", "keys.lab.test", "edge.lab.test", "spare.lab.test"
DAEMONS = {MASTER: ["namenode", "datanode", "timelineserver"], KEYS: ["kms", "httpfs"], EDGE: [], SPARE: []}
KMS = f"https://{KEYS}:16000/kms/v1"
HTTPFS = f"https://{KEYS}:14443/webhdfs/v1"
TIMELINE = f"https://{MASTER}:8190/ws/v1/timeline"
INVENTORY = {
    "cluster": "prod",
    "tls": {"reload_seconds": 12},
    "hadoop": {
        "admins": {"users": ["ops"]},
        "proxy_users": {"httpfs": {"users": ["alice", "bob"]}},
        "settings": {"kms-acls.xml": {"key.acl.payroll.DECRYPT_EEK": "alice"}},
    },
}
OPERATIONS = ("MANAGEMENT", "GENERATE_EEK", "DECRYPT_EEK", "READ")
BEFORE = {
    "core-site.xml": {"hadoop.security.key.provider.path": f"kms://http@{KEYS}:16000/kms"},
    "kms-site.xml": {"hadoop.kms.http.port": 16000},
    "httpfs-site.xml": {"httpfs.http.port": 14443},
    "kms-acls.xml": {"hadoop.kms.acl.GET": "*"} | {f"default.key.acl.{each}": "*" for each in OPERATIONS},
}


@pytest.fixture(scope="module")
def cluster():
    with managed_cluster(
        DAEMONS, roles={SPARE: ["datanode"]}, inventory=INVENTORY, changes=BEFORE, accounts=["kms", "httpfs"]
    ) as cluster:
        master, edge = cluster.lab.host(MASTER), cluster.lab.host(EDGE)
        edge.run("hadoop key create payroll", user="alice", env=cluster.ticket(edge, "ops"))
        hdfs = cluster.ticket(
            master, f"hdfs-prod/{MASTER}", keytab=master.read("/etc/hadoop/conf/hdfs.keytab")
        )
        zone = "hdfs dfs -mkdir /tmp/zone && hdfs dfs -chmod 777 /tmp/zone"
        master.run(
            f"{zone} && hdfs crypto -createZone -keyName payroll -path /tmp/zone", user="alice", env=hdfs
        )
        cluster.superuser = hdfs
        yield cluster


@pytest.fixture
def edge(cluster):
    return cluster.lab.host(EDGE)


def ask(cluster, user, url, *options):
    edge = cluster.lab.host(EDGE)
    return cluster.web(edge, url, user and cluster.ticket(edge, user), *options)


def test_only_a_user_with_the_keys_acl_reads_an_encryption_zone(cluster, edge):
    script = "echo salaries | hdfs dfs -put - /tmp/zone/file && hdfs dfs -cat /tmp/zone/file"
    assert edge.run(script, user="alice", env=cluster.ticket(edge, "alice")).stdout == "salaries\n"
    master = cluster.lab.host(MASTER)
    assert master.run("grep -r salaries /var/lib/hadoop/hdfs/data", check=False).returncode == 1

    for host, env, refusal in (
        (edge, cluster.ticket(edge, "bob"), "User [bob] is not authorized to perform [DECRYPT_EEK]"),
        (master, cluster.superuser, "User:hdfs not allowed to do 'DECRYPT_EEK'"),
    ):
        assert refusal in host.run("hdfs dfs -cat /tmp/zone/file", user="alice", env=env, check=False).stderr


def test_a_change_to_a_keys_acl_needs_no_restart(cluster):
    cluster.inventory["hadoop"]["settings"]["kms-acls.xml"]["key.acl.payroll.READ"] = "bob"
    metadata = f"{KMS}/key/payroll/_metadata"
    assert ask(cluster, "bob", metadata)[0] == 403
    cluster.apply()
    wait_until(lambda: ask(cluster, "bob", metadata)[0] == 200, "the KMS to read its ACLs")
    cluster.lab.provision("status", "--check")


def test_only_an_administrator_sees_or_deletes_a_key(cluster):
    version = f"{KMS}/key/payroll/_currentversion"
    assert [ask(cluster, user, version)[0] for user in ("ops", "alice")] == [200, 403]
    create = "-HContent-Type: application/json", "--data", '{"name": "other"}'
    assert [ask(cluster, user, f"{KMS}/keys", *create)[0] for user in ("alice", "ops")] == [403, 201]
    assert [ask(cluster, user, f"{KMS}/key/other", "-XDELETE")[0] for user in ("alice", "ops")] == [403, 200]


def test_httpfs_acts_only_for_the_users_that_the_inventory_names(cluster):
    assert ask(cluster, "bob", f"{HTTPFS}/tmp/bobs?op=MKDIRS", "-XPUT")[0] == 200
    assert (
        json.loads(ask(cluster, "bob", f"{HTTPFS}/tmp/bobs?op=GETFILESTATUS")[1])["FileStatus"]["owner"]
        == "bob"
    )
    assert "is not allowed to impersonate ops" in ask(cluster, "ops", f"{HTTPFS}/tmp?op=LISTSTATUS")[1]
    assert ask(cluster, "bob", f"{HTTPFS}/tmp?op=LISTSTATUS&doas=alice")[0] == 403


def test_a_timeline_entry_is_its_owners(cluster):
    domain = json.dumps({"id": "alices", "readers": "alice", "writers": "alice"})
    entry = json.dumps({"entities": [{"entity": "1", "entitytype": "T", "starttime": 1, "domain": "alices"}]})
    as_json = "-HContent-Type: application/json"
    assert ask(cluster, "alice", f"{TIMELINE}/domain", "-XPUT", as_json, "--data", domain)[0] == 200
    assert ask(cluster, "alice", TIMELINE, as_json, "--data", entry) == (200, '{"errors":[]}')
    statuses = [ask(cluster, user, f"{TIMELINE}/T/1")[0] for user in ("alice", "ops", "bob")]
    assert statuses in ([200, 200, 403], [200, 200, 404])


@pytest.mark.parametrize("url", [f"{KMS}/keys/names?", f"{HTTPFS}/tmp?op=LISTSTATUS&", f"{TIMELINE}/T?"])
def test_each_wants_a_ticket_whatever_name_is_claimed(cluster, url):
    assert ask(cluster, None, f"{url}user.name=alice")[0] == 401
    assert ask(cluster, "alice", url)[0] == 200


@pytest.mark.parametrize("page", [f"{KEYS}:16000/conf", f"{KEYS}:14443/conf", f"{MASTER}:8190/conf"])
def test_status_pages_are_for_administrators(cluster, page):
    assert [ask(cluster, user, f"https://{page}")[0] for user in (None, "bob", "ops")] == [401, 403, 200]


def test_hadoops_daemons_cannot_read_the_key_servers_files(cluster):
    for name in ("kms.keytab", "kms-keystore.jks", "kms-ssl-server.xml"):
        done = cluster.lab.host(KEYS).run(["cat", f"/etc/hadoop/conf/{name}"], user="hdfs", check=False)
        assert "Permission denied" in done.stderr


def test_no_client_notices_a_rotation_and_nothing_restarts(cluster, edge):
    lab, started = cluster.lab, cluster.daemons.pids()
    cache = cluster.ticket(edge, "alice")["KRB5CCNAME"]
    curl = f"KRB5CCNAME={cache} curl -fsS --cacert {lab.dir}/root.pem --negotiate -u : {TIMELINE}/T"
    loops = [
        reading_and_writing(cluster, edge, "/tmp/zone/loop", f"swebhdfs://{KEYS}:14443/tmp/zone/by-httpfs"),
        Loop(edge, "timeline", repeated(curl)).start(),
    ]

    def check(_):
        for url in (f"{KMS}/keys/names", f"{HTTPFS}/tmp?op=LISTSTATUS", f"{TIMELINE}/T"):
            assert ask(cluster, "alice", url)[0] == 200

    run_sequence(lab, check, remove=SPARE, loops=loops)
    assert cluster.daemons.pids() == started
    assert {("https", KEYS), ("risks", KEYS), ("daemons", KEYS)} <= Report(lab).where("ok").keys()

    lab.kadmin(f"cpw -randkey HTTP/{KEYS}@{REALM}")
    loops[0].wait_until(lambda: loops[0].failures, "the client to fail")
    assert not Report(lab).passed
