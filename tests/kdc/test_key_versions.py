"""Kvnos and enctypes that are out of the ordinary, through the real command."""

import pytest

from keystore import keytab
from provision.model.value import replace
from tests.lab import REALM, Lab, jdk

pytestmark = pytest.mark.lab

KEYTAB = "/etc/hadoop/conf/hdfs.keytab"


@pytest.fixture(scope="module")
def shared_lab():
    with Lab(2) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab, request):
    """With a new state, no keytabs and no principals."""
    lab = shared_lab
    lab.work = lab.dir / request.node.name
    lab.work.mkdir()
    lab.kadmin(*(f"delprinc -force {name}" for name in lab.kdc.principals() if "/n000" in name))
    for host in lab.hosts:
        host.run("rm -rf /etc/hadoop")
        host.write("/etc/krb5.conf", lab.machine.read("/etc/krb5.conf"))
    (lab.work / "inventory.yaml").write_text(lab.inventory("tls: false\n"))
    return lab


def hdfs(host):
    return f"hdfs/{host}@{REALM}"


def test_a_kvno_that_jumps_is_not_taken_for_one_that_wrapped(lab):
    host = lab.hosts[0]
    name, path = hdfs(host), host.path(KEYTAB)
    lab.provision("apply")
    lab.kadmin(f"cpw -randkey -e aes256-cts:normal {name}", f"modprinc -kvno 254 {name}")
    lab.provision("apply", "--yes")
    assert lab.decrypts(path, name)
    lab.provision("rotate", "keys", "--yes")
    entries = keytab.decode(path.read_bytes())
    assert {entry.kvno for entry in entries if entry.principal == name} == {1, 254, 255, 256}
    assert lab.decrypts(path, name)
    assert jdk.logins((path, name)) == ["ok"]

    path.write_bytes(keytab.encode(replace(entry, timestamp=1) for entry in entries))
    assert not lab.logs_in(path, name)
    lab.provision("apply", "--yes")
    assert lab.decrypts(path, name)
    lab.provision("plan", "--check")
