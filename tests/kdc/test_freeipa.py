"""FreeIPA's rules against the stand-in. `make test-freeipa` runs the same on a real server."""

from provision.model.kerberos import Mark
from tests.kdc import freeipa_rules, rigs
from tests.kdc.rigs import AES256


class TestBackEnd(freeipa_rules.BackEnd):
    start = rigs.freeipa

    def test_a_server_that_takes_no_mark_still_creates(self, rig, monkeypatch):
        name = rig.name()
        monkeypatch.setattr(rig.directory, "takes_marks", False)
        outcome = rig.kdc.create([name], [AES256], Mark("0a1b"))
        assert rig.works(name, outcome.keys[name])
        assert (outcome.found, list(rig.kdc.set_mark([name], Mark("0a1b")).refused)) == ((), [name])


class TestCommands(freeipa_rules.Commands):
    start = rigs.freeipa
