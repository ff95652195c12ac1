"""Running daemons for the simulated cluster. Each reads its stores once, when it starts."""

from itertools import count

from provision.model.daemons import RunningProcess
from provision.model.errors import HostError
from tests.engine.simulation import KEYSTORE, TRUSTSTORE, Cluster, Target, accepts, chain_in

PORT, MAIN = 7443, "org.example.Broker"
PLAYBOOK = """
identities:
  broker: {principal: broker/_HOST, keytab: hdfs.keytab}
roles:
  broker: {includes: [hadoop-daemon], identities: [broker], restart_order: 15, tls_ports: [7443], %s}
  relay: {includes: [client], keystore: false, restart_order: 16}
products:
  example: {reads: [broker.cfg], daemons: {broker: {main: [org.example.Broker]}}}
"""
HEALTH = "health: {keep: majority, ready: ready, active: active, before: before, after: after, timeout: 60}"


class Daemon:
    _pids = count(1)

    def __init__(self, cluster, host):
        self.name, self.started = str(next(self._pids)), cluster.clock.time
        self.read(cluster, host)

    def read(self, cluster, host):
        self.keystore, self.truststore = cluster.read(host, KEYSTORE), cluster.read(host, TRUSTSTORE)


class Brokers(Target):
    """A new process is ready after ten seconds."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.running = {}
        self.active = None
        self.unit = "broker.service"
        self.sick = set()  # Hosts on which the daemon never gets ready,
        self.dying = set()  # or does not come back.
        self.failing_scripts = set()
        self.log = []
        self.looks = 0
        self.fewest_ready = 99

    def start(self, *hosts):
        self.running |= {host: Daemon(self.cluster, host) for host in hosts}

    def is_ready(self, host):
        daemon = self.running.get(host)
        return daemon and host not in self.sick and self.cluster.clock.time >= daemon.started + 10

    def restarts(self):
        return [hosts for what, *hosts in self.log if what == "restart"]

    def rejections(self):
        pairs = ((a, b) for a in self.running for b in self.running)
        return [(a, b) for a, b in pairs if not accepts(self.running[a].truststore, self.running[b].keystore)]

    def processes(self, ports, catalogue):
        def found(host):
            if daemon := self.running.get(host):
                age = self.cluster.clock.time - daemon.started
                return [RunningProcess(daemon.name, "hdfs", age, (MAIN,), (PORT,), self.unit)]
            return []

        self.looks += 1
        return self._each([access for access, _ in ports], found)

    def served(self, ports):
        def found(host):
            return {PORT: chain_in(self.running[host].keystore)[0]} if host in self.running else {}

        return self._each([access for access, _ in ports], found)

    def run(self, hosts, command, timeout):
        def restart(host):
            if host in self.failing_commands:
                return HostError("exit 1")
            self.running.pop(host, None)
            self.fewest_ready = min(self.fewest_ready, sum(map(bool, map(self.is_ready, self.running))))
            self.cluster.step()
            if host not in self.dying:
                self.start(host)
            return self.cluster.step()

        self.commands.append(command)
        self.log.append(("restart", *(access.name for access in hosts)))
        return self._each(hosts, restart)

    def run_as_daemon(self, hosts, catalogue, role, script, timeout):
        script = script.strip()

        def run(host):
            if script == "ready" or script == "active":
                holds = self.is_ready(host) if script == "ready" else host == self.active
                return None if holds else HostError("not yet")
            self.log.append((script, host))
            if script in self.failing_scripts:
                return HostError("refused")
            return self.running[host].read(self.cluster, host) if script == "reload" else None

        return self._each([access for access, _ in hosts], run)


def broker_cluster(folder, count=3, keys=HEALTH, **options):
    """`keys` are those of the role in its playbook."""
    (folder / "broker.yaml").write_text(PLAYBOOK % keys)
    cluster = Cluster(count, playbooks=str(folder), **options)
    cluster.sections["groups"] = {"brokers": {"hosts": list(cluster.hosts), "roles": ["broker"]}}
    cluster.target = Brokers(cluster)
    assert cluster.apply().is_finished
    cluster.target.start(*cluster.hosts)
    cluster.clock.sleep(3600)

    def faults():
        return cluster.target.rejections()

    cluster.faults, cluster.watching = faults, True
    return cluster
