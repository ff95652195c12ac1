"""A remedy works when followed, also where nobody is at a terminal."""

import re

import pytest

from tests.lab import REALM, Lab
from tests.lab.cluster import KDC, REPLICA
from tests.lab.machine import run

pytestmark = pytest.mark.lab


def test_for_a_file_that_awaits_consent():
    with Lab(1) as lab:
        lab.kadmin("addprinc -randkey etl")
        found = "tls: false\nkeytabs: [{path: /etc/etl.keytab, principals: [etl], hosts: [all]}]\n"
        lab.provision("apply", inventory=lab.inventory(found), expect=1)
        said = lab.provision("verify", expect=1)
        line = re.search(r"etl\.keytab is missing.*", said.stdout + said.stderr)[0]
        *_, last = re.findall(r"`provision ([^`]*)`", line)
        lab.provision(*last.split())
        assert lab.logs_in(lab.hosts[0].path("/etc/etl.keytab"), "etl")


def test_for_an_unknown_host_key_with_nowhere_to_keep_it():
    with Lab(1) as lab:
        (lab.home / ".ssh/config").write_text("UserKnownHostsFile /dev/null\n")
        said = lab.provision("apply", inventory=lab.inventory(), expect=1).stderr
        assert "/dev/null" not in said and "name a real file as UserKnownHostsFile" in said
        (lab.home / ".ssh/config").write_text("UserKnownHostsFile ~/.ssh/real\n")
        assert f"add it to {lab.home}/.ssh/real" in lab.provision("apply", expect=1).stderr
        run(["ssh", "-o", "StrictHostKeyChecking=accept-new", lab.names[0], "true"])
        lab.provision("apply")


@pytest.mark.parametrize("setting", ["state: ssh://%s/var/state", "kdc: {backend: kadmin.local, host: %s}"])
def test_a_machine_that_no_run_can_do_without_is_not_to_be_marked_offline(setting):
    with Lab(2) as lab:
        lab.hosts[1].stop()
        text = f"realm: {REALM}\nhosts: [{lab.names[0]}]\n{setting % lab.names[1]}\n"
        said = lab.provision("plan", inventory=text, expect=1).stderr
        assert f"`ssh {lab.names[1]} true`" in said and "offline" not in said


def test_for_a_kdc_that_is_down_during_a_rotation():
    with Lab(1) as lab:
        text = (
            f"realm: {REALM}\ntls: false\nhosts: {lab.names}\nkdc: {{backend: kadmin.local, servers: %s}}\n"
        )
        lab.provision("apply", inventory=text % [KDC])
        said = lab.provision("rotate", "keys", "--yes", inventory=text % [KDC, REPLICA], expect=1).stderr
        assert "take it off `kdc.servers`" in said and "gap" not in said
        lab.provision("rotate", "keys", "--yes", inventory=text % [KDC])
        assert "vno 3" in lab.kadmin(f"getprinc hdfs/{lab.names[0]}")
