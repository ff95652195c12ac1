"""Trino 476, as a coordinator and a worker, on what `apply` wrote."""

import shlex
from pathlib import Path
from urllib.parse import urlencode

import pytest

from provision.formats.settings import edit, read
from tests.hadoop.secured import EDGE, MASTER, WORKER, Secured
from tests.lab import REALM, Lab
from tests.lab.machine import is_listening
from tests.products.harness import (
    REPEAT,
    STEPS,
    Loop,
    Service,
    compiled,
    jars,
    java,
    jdk,
    restart_command,
    run_sequence,
)
from tests.verify.report import Report

SOURCES = Path(__file__).with_name("trino")
SPARE = "spare.lab.test"
URL, SETTINGS = f"https://{MASTER}:8443", "/etc/trino/config.properties"
INVENTORY = {
    "tls": {"reload_seconds": 25},
    "roles": {"trino": {"restart": {"command": restart_command("trino"), "timeout": 1200}}},
}
NODES = "select node_id from system.runtime.nodes where state = 'active' order by 1"
WORK = "select sum(sequential_number) from table(sequence(1, 100))"
STARTED = "SERVER STARTED"
SECRET = "internal-communication.shared-secret"
THEIR_SETTINGS = {
    "node.environment": "lab",
    "discovery.uri": f"http://{MASTER}:8080",
    "node-scheduler.include-coordinator": "false",
    "query.max-memory-per-node": "100MB",
    "memory.heap-headroom-per-node": "100MB",
    "http-server.log.enabled": "false",
    "http-server.https.ssl-context.refresh-time": "1s",
    "query.max-history": "5",
    "query.min-expire-age": "10s",
}


class Trino:
    def __init__(self, lab):
        self.lab, self.edge = lab, lab.host(EDGE)
        roles = {MASTER: ["trino"], WORKER: ["trino"], SPARE: ["trino"], EDGE: []}
        self.cluster = Secured(lab, None, roles, INVENTORY)
        self._java = java(
            jars(SOURCES / "pom.xml"), compiled([*SOURCES.glob("*.java"), REPEAT]), home=jdk(24), heap="600m"
        )
        self._java += " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-PrintWarnings"
        self.nodes = [self._node(lab.host(name), is_coordinator=name == MASTER) for name in (MASTER, WORKER)]

    def _node(self, host, *, is_coordinator):
        settings = THEIR_SETTINGS | {
            "coordinator": str(is_coordinator).lower(),
            "node.id": host.name.split(".")[0],
        }
        host.write(SETTINGS, edit("properties", None, settings))
        server = (
            f"{self._java} -Djdk.attach.allowAttachSelf=true -Dconfig={SETTINGS} io.trino.server.TrinoServer"
        )
        script = f"mkdir -p ~/plugin; cd; exec {server}"
        return Service(host, "trino", script, user="trino", ready=STARTED)

    def client(self, sql, who="alice", user=None):
        """The command of a JDBC client that has a ticket for `who`."""
        options = {
            "user": user or who,
            "SSL": "true",
            "SSLTrustStorePath": "/etc/hadoop/conf/truststore.jks",
            "KerberosRemoteServiceName": "trino",
            "KerberosPrincipal": f"{who}@{REALM}",
            "KerberosCredentialCachePath": self.cluster.ticket(self.edge, who)["KRB5CCNAME"].removeprefix(
                "FILE:"
            ),
        }
        return f"{self._java} Query " + shlex.join([f"jdbc:trino://{MASTER}:8443?{urlencode(options)}", sql])

    def wait(self):
        for node in self.nodes:
            node.wait_until(lambda node=node: STARTED in node.output(), "it to start", timeout=1200)
        self.nodes[0].wait_until(lambda: self.query(NODES).stdout == "master\nworker\n", "its worker")

    def query(self, sql, **who):
        return self.edge.run(self.client(sql, **who), user="alice", check=False)


@pytest.fixture(scope="module")
def trino():
    with Lab([MASTER, WORKER, SPARE, EDGE], own_network=True, accounts=["trino"]) as lab:
        trino = Trino(lab)
        trino.cluster.apply()
        for node in trino.nodes:
            node.start(wait=False)
        trino.wait()
        yield trino


def test_a_query_runs_on_the_worker_under_its_callers_name(trino):
    assert trino.query(f"select current_user || ' ' || cast(({WORK}) as varchar)").stdout == "alice 5050\n"


def test_a_stranger_is_refused(trino):
    claim = ("--header", "X-Trino-User: alice", "--data", WORK)
    assert trino.cluster.web(trino.edge, f"{URL}/v1/statement", None, *claim)[0] == 401
    assert not is_listening(trino.lab.host(MASTER).address, 8080)
    assert (
        "alice/admin@LAB.TEST cannot impersonate" in trino.query(WORK, who="alice/admin", user="alice").stderr
    )


def test_verify_fails_a_node_whose_secret_is_not_the_others(trino):
    worker = trino.lab.host(WORKER)
    worker.path(SETTINGS).write_bytes(edit("properties", worker.read(SETTINGS), {SECRET: "another"}))
    assert SECRET in Report(trino.lab, "--only", "settings").only_failure("settings", WORKER)
    trino.cluster.apply()


def test_no_client_notices_a_rotation_or_a_removal_and_none_needs_a_restart(trino):
    def secret():
        return read("properties", trino.lab.host(MASTER).read(SETTINGS))[SECRET]

    def check(step):
        assert trino.query(WORK).stdout == "5050\n"

    before, pids = secret(), [node.pid for node in trino.nodes]
    loop = Loop(trino.edge, "client", f"exec {trino.client(WORK)} again").start()
    run_sequence(trino.lab, check, remove=SPARE, loops=[loop], steps=STEPS[:-1])
    loop.stop()
    assert [node.pid for node in trino.nodes] == pids

    # The removed host knew the secret.
    assert secret() != before
    trino.lab.provision("status", "--check", expect=3)
    trino.lab.provision("restart", "--allow-outage", "--yes", timeout=1500)
    trino.wait()
    check("restart")
    trino.lab.provision("status", "--check")
