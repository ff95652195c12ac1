"""Kafka 3.9, and the ZooKeeper that comes with it."""

import json

import pytest

from tests.lab import Lab
from tests.products.harness import Service, run_sequence
from tests.products.kafka.cluster import CONF, PLAIN_USERS, Kafka, write

pytestmark = pytest.mark.older

FIRST, SECOND, SPARE, EDGE = (f"{name}.lab.test" for name in ("k1", "k2", "spare", "edge"))
VERSION, ZOO = "3.9.1", "/etc/zookeeper/conf"
AUTH = "org.apache.zookeeper.server.auth"
DIGEST = f"{AUTH}.DigestLoginModule required"


def zookeeper(kafka, host, more):
    own = {"dataDir": "/home/zookeeper", "clientPort": "2181", "admin.enableServer": "false"}
    write(host, f"{ZOO}/zoo.cfg", own | {"maxSessionTimeout": "60000"} | more, "zookeeper")
    main = f"org.apache.zookeeper.server.quorum.QuorumPeerMain {ZOO}/zoo.cfg"
    script = f". {ZOO}/java.env; exec {kafka.java} $SERVER_JVMFLAGS {main}"
    return Service(host, "zookeeper", script, user="zookeeper", ready=2181)


def test_two_brokers_with_a_control_plane_reload_and_restart_with_no_failed_write():
    roles = {FIRST: ["kafka", "zookeeper"], SECOND: ["kafka"], SPARE: ["datanode"], EDGE: []}
    with Lab(list(roles), own_network=True, accounts=["kafka"]) as lab:
        kafka, brokers = Kafka(lab, VERSION, roles), lab.hosts[:2]
        ensemble = zookeeper(kafka, brokers[0], {})
        for host in brokers:
            own = {
                "zookeeper.connect": f"{FIRST}:2181",
                "zookeeper.session.timeout.ms": "40000",
                "listeners": "PLAINTEXT://:9092,PLANE://:9094,APPS://:9095",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,PLANE:PLAINTEXT,APPS:SASL_SSL",
                "control.plane.listener.name": "PLANE",
                "listener.name.apps.sasl.enabled.mechanisms": "PLAIN",
            }
            kafka.add_node(host, own)
            write(host, f"{CONF}/kafka.jaas", {"apps.KafkaServer": PLAIN_USERS})
        kafka.apply()
        ensemble.start()
        kafka.start(kraft=False)
        kafka.set_up_topic(brokers[0], 9093, replicas=2)
        alice, app = (
            kafka.person("alice", f"{FIRST}:9093,{SECOND}:9093"),
            kafka.app(f"{FIRST}:9095", "SASL_SSL", "PLAIN"),
        )
        assert "AuthorizationException" in kafka.use(kafka.person("bob", f"{FIRST}:9093"))[0]
        producer, before = kafka.producer(alice), kafka.pids()

        def check(_):
            assert kafka.use(alice, app) == ["ok", "ok"]

        printed = run_sequence(lab, check, remove=SPARE, loops=[producer])
        assert kafka.pids() == before and "until those daemons restart" not in printed["node remove"]

        del kafka.inventory["hosts"][2]
        kafka.inventory["hadoop"]["settings"] = {"server.properties": {"num.io.threads": "2"}}
        kafka.apply()
        run_sequence(lab, check, loops=[producer], steps=["restart"])
        assert all(now != then for now, then in zip(kafka.pids(), before, strict=True))


def test_digest_users_are_locked_out_only_as_the_plan_says_and_both_of_its_remedies_work():
    with Lab([FIRST, EDGE], own_network=True) as lab:
        kafka, host = Kafka(lab, VERSION, {FIRST: ["zookeeper"], EDGE: []}), lab.host(FIRST)
        server = zookeeper(kafka, host, {"authProvider.1": f"{AUTH}.SASLAuthenticationProvider"})
        write(host, f"{ZOO}/zookeeper.jaas", {"Server": f'{DIGEST} user_alice="secret";'}, "zookeeper")
        host.write(
            f"{ZOO}/java.env", f"SERVER_JVMFLAGS=-Djava.security.auth.login.config={ZOO}/zookeeper.jaas\n"
        )
        write(host, "/tmp/own.jaas", {"Client": f'{DIGEST} username="alice" password="secret";'}, "alice")
        server.start()

        def ask(request, jaas="/tmp/own.jaas", env=None):
            client = (
                f"{kafka.java} -Djava.security.auth.login.config={jaas} org.apache.zookeeper.ZooKeeperMain"
            )
            return host.run(f"{client} -server {FIRST} {request}", user="alice", env=env, check=False).stdout

        ask("create /own her-data sasl:alice:cdrwa")
        assert (
            "digest users will be locked out"
            in lab.provision("plan", inventory=json.dumps(kafka.inventory)).stdout
        )
        kafka.inventory["hadoop"]["zookeeper_sasl"] = False
        kafka.apply()
        server.restart()
        assert "her-data" in ask("get /own")

        del kafka.inventory["hadoop"]["zookeeper_sasl"]
        kafka.apply()
        server.restart()
        assert "her-data" not in ask("get /own")
        assert "her-data" in ask("get /own", f"{ZOO}/zookeeper-client.jaas", kafka.ticket(host, "alice"))
