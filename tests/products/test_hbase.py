"""HBase 2.6 on HDFS and ZooKeeper, secured by nothing but `apply`."""

import pytest

from provision.formats import settings
from tests.products.harness import Loop, run_sequence
from tests.products.harness.keys import playbook_keys, unknown_to
from tests.products.harness.znodes import as_stranger
from tests.products.hbase.cluster import CONF, MASTER, SPARE, WORKER, hbase_cluster
from tests.verify.report import Report

PAGES = (f"https://{MASTER}:16010", f"https://{WORKER}:16030")
OWN_ZNODES = {"/", "/zookeeper", "/zookeeper/quota"}


@pytest.fixture(scope="module")
def hbase():
    with hbase_cluster() as hbase:
        keytab = hbase.lab.host(MASTER).read(f"{CONF}/hbase.keytab")
        hbase.client(hbase.cluster.ticket(hbase.edge, f"hbase/{MASTER}", keytab=keytab), "grant", "alice")
        yield hbase


def test_hbase_has_every_key_that_the_playbooks_name(hbase):
    keys = playbook_keys(["hbase-site.xml"], "hbase.")
    assert len(keys) > 15
    assert unknown_to(hbase.lib.glob("hbase-*-hadoop3.jar"), keys | {"hbase.ssl.enable"}) == {
        "hbase.ssl.enable"
    }


def test_only_a_user_with_a_ticket_and_a_grant_gets_in(hbase):
    hbase.client(hbase.ticket("alice"), "use")
    assert "AccessDeniedException" in hbase.client(hbase.ticket("bob"), "use", check=False).stdout
    assert (
        "no valid authentication method" in hbase.client({}, "use", flags="-Dretries=1", check=False).stdout
    )


def test_a_task_that_has_only_a_token_gets_in(hbase):
    hbase.client(hbase.ticket("alice"), "token", "/home/alice/tokens")
    hbase.client({"HADOOP_TOKEN_FILE_LOCATION": "/home/alice/tokens"}, "use", flags="")


def test_a_stranger_reads_only_the_public_znodes_and_apply_stops_its_writes(hbase):
    lab = hbase.lab
    assert as_stranger(hbase.cluster, hbase.edge, MASTER)[1] == OWN_ZNODES
    assert "/ /zookeeper /zookeeper/quota," in Report(lab).only_failure("writable-znodes", MASTER)
    assert "setAcl" in lab.provision("plan").stdout
    assert "setAcl" in lab.provision("apply").stdout
    readable, writable = as_stranger(hbase.cluster, hbase.edge, MASTER)
    assert writable == set()
    public = {f"/hbase{name}" for name in ("", "/hbaseid", "/master", "/meta-region-server", "/rs", "/table")}
    others = {path for path in readable if not path.startswith("/hbase/table/")}
    assert others == {*public, *OWN_ZNODES, "/zookeeper/config"}
    assert "setAcl" not in lab.provision("plan").stdout


def test_a_user_still_makes_a_top_znode_and_verify_fails_it_while_it_is_open(hbase):
    master = hbase.lab.host(MASTER)
    alice = hbase.cluster.ticket(master, "alice")

    def zookeeper(command):
        master.run(f"zookeeper client -server {MASTER} {command}", user="alice", env=alice)

    zookeeper("create /mine")
    assert "anyone can change /mine," in Report(hbase.lab).only_failure("writable-znodes", MASTER)
    zookeeper("setAcl -R /mine world:anyone:r,sasl:alice:cdrwa")
    assert Report(hbase.lab).passed


@pytest.mark.parametrize("page", ["jmx", "conf", "logLevel"])
def test_the_web_ports_are_https_and_admit_only_administrators(hbase, page):
    callers = [None, hbase.ticket("alice"), hbase.ticket("bob")]
    for url in PAGES:
        assert [hbase.cluster.web(hbase.edge, f"{url}/{page}", env)[0] for env in callers] == [401, 403, 200]


def test_no_client_notices_rotations_a_removal_or_restarts(hbase):
    lab, cache = hbase.lab, hbase.ticket("alice")["KRB5CCNAME"]
    loop = Loop(hbase.edge, "client", f"export KRB5CCNAME={cache}; {hbase.command('loop')}").start()
    before = hbase.master.pid, hbase.regionserver.pid

    def check(step):
        if step == "rotate certs":
            assert (hbase.master.pid, hbase.regionserver.pid) == before
            assert all(
                role in lab.provision("status").stdout for role in ("hbase-master", "hbase-regionserver")
            )
        if step in ("rotate keys", "apply"):
            hbase.client(hbase.ticket("alice"), "use")
        for url in PAGES:  # With the trust that the client's host has now.
            curl = f"curl -fsS --negotiate -u : --cacert /etc/hadoop/conf/trust.pem {url}/jmx?qry=a:b=c"
            hbase.edge.run(curl, user="alice", env=hbase.ticket("bob"))

    run_sequence(lab, check, remove=SPARE, loops=[loop], reloads=False)
    loop.stop()
    assert hbase.master.pid != before[0] and hbase.regionserver.pid != before[1]


def test_verify_names_what_lets_a_stranger_in(hbase):
    """With this on, a client that claims to be alice is believed."""
    key, claim = "hbase.ipc.server.fallback-to-simple-auth-allowed", {"HADOOP_USER_NAME": "alice"}
    hbase.edge.write(f"{CONF}/hbase-site.xml", settings.edit("xml", None, {"hbase.zookeeper.quorum": MASTER}))
    hbase.edge.write("/etc/hadoop/conf/core-site.xml", "<configuration/>")
    assert hbase.client(claim, "use", flags="-Dretries=1", check=False).returncode
    site = hbase.lab.host(WORKER).path(f"{CONF}/hbase-site.xml")
    site.write_bytes(settings.edit("xml", site.read_bytes(), {key: "true"}))
    assert key in Report(hbase.lab, "--limit", WORKER).only_failure("fallback-to-simple", WORKER)
    hbase.regionserver.restart()
    hbase.client(claim, "use", flags="")
