"""What `discover` and `verify` make of the files of a KMS and of HttpFS. No daemon runs."""

import pytest
import yaml

from tests.lab import Lab
from tests.verify.report import Report

pytestmark = pytest.mark.lab

KEYS, MASTER = "keys.lab.test", "master.lab.test"
INVENTORY = f"""
groups:
  keys: {{hosts: [{KEYS}], roles: [kms, httpfs]}}
  masters: {{hosts: [{MASTER}], roles: [namenode]}}
hadoop: {{proxy_users: {{httpfs: {{users: [alice]}}}}}}
"""
FAULTS = [
    (KEYS, "kms-acls.xml", "key.acl.payroll.ALL", "*", "everyone-administers"),
    (KEYS, "kms-site.xml", "hadoop.kms.proxyuser.hue.users", "*", "proxy-user-for-anyone"),
    (KEYS, "httpfs-site.xml", "httpfs.authentication.type", "simple", "simple-authentication"),
    (MASTER, "core-site.xml", "hadoop.security.key.provider.path", f"kms://http@{KEYS}/kms", "plain-http"),
    (MASTER, "core-site.xml", "hadoop.proxyuser.httpfs.hosts", " ", "httpfs-acts-for-nobody"),
]


@pytest.fixture(scope="module")
def lab():
    with Lab([KEYS, MASTER], accounts=["kms", "httpfs"]) as lab:
        lab.provision("apply", "--yes", inventory=lab.inventory(INVENTORY))
        yield lab


def test_discover_finds_them_and_takes_no_keystore_of_theirs_for_hadoops(lab):
    (work := lab.dir / "discovered").mkdir()
    lab.provision("discover", KEYS, work=work)
    text = (work / "inventory.yaml").read_text()
    assert ["kms", "httpfs"] in [each["roles"] for each in yaml.safe_load(text)["groups"].values()]
    assert "keystore.jks" not in text


def test_verify_fails_what_would_open_or_stop_them(lab):
    assert Report(lab).passed
    for host, name, key, value, _ in FAULTS:
        file = lab.host(host).path(f"/etc/hadoop/conf/{name}")
        added = f"<property><name>{key}</name><value>{value}</value></property>"
        file.write_text(file.read_text().replace("</configuration>", f"{added}</configuration>"))
    assert {(risk, host) for host, *_, risk in FAULTS} <= Report(lab).where("failed").keys()
