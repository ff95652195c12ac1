"""Kafka 4 with KRaft, on settings that were an operator's own until `apply` secured them."""

import re

import pytest

from tests.lab import Lab
from tests.products.harness import run_sequence
from tests.products.kafka.cluster import CONF, NEWEST, PLAIN_USERS, SECURITY, Kafka, write

CONTROLLER, FIRST, SECOND, SPARE, EDGE = (f"{name}.lab.test" for name in ("c1", "k1", "k2", "spare", "edge"))
KRAFT = {"controller.listener.names": "CONTROLLER", "broker.session.timeout.ms": "30000"}


@pytest.fixture(scope="module")
def kafka():
    """A controller of its own, and two brokers with an open listener and one for users with passwords."""
    roles = {CONTROLLER: ["kafka"], FIRST: ["kafka"], SECOND: ["kafka"], SPARE: ["datanode"], EDGE: []}
    with Lab(list(roles), own_network=True, accounts=["kafka"]) as lab:
        kafka = Kafka(lab, NEWEST, roles)
        controller, *brokers = lab.hosts[:3]
        common = KRAFT | {"controller.quorum.voters": f"0@{CONTROLLER}:9094"}
        own = {"process.roles": "controller", "node.id": "0", "listeners": "CONTROLLER://:9094"}
        kafka.add_node(controller, common | own)
        for number, host in enumerate(brokers, 1):
            own = {
                "process.roles": "broker",
                "node.id": str(number),
                "listeners": "INSIDE://:9092,APPS://:9095",
                "listener.security.protocol.map": "INSIDE:PLAINTEXT,APPS:SASL_SSL,CONTROLLER:PLAINTEXT",
                "inter.broker.listener.name": "INSIDE",
                "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
            }
            kafka.add_node(host, common | own)
            users = f"{PLAIN_USERS}\n{SECURITY}.scram.ScramLoginModule required;"
            write(host, f"{CONF}/kafka.jaas", {"KafkaServer": users})
        kafka.printed = kafka.apply().stdout
        kafka.start(kraft=True)
        kafka.set_up_topic(brokers[0], 9092, replicas=2)
        kafka.alice = kafka.person("alice", f"{FIRST}:9092,{SECOND}:9092")
        yield kafka


def test_people_and_password_users_get_in_and_strangers_do_not(kafka):
    apps = f"{FIRST}:9095"
    *users, without_acl, wrong_password = kafka.use(
        kafka.alice,
        kafka.app(apps, "SASL_SSL", "PLAIN"),
        kafka.app(apps, "SASL_SSL", "SCRAM-SHA-256"),
        kafka.person("bob", f"{FIRST}:9092"),
        kafka.app(apps, "SASL_SSL", "PLAIN", "wrong"),
    )
    assert users == ["ok"] * 3
    assert "AuthorizationException" in without_acl and "SaslAuthenticationException" in wrong_password
    assert "INSIDE on port 9092 are cut off" in kafka.printed


def test_no_write_fails_through_rotations_and_restarts(kafka):
    producer, before = kafka.producer(kafka.alice), kafka.pids()

    def check(_):
        assert kafka.use(kafka.alice) == ["ok"]

    printed = run_sequence(kafka.lab, check, remove=SPARE, loops=[producer])
    assert "Reloads:" in printed["rotate certs"] and kafka.pids() == before

    kafka.inventory["hosts"] = [host for host in kafka.inventory["hosts"] if host["name"] != SPARE]
    kafka.inventory["hadoop"]["settings"] = {"server.properties": {"num.io.threads": "2"}}
    kafka.apply()
    run_sequence(kafka.lab, check, loops=[producer], steps=["restart"])
    assert all(now != then for now, then in zip(kafka.pids(), before, strict=True))
    producer.stop()


def test_no_node_is_restarted_while_a_partition_lacks_a_replica(kafka):
    kafka.nodes[kafka.lab.host(SECOND)].stop()
    kafka.inventory["hadoop"]["settings"] = {"server.properties": {"num.io.threads": "3"}}
    kafka.apply()
    done = kafka.lab.provision("restart", "--dry-run", expect=1, timeout=900)
    assert re.search(rf"On {FIRST}, its health check fails.*Isr: 1\b", done.stdout + done.stderr)
