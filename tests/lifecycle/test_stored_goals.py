"""`rotate --later` says what it stored, and refuses what the same command without it would."""

import json

import pytest

from tests.lab import Lab
from tests.lifecycle.hosts import inventory

pytestmark = pytest.mark.lab


def test_later_keeps_the_commands_failures_warnings_and_json():
    with Lab(1) as lab:
        lab.kadmin("addprinc -randkey etl")
        lab.provision("apply", "--yes", inventory=inventory(lab.names))
        assert (
            "provision adopt" in lab.provision("rotate", "keys", "etl", "--later", "--yes", expect=1).stderr
        )
        said = lab.provision("rotate", "keys", "hdfs/*", "--later", "--yes", "--json").stdout
        assert json.loads(said)["ok"]
        assert "after 30 days" in lab.provision("rotate", "ca", "--root", "--later", "--yes").stdout
        both = lab.provision("rotate", "ca", "--root", "--drop-inherited", "--yes", expect=2)
        assert "replaces nothing" in both.stderr
