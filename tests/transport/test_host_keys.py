import pytest

from provision.model.errors import HostError
from provision.model.ssh_target import SshTarget
from provision.transport.pool import Pool
from tests.lab.machine import run

pytestmark = pytest.mark.lab

LAX = "StrictHostKeyChecking no\nUpdateHostKeys yes\n"


@pytest.mark.parametrize("names", ["n0001.lab.test", "x,N0001.lab.test", "*.lab.test", "n000?.*,!n0002*"])
def test_a_known_host_is_reached(estate, names):
    estate.know("# comment", "", "damaged line", f"{names} {estate.host_key}")
    assert estate.like_ssh() == "paramiko"


def test_hashed_lines_and_ports(estate):
    estate.restart(estate.host, "Port 2200")
    estate.configure("Host n0001*\n Port 2200\n")
    estate.know(f"[{estate.host.name}]:2200 {estate.host_key}")
    assert estate.like_ssh() == "paramiko"
    run(["ssh-keygen", "-H"])
    assert estate.host.name not in (estate.ssh / "known_hosts").read_text()
    assert estate.like_ssh() == "paramiko"
    assert "host key is unknown" in estate.like_ssh(estate.other.name)
    estate.know(f"[{estate.host.name}]:2201 {estate.host_key}")
    assert "host key is unknown" in estate.like_ssh()


@pytest.mark.parametrize("kind", ["rsa", "ecdsa"])
def test_the_key_type_on_file_is_the_one_asked_for(estate, kind):
    key, public = estate.served_key("second", kind)
    estate.restart(estate.host, f"HostKey {key}")
    estate.know(f"{estate.host.name} {public}")
    assert estate.like_ssh() == "paramiko"


@pytest.mark.parametrize("config", ["", LAX, "StrictHostKeyChecking accept-new\n"])
@pytest.mark.parametrize("names", ["n0002.lab.test", "*.lab.test,!n0001*"])
def test_an_unknown_key_is_refused_whatever_the_config_says(estate, config, names):
    estate.configure(config)
    estate.know(f"{names} {estate.host_key}")
    before = (estate.ssh / "known_hosts").read_text()
    fingerprint = estate.fingerprint(estate.lab.dir / "hostkey")
    assert f"host key is unknown: it presents {fingerprint}." in estate.outcome()
    assert (estate.ssh / "known_hosts").read_text() == before


def test_a_changed_key_is_refused_before_any_credential_is_offered(estate):
    estate.configure(LAX)
    estate.restart(estate.host)
    estate.know(f"{estate.host.name} {estate.new_key('former')[1]}")
    error = estate.outcome()
    assert f"has changed: it presents {estate.fingerprint(estate.lab.dir / 'hostkey')}" in error
    assert "provision node replace" in error
    assert "Accepted" not in estate.host.sshd.output()


def test_a_revoked_key_is_refused_though_it_is_known(estate):
    known = f"{estate.host.name} {estate.host_key}"
    estate.know(known, f"@revoked * {estate.new_key('another')[1]}")
    assert estate.like_ssh() == "openssh"
    estate.know(known, f"@revoked * {estate.host_key}")
    assert "is revoked" in estate.like_ssh()
    estate.know(known)
    estate.configure(f"RevokedHostKeys {estate.lab.dir}/hostkey.pub\n")
    assert "is revoked" in estate.like_ssh()


def test_host_certificates(estate):
    authority, public = estate.new_key("authority")
    key, _ = estate.served_key("certified")
    run(["ssh-keygen", "-s", authority, "-h", "-I", "x", "-n", estate.host.name, f"{key}.pub"])
    for host in (estate.host, estate.other):
        estate.restart(host, f"HostKey {key}", f"HostCertificate {key}-cert.pub")
    estate.know(f"@cert-authority *.lab.test {public}")
    assert estate.like_ssh() == "openssh"
    assert "certificate is invalid: name is not a listed principal" in estate.like_ssh(estate.other.name)
    estate.know(f"@cert-authority *.lab.test {public}", f"@revoked * {public}")
    assert "is revoked" in estate.like_ssh()


@pytest.mark.parametrize(("config", "client"), [("", "paramiko"), ("SetEnv A=b\n", "openssh")])
def test_with_an_address_the_key_may_be_filed_under_either(estate, config, client):
    estate.configure(config)
    for filed in ("unresolved.lab.test", estate.host.address):
        estate.know(f"{filed} {estate.host_key}")
        assert estate.outcome("unresolved.lab.test", address=estate.host.address) == client
    estate.know(f"{estate.host.name} {estate.host_key}")
    assert "unknown" in estate.outcome("unresolved.lab.test", address=estate.host.address)


def test_a_jump_hosts_key_is_checked_whatever_the_config_says(estate):
    estate.configure(f"{LAX}Host n0001*\n ProxyJump {estate.other.name}\n")
    estate.know(f"{estate.host.name} {estate.host_key}")
    assert f"at the jump host {estate.other.name}: its host key is unknown" in estate.outcome()
    estate.know(f"{estate.other.name} {estate.host_key}")
    assert estate.outcome().startswith("its host key is unknown")


@pytest.mark.parametrize("hashed", [False, True])
def test_a_new_key_is_accepted_only_by_its_fingerprint(estate, hashed):
    key, _ = estate.served_key("rebuilt", "ecdsa")
    former, former_public = estate.new_key("former")
    banner = estate.lab.dir / "banner"
    banner.write_text(f"debug1: Server host key: ssh-ed25519 {estate.fingerprint(former)}\n")
    estate.restart(estate.host, f"HostKey {key}", f"Banner {banner}")
    estate.know(f"{estate.host.name},alias {former_public}", f"{estate.other.name} {estate.host_key}")
    if hashed:
        run(["ssh-keygen", "-H"])
    before = (estate.ssh / "known_hosts").read_text()
    access = SshTarget(estate.host.name)
    with Pool() as pool:
        with pytest.raises(HostError, match="has changed"):
            pool.run(access, b"true")
        with pytest.raises(HostError, match="known_hosts is unchanged") as refusal:
            pool.accept_host_key(access, estate.fingerprint(former))
        assert estate.fingerprint(key) in str(refusal.value)
        assert (estate.ssh / "known_hosts").read_text() == before
        pool.accept_host_key(access, estate.fingerprint(key))
        assert pool.run(access, b"true").status == 0
    assert former_public.split()[1] not in run(["ssh-keygen", "-F", estate.host.name]).stdout
    assert former_public.split()[1] in run(["ssh-keygen", "-F", "alias"]).stdout
    assert {estate.like_ssh(), estate.like_ssh(estate.other.name)} <= {"paramiko", "openssh"}
