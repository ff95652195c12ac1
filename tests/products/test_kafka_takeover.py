"""A Kafka 4 node that is both broker and controller, secured while it runs, as an operator would do it."""

import re

import yaml

from tests.lab import Lab
from tests.products.kafka.cluster import CONF, NEWEST, PLAIN_USERS, Kafka, write

NODE, EDGE = "k1.lab.test", "edge.lab.test"
OWN_PROPERTIES, OWN_JAAS = f"{CONF}/combined.properties", f"{CONF}/kafka_server_jaas.conf"
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.quorum.voters": f"1@{NODE}:9093",
    "controller.listener.names": "CONTROLLER",
    "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093,SASL_PLAINTEXT://:9095",
    "advertised.listeners": f"PLAINTEXT://localhost:9092,SASL_PLAINTEXT://{NODE}:9095",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,"
    "SASL_PLAINTEXT:SASL_PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "broker.session.timeout.ms": "30000",
}


def test_its_own_files_are_found_and_its_password_users_go_on_working():
    with Lab([NODE, EDGE], own_network=True, accounts=["kafka"]) as lab:
        kafka, host = Kafka(lab, NEWEST, {NODE: ["kafka"], EDGE: []}), lab.host(NODE)
        kafka.add_node(host, SETTINGS, OWN_PROPERTIES)
        write(host, OWN_JAAS, {"KafkaServer": PLAIN_USERS})
        host.write(f"{CONF}/kafka-env.sh", f"KAFKA_OPTS=-Djava.security.auth.login.config={OWN_JAAS}\n")
        kafka.start(kraft=True, path=OWN_PROPERTIES)

        kafka.inventory["files"] = {}
        for own in (OWN_PROPERTIES, OWN_JAAS):
            refused = lab.provision("apply", "--yes", inventory=yaml.safe_dump(kafka.inventory), expect=1)
            remedy = re.search(r"Set `(files: .*?)`", " ".join((refused.stdout + refused.stderr).split()))[1]
            assert own in remedy and not host.path(f"{CONF}/kafka.keytab").exists()
            kafka.inventory["files"] |= yaml.safe_load(remedy)["files"]
        printed = kafka.apply().stdout
        assert "PLAINTEXT on port 9092 are cut off" in printed and "port 9095" not in printed
        lab.provision("verify", expect=1)  # It still runs as it was.

        lab.provision("restart", "--yes", "--allow-outage", timeout=1500)
        kafka.set_up_topic(host, 9092, replicas=1)
        clients = kafka.person("alice", f"{NODE}:9092"), kafka.app(f"{NODE}:9095", "SASL_PLAINTEXT", "PLAIN")
        assert kafka.use(*clients) == ["ok", "ok"]
        assert "kafka-unencrypted" in lab.provision("verify", expect=1).stdout
        kafka.inventory["verify"] = {"accept": {"kafka-unencrypted": "The app moves next month."}}
        kafka.apply()
        lab.provision("verify")
