"""Up to release 0.2.0 every service read Hadoop's keystore. Without `hadoop:`, such a cluster still does."""

import json
import shutil

import pytest

from provision.commands.project import Project
from provision.model.value import replace
from provision.state.records import Records
from tests.lab import REALM, Lab

pytestmark = pytest.mark.lab


def test_verify_asks_for_a_services_copies_only_where_apply_gives_them(monkeypatch):
    with Lab(1, accounts=["kafka"]) as lab:

        def misses_copy():
            findings = json.loads(lab.provision("verify", "--json", expect=None).stdout)["findings"]
            return any("kafka-keystore.jks is missing" in each["cause"] for each in findings)

        host = lab.hosts[0]
        hosts = f"hosts: [{{name: {host}, roles: [kafka, datanode]}}]"
        lab.provision("apply", inventory=f"realm: {REALM}\nkdc: {{backend: kadmin.local}}\n{hosts}\n")
        host.run("rm /etc/kafka/conf/kafka-keystore.jks")
        assert misses_copy()
        monkeypatch.setenv("XDG_CONFIG_HOME", lab.environment()["XDG_CONFIG_HOME"])
        with Project(lab.work / "inventory.yaml").state(write=True) as state:
            records = Records(state)
            with records.transaction():
                records.cluster = replace(records.cluster, conventions=None)
        assert not misses_copy()
        shutil.rmtree(lab.work / ".provision")
        assert misses_copy()
        host.run("rm /etc/kafka/conf/kafka-ssl-server.xml")
        assert not misses_copy()
