"""A remedy works when followed, also where nobody is at a terminal."""

import re

import pytest

from tests.lab import Lab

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
