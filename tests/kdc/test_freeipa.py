"""The contract and FreeIPA's own rules, against a stand-in that keeps its keys in a real KDC."""

import pytest

from provision.kdc.backends import open_kdc
from provision.model.errors import KdcError
from provision.model.kerberos import Key, Mark
from provision.model.value import Secret, replace
from tests.kdc import rigs
from tests.kdc.contract import Administers
from tests.kdc.rigs import AES256
from tests.kdc.tls import make_certificate
from tests.lab import REALM


class TestFreeIpa(Administers):
    start = rigs.freeipa

    def test_a_users_keys_are_remembered_until_somebody_changes_them(self, rig):
        name = f"nightly@{REALM}"
        keys = rig.create(name)
        assert rig.entry(name).keys == keys
        rig.directory.give_keys(name, [AES256])
        assert rig.entry(name).keys == (Key(2, AES256, None),)

    def test_a_key_that_cannot_be_retrieved_or_seen_in_a_ticket_has_no_kvno(self, rig):
        name = f"hidden@{REALM}"
        rig.directory.add(name)
        rig.directory.give_keys(name, [AES256])
        rig.lab.kadmin(f"modprinc -allow_svr {name}")
        assert rig.entry(name).keys == (Key(0, AES256, None),)

    def test_a_service_without_keys_is_absent_and_gets_them(self, rig):
        name = rig.name()
        rig.directory.add(name)
        assert rig.kdc.observe([name]) == {}
        outcome = rig.kdc.create([name, rig.name()], [AES256], Mark("0a1b"))
        assert rig.works(name, outcome.keys[name])
        assert (outcome.found, rig.entry(name).mark) == ((name,), None)

    def test_a_server_that_takes_no_mark_still_creates(self, rig, monkeypatch):
        name = rig.name()
        monkeypatch.setattr(rig.directory, "takes_marks", False)
        outcome = rig.kdc.create([name], [AES256], Mark("0a1b"))
        assert rig.works(name, outcome.keys[name])
        assert (outcome.found, list(rig.kdc.set_mark([name], Mark("0a1b")).refused)) == ((), [name])

    def test_a_person_without_a_password_is_not_taken_over(self, rig):
        name = f"newcomer@{REALM}"
        rig.directory.add(name, sn=["Newcomer"])
        assert rig.kdc.create([name], [AES256]).refused == {name: "it already exists"}
        assert not rig.directory.entries[name]["has_keytab"]

    def test_an_enrolled_machine_keeps_its_identity(self, rig):
        name = rig.name("host")
        assert "enrolment" in rig.kdc.create([name], [AES256]).refused[name]
        rig.directory.add(name)
        rig.directory.give_keys(name, [AES256])
        own = rig.lab.keytab(name)
        assert "enrolment" in rig.kdc.rekey([rig.change(name)]).refused[name]
        assert "enrolment" in rig.kdc.delete([name]).refused[name]
        assert rig.lab.logs_in(own, name)

    def test_the_same_name_in_another_case_is_left_alone(self, rig):
        upper = rig.name("HTTP")
        lower, keys = upper.replace("HTTP", "http"), rig.create(upper)
        assert "already exists" in rig.kdc.create([lower], [AES256]).refused[lower]
        assert not rig.kdc.delete([lower]).refused
        assert rig.works(upper, keys)

    def test_passwords_are_left_to_ipa(self, rig):
        with pytest.raises(KdcError, match="ipa passwd"):
            rig.kdc.set_password(f"alice@{REALM}", Secret(b"Some-passw0rd"), [AES256])

    def test_a_wrong_password_or_certificate_is_an_error(self, rig, monkeypatch):
        options = rig.settings.options | {"ca_file": str(make_certificate(rig.lab.dir, "foreign")[0])}
        with pytest.raises(KdcError, match="CERTIFICATE_VERIFY_FAILED"):
            open_kdc(replace(rig.settings, options=options), rig.state, rig.pool).observe([rig.name()])
        monkeypatch.setenv("PROVISION_KDC_PASSWORD", "Wrong-passw0rd")
        with pytest.raises(KdcError, match="did not let hadoop-admin log in: invalid-password"):
            rig.kdc.observe([rig.name()])
