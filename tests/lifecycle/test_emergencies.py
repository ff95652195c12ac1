"""Types the commands of docs/emergencies.md at a terminal. The tests are one unlucky cluster's life."""

import os
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from tests.lab import REALM, Lab
from tests.lab.cluster import PROVISION
from tests.lab.machine import run
from tests.lab.terminal import at_a_terminal
from tests.lifecycle.hosts import CONF, SHARED, SHARED_KEYTAB, handshake, stolen_copy, store

pytestmark = pytest.mark.lab

PAGE = (Path(__file__).parents[2] / "docs/emergencies.md").read_text()
KEPT, STOLEN = "dn01.lab.test", "dn07.lab.test"
INVENTORY = f"""realm: {REALM}
kdc: {{backend: kadmin.local}}
tls: {{reload_seconds: 0}}
hosts:
  - {{name: {KEPT}, roles: [namenode]}}
  - {{name: {STOLEN}, roles: [datanode]}}
{SHARED}hadoop: {{}}
"""
KEYTAB, HDFS = f"{CONF}/hdfs.keytab", f"hdfs/{KEPT}"
OLD_PASSWORD, NEW_PASSWORD = "Written-0n-the-laptop", "Handed-0ver-by-phone"
NEW_PASSPHRASE = "seven herons audit marmalade"
IN_THE_LAB = {
    "/mnt/safe": str(Lab.dir),
    "example.com": "lab.test",
    r"example\.com": r"lab\.test",
    r"HADOOP\.EXAMPLE\.COM": r"LAB\.TEST",
}


@pytest.fixture(scope="module")
def lab():
    with Lab([KEPT, STOLEN]) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROVISION_BACKUP_PASSPHRASE", "a passphrase for the test")
        lab.provision("apply", inventory=INVENTORY)
        lab.kadmin(*(f"addprinc -pw {OLD_PASSWORD} {name}" for name in ("alice", "bob")))
        yield lab


def blocks_under(heading):
    """The language and text of each block of code in that section."""
    (section,) = re.findall(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)
    for theirs, ours in IN_THE_LAB.items():
        section = section.replace(theirs, ours)
    return [
        (kind, textwrap.dedent(text)) for kind, text in re.findall(r"```(\w+)\n(.*?) *```", section, re.S)
    ]


def follow(lab, heading):
    """Every command must exit 0. Returns what each printed, by its first word."""
    secrets, screens = [], {}

    def answer(line):
        if line.endswith("[y/N] "):
            return "y"
        if re.search(r"(?i)pass(word|phrase).*: $", line):
            secrets.append(NEW_PASSPHRASE if "passphrase" in line.lower() else NEW_PASSWORD)
            return secrets[-1]
        return secrets[-1] if line.endswith("gain: ") else None

    for kind, text in blocks_under(heading):
        if kind == "yaml":
            path = lab.work / "inventory.yaml"
            path.write_text(path.read_text().replace("hadoop: {}\n", text))
            continue
        for line in text.splitlines():
            env = lab.environment() | {"PATH": f"{PROVISION.parent}:{os.environ['PATH']}"}
            status, screen = at_a_terminal(line.removeprefix("$ "), answer, cwd=lab.work, env=env)
            assert status == 0, f"{line}\n{screen}"
            screens[line.split()[2]] = screen
            if NEW_PASSPHRASE in secrets:
                os.environ["PROVISION_PASSPHRASE"] = NEW_PASSPHRASE
    assert screens
    return screens


def stolen_store(lab, host):
    keystore = store(host, "keystore")
    return keystore._replace(path=stolen_copy(lab, keystore.path))


def is_accepted(lab, keystore, name=KEPT):
    return handshake(keystore, store(lab.host(KEPT), "truststore"), name) == "ok"


def logs_in(name, password):
    return run(["kinit", name], input=f"{password}\n", check=False).returncode == 0


def gets_a_ticket(service):
    """With the ticket-granting ticket of the last login."""
    return run(["kvno", service], check=False).returncode == 0


def keytabs_work(lab):
    host = lab.host(KEPT)
    return lab.decrypts(host.path(KEYTAB), HDFS) and lab.logs_in(host.path(SHARED_KEYTAB), "etl")


def test_a_failed_rotation(lab):
    old = stolen_copy(lab, lab.host(KEPT).path(SHARED_KEYTAB))
    lab.host(STOLEN).stop()
    lab.provision("rotate", "keys", "etl", "--yes", expect=1)
    lab.provision("status", "--check", expect=3)
    assert lab.logs_in(old, "etl")
    lab.host(STOLEN).start()
    follow(lab, "A failed rotation")
    assert not lab.logs_in(old, "etl")
    assert all(lab.logs_in(host.path(SHARED_KEYTAB), "etl") for host in lab.hosts)


def test_a_stolen_node_and_then_a_kdc_from_before_the_theft(lab):
    thief = lab.host(STOLEN)
    shutil.copy(lab.dir / "hadoop.backup", lab.dir / "before the theft")
    lab.kdc.run(["kdb5_util", "dump", lab.dir / "dump"])
    loot = {f"hdfs/{STOLEN}": thief.path(KEYTAB), "etl": thief.path(SHARED_KEYTAB)}

    def thief_logs_in():
        return [lab.logs_in(keytab, name) for name, keytab in loot.items()]

    assert thief_logs_in() == [True, True]
    assert is_accepted(lab, store(thief, "keystore"), STOLEN)
    logins = thief.sshd.output().count("Accepted")

    screen = follow(lab, "A stolen node")["node"]
    assert thief_logs_in() == [False, False]
    assert not is_accepted(lab, store(thief, "keystore"), STOLEN)
    assert keytabs_work(lab)
    (rule,) = set(re.findall(r"'(RULE:.*?nobody/)'", screen))
    assert rule in (lab.work / "inventory.yaml").read_text()
    assert rule in lab.host(KEPT).read(f"{CONF}/core-site.xml").decode()

    lab.provision("user", "disable", "bob")
    lab.kdc.stop()
    lab.kdc.run(["kdb5_util", "load", lab.dir / "dump"])
    lab.kdc.start()
    assert thief_logs_in() == [True, True]
    assert logs_in("bob", OLD_PASSWORD)
    assert not keytabs_work(lab)

    assert re.search(r"disable.*bob", follow(lab, "A restored KDC")["history"])
    assert thief_logs_in() == [False, False]
    assert not logs_in("bob", OLD_PASSWORD)
    assert keytabs_work(lab)
    assert thief.sshd.output().count("Accepted") == logins


def lose_the_state(lab):
    shutil.rmtree(lab.work / ".provision")
    shutil.rmtree(lab.home / ".config/provision")
    lab.provision("apply", "--yes", expect=1)


def test_a_lost_state_with_a_backup_from_before_the_theft(lab):
    thief = lab.host(STOLEN)
    shutil.copy(lab.dir / "before the theft", lab.dir / "hadoop.backup")
    lose_the_state(lab)
    follow(lab, "With a backup")
    assert keytabs_work(lab)
    assert not lab.logs_in(thief.path(SHARED_KEYTAB), "etl")
    assert not is_accepted(lab, store(thief, "keystore"), STOLEN)


def test_a_lost_state_without_a_backup(lab):
    host = lab.host(KEPT)
    keytab, keystore = stolen_copy(lab, host.path(KEYTAB)), stolen_store(lab, host)
    lose_the_state(lab)
    follow(lab, "Without a backup")
    assert lab.decrypts(keytab, HDFS)
    assert not is_accepted(lab, keystore)


def test_a_users_laptop(lab):
    keytab = stolen_copy(lab, lab.host(KEPT).path(SHARED_KEYTAB))
    assert logs_in("alice", OLD_PASSWORD)
    assert gets_a_ticket(f"HTTP/{KEPT}")
    follow(lab, "A user's laptop is stolen")
    assert not gets_a_ticket(HDFS)
    assert not logs_in("alice", OLD_PASSWORD)
    assert not lab.logs_in(keytab, "etl")
    assert logs_in("alice", NEW_PASSWORD)
    assert gets_a_ticket(HDFS)


def test_an_operators_laptop(lab, monkeypatch):
    host, passphrase = lab.host(KEPT), "known to whoever has the laptop"
    lab.provision("rotate", "state-key", "--passphrase", "--yes", input=f"{passphrase}\n")
    monkeypatch.setenv("PROVISION_PASSPHRASE", passphrase)
    keytab, keystore = stolen_copy(lab, host.path(KEYTAB)), stolen_store(lab, host)
    root = lab.provision("export", "ca").stdout
    assert is_accepted(lab, keystore)
    run(["kinit", "-kt", keytab, HDFS])
    follow(lab, "An operator's laptop is stolen")
    assert not gets_a_ticket(f"HTTP/{KEPT}")
    assert not lab.logs_in(keytab, HDFS)
    assert not lab.decrypts(keytab, HDFS, client=(host.path(SHARED_KEYTAB), "etl"))
    assert not is_accepted(lab, keystore)
    assert root not in (lab.work / "ca.pem").read_text()
    lab.provision("status", env={"PROVISION_PASSPHRASE": passphrase}, expect=1)
    assert keytabs_work(lab)
    assert is_accepted(lab, store(host, "keystore"))
