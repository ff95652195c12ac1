"""Real JVMs that read their truststore once, as both ends of mutual TLS, while the cluster changes."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from provision.commands.rotate_tls import RotateRoot
from provision.engine.snapshot import DAY
from provision.model.files import KEYSTORE_PASSWORD
from provision.pki.execute import certificates
from provision.pki.pool import IN_USE
from tests.engine.simulation import H1, H2, KEYSTORE, TRUSTSTORE, working_cluster
from tests.lab import jdk
from tests.lab.cache import cached
from tests.lab.machine import run
from tests.pki.pools import NEW, RELEASES, as_released, keystores, large_cluster

pytestmark = pytest.mark.lab
SOURCE = Path(__file__).with_name("ReadsTrustOnce.java")


class Process:
    """Started now, with what a host's truststore holds now."""

    def __init__(self, cluster, folder, stack):
        self._keystores = folder / "server.jks", folder / "client.jks"
        (truststore := folder / "truststore.jks").write_bytes(cluster.read(H1, TRUSTSTORE))
        classes = cached("reads-once", [SOURCE], lambda into: run(["javac", "-d", into, SOURCE]))
        tomorrow = str(int(cluster.clock.time + DAY) * 1000)
        command = ["java", *jdk.QUICK_START, "-cp", classes, SOURCE.stem, truststore, tomorrow]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._java = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        assert self._java.stdout.readline() == "ready\n"

    def handshake(self, server, client):
        words = [server[0]]
        for path, (_, keystore, password) in zip(self._keystores, (server, client), strict=True):
            path.write_bytes(keystore)
            words += [str(path), password]
        print(*words, sep="\t", file=self._java.stdin, flush=True)
        return self._java.stdout.readline().strip()

    def refusals(self, identities):
        """Each is a server once, and a client once."""
        return {*map(self.handshake, identities, [*identities[1:], *identities[:1]])} - {"ok"}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda cluster: Process(cluster, tmp_path, stack)


def identity(cluster, host):
    return host, cluster.read(host, KEYSTORE), cluster.records.hosts[host].passwords[KEYSTORE_PASSWORD].text


def identities(cluster):
    return [identity(cluster, host) for host in keystores(cluster)]


def test_a_process_works_through_sixteen_removals_and_a_rotate_ca(start):
    cluster = large_cluster(2 * IN_USE)
    old, removed, seen = start(cluster), [], set(identities(cluster))
    for _ in range(IN_USE):
        removed.append(identity(cluster, cluster.hosts[-1]))
        assert cluster.remove(cluster.hosts[-1]).is_finished
        (reissued,) = set(identities(cluster)) - seen
        assert old.refusals([reissued, identity(cluster, H1)]) == set()
        seen.add(reissued)
    new, member = start(cluster), identity(cluster, H1)
    assert new.refusals([member]) == set()
    for each in removed:
        assert "PKIX path" in new.handshake(each, member)
        assert new.handshake(member, each) != "ok"
    assert old.refusals([removed[0], member]) == set()  # As the removal says, until it restarts.
    assert cluster.rotate_ca().is_finished
    assert seen.isdisjoint(identities(cluster))
    assert old.refusals(identities(cluster)) == set()
    # Now it has used up the spares that it knew.
    cluster.rotate_ca()
    assert "PKIX path" in old.handshake(identity(cluster, H1), identity(cluster, H2))


@pytest.mark.parametrize("release", RELEASES)
def test_a_process_from_before_the_upgrade_works_until_it_is_restarted(start, release):
    cluster = as_released(release)
    old = start(cluster)
    cluster.hosts.append(NEW)
    assert cluster.apply().is_finished
    assert cluster.rotate_certs().is_finished
    assert old.refusals(identities(cluster)) == set()
    restarted = start(cluster)
    assert cluster.rotate_ca().is_finished
    assert cluster.remove(H2).is_finished
    assert restarted.refusals(identities(cluster)) == set()
    assert "PKIX path" in old.handshake(identity(cluster, H1), identity(cluster, H1))


@pytest.mark.parametrize("is_shortened", [True, False])
def test_the_issuers_names_fit_in_a_certificate_request(start, monkeypatch, is_shortened):
    """With the most that truststores hold: issuers that age, their successors, and the next root's."""
    if not is_shortened:
        monkeypatch.setattr(certificates, "MOST_SUBJECT_BYTES", 1000)
    cluster = working_cluster(2, tls={"subject": {"O": "o" * 44, "OU": ["a" * 44, "b" * 64]}})
    cluster.clock.sleep(1160 * DAY)
    cluster.do(RotateRoot(overlap_days=30))
    assert len(cluster.trusted(H1)) == 9 * IN_USE
    assert bool(start(cluster).refusals(identities(cluster))) != is_shortened
