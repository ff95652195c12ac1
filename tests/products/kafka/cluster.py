"""Kafka nodes and their clients. A node's settings are an operator's own until `apply` secures them."""

from itertools import count
from pathlib import Path

from provision.formats import settings
from tests.hadoop.secured import Secured
from tests.products.harness import REPEAT, Loop, Service, compiled, jars, java, restart_command

HERE = Path(__file__).parent
NEWEST = "4.4.0"
CONF = "/etc/kafka/conf"
PROPERTIES = f"{CONF}/server.properties"
SECURITY = "org.apache.kafka.common.security"
PLAIN_USERS = f'{SECURITY}.plain.PlainLoginModule required user_app="app-secret";'
SMALL = {
    "log.dirs": "/var/lib/kafka",
    "log.cleaner.enable": "false",
    "log.index.size.max.bytes": "4096",
    "num.network.threads": "1",
    "offsets.topic.replication.factor": "1",
}
STARTED = r"Kafka Server started|KafkaServer id=\d+\] started"


def write(host, path, values, owner="kafka"):
    syntax = "jaas" if "jaas" in path else "properties"
    host.write(path, settings.edit(syntax, None, values), owner=owner, mode=0o600)


class Kafka(Secured):
    """`roles` gives every host's. Clients run on the last host."""

    def __init__(self, lab, version, roles):
        restarts = {role: {"restart": {"command": restart_command(role)}} for role in ("kafka", "zookeeper")}
        super().__init__(lab, None, roles, {"tls": {"reload_seconds": 5}, "roles": restarts})
        library = jars(HERE / "kafka.pom.xml", kafka=version)
        classes = compiled([HERE / "KafkaClient.java", REPEAT], library, release=11)
        self.java = java(f"{library}/slf4j-simple-1.7.36.jar", library, classes)
        self.edge, self.nodes = lab.hosts[-1], {}
        self._clients = count(1)

    def add_node(self, host, own, path=PROPERTIES):
        host.run("install -d -o kafka /var/lib/kafka")
        write(host, path, SMALL | own)
        script = f". {CONF}/kafka-env.sh; exec {self.java} $KAFKA_OPTS kafka.Kafka {path}"
        self.nodes[host] = Service(host, "kafka", script, user="kafka", ready=STARTED)

    def start(self, *, kraft, path=PROPERTIES):
        for host, node in self.nodes.items():
            if kraft:
                format_disk = f"kafka.tools.StorageTool format -t 4L6g3nShT-eMCtK--X86sw -c {path}"
                host.run(f"{self.java} {format_disk}", user="kafka")
            node.start(wait=False)
        for node in self.nodes.values():
            node.wait()

    def _client_file(self, host, owner, address, protocol, mechanism, login):
        trust = settings.read("xml", host.read("/etc/hadoop/conf/ssl-client.xml"))
        values = {
            "bootstrap.servers": address,
            "security.protocol": protocol,
            "sasl.mechanism": mechanism,
            "sasl.jaas.config": login,
            "sasl.kerberos.service.name": "kafka",
            **{f"ssl.truststore.{k}": trust[f"ssl.client.truststore.{k}"] for k in ("location", "password")},
        }
        path = f"/tmp/client-{next(self._clients)}"
        write(host, path, values, owner)
        return path

    def _with_keytab(self, host, owner, address, keytab, principal):
        login = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true"
        login += f' keyTab="{keytab}" principal="{principal}";'
        return self._client_file(host, owner, address, "SASL_SSL", "GSSAPI", login)

    def person(self, name, address):
        keytab = f"/tmp/{name}.keytab"
        self.edge.write(keytab, self.lab.keytab(name).read_bytes(), owner="alice", mode=0o400)
        return self._with_keytab(self.edge, "alice", address, keytab, name)

    def app(self, address, protocol, mechanism, password="app-secret"):
        module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
        login = f'{SECURITY}.{module} required username="app" password="{password}";'
        return self._client_file(self.edge, "alice", address, protocol, mechanism, login)

    def set_up_topic(self, broker, port, replicas):
        """As the broker's own principal, which is the superuser. alice and app may use the topic."""
        keytab, principal = f"{CONF}/kafka.keytab", f"kafka/{broker}"
        own = self._with_keytab(broker, "kafka", f"{broker}:{port}", keytab, principal)
        broker.run(f"{self.java} KafkaClient set-up {replicas} {own}", user="kafka")

    def use(self, *clients):
        """For each client, "ok" if a new process can write a record and read it back, or else why not."""
        command = f"{self.java} KafkaClient use {' '.join(clients)}"
        return self.edge.run(command, user="alice", timeout=900).stdout.splitlines()

    def producer(self, client):
        return Loop(self.edge, "producer", f"exec {self.java} KafkaClient loop {client}").start()

    def pids(self):
        return [node.pid for node in self.nodes.values()]
