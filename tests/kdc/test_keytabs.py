"""The contract, and keytabs as administrators really hand them over."""

import time

import pytest

from keystore import keytab
from provision.kdc.backends import open_kdc
from provision.kdc.common import random_keys
from provision.model.errors import KdcError, UsageError
from provision.model.value import replace
from provision.state.records import Records
from provision.state.schema import PrincipalRecord
from tests.kdc import rigs
from tests.kdc.contract import Observes
from tests.kdc.rigs import AES128, AES256, SERVER


def fault(rig, name):
    assert rig.kdc.observe([name]) == {}
    return rig.kdc.create([name], [AES256]).refused[name]


class TestKeytabs(Observes):
    start = rigs.keytabs

    @pytest.fixture(autouse=True)
    def _folder(self, rig):
        rig.folder.mkdir(exist_ok=True)

    def test_one_keytab_is_split_and_several_are_merged(self, rig):
        one, two = rig.name(), rig.name()
        both = rig.hand_over(one, two)
        (rig.folder / "README.txt").write_text("Here you are.\n")
        keys = rig.entry(two).keys
        assert rig.works(one, rig.entry(one).keys)
        both.unlink()
        (rig.folder / "ticket-17").mkdir()
        for key in keys:
            rig.keytab(two, [key]).rename(rig.folder / "ticket-17" / f"part{key.enctype}")
        assert [key.enctype for key in keys] == [AES256, AES128]
        assert rig.entry(two).keys == keys

    def test_a_stale_keytab_is_named_and_a_new_one_wins(self, rig):
        name = rig.name()
        stale = rig.hand_over(name)
        rig.lab.kadmin(f"cpw -randkey {name}")
        assert f"kvno 1 in {stale.name}, but the KDC is at 2" in fault(rig, name)
        rig.hand_over(name)
        assert rig.works(name, rig.entry(name).keys)

    @pytest.mark.parametrize("servers", [(SERVER,), ()], ids=["named", "from krb5.conf"])
    def test_under_pre_authentication_a_stale_keytab_costs_one_failed_login(self, rig, servers):
        name = rig.name()
        rig.lab.kadmin(f"addprinc -randkey +requires_preauth {name}")
        stale = rig.hand_over(name)
        rig.lab.kadmin(f"cpw -randkey {name}")

        def next_run():
            rig.kdc = open_kdc(replace(rig.settings, servers=servers), rig.state, rig.pool)

        for failures, is_copied_again in (1, False), (1, False), (2, True):
            if is_copied_again:
                stale.write_bytes(stale.read_bytes())
            next_run()
            assert f"{SERVER} rejects its key in {stale.name}" in fault(rig, name)
            assert f"Failed password attempts: {failures}" in rig.lab.kadmin(f"getprinc {name}")
        rig.hand_over(name)
        assert rig.works(name, rig.entry(name).keys)

    def test_a_plan_costs_no_failed_login(self, rig, monkeypatch):
        name = rig.name()
        rig.lab.kadmin(f"addprinc -randkey +requires_preauth {name}")
        rig.hand_over(name)
        rig.lab.kadmin(f"cpw -randkey {name}")
        monkeypatch.setattr(rig.state, "is_copy", True)
        open_kdc(rig.settings, rig.state, rig.pool).observe([name])
        assert "Failed password attempts: 0" in rig.lab.kadmin(f"getprinc {name}")

    def test_a_wrong_key_under_the_right_kvno_is_held_back(self, rig):
        name = rig.name()
        rig.hand_over(name)
        rig.lab.kadmin(f"delprinc -force {name}", f"addprinc -randkey {name}")
        assert "rejects its key" in fault(rig, name)

    def test_a_key_that_logs_in_but_opens_no_ticket_is_held_back(self, rig):
        name = rig.name()
        rig.lab.kadmin(f"addprinc -randkey +requires_preauth -e aes256-sha2:normal,aes256-cts:normal {name}")
        whole = rig.hand_over(name)
        whole.write_bytes(keytab.encode(e for e in keytab.decode(whole.read_bytes()) if e.enctype == AES256))
        assert "issues its tickets with aes256-cts-hmac-sha384-192" in fault(rig, name)

    def test_kinit_is_needed_only_where_the_kdc_hides_the_kvno(self, rig, monkeypatch):
        plain, guarded = rig.name(), rig.name()
        rig.lab.kadmin(f"addprinc -randkey +requires_preauth {guarded}")
        rig.hand_over(plain, guarded)
        monkeypatch.setenv("PATH", "/nowhere")
        assert rig.entry(plain).keys
        with pytest.raises(KdcError, match="Install krb5-user"):
            rig.entry(guarded)

    def test_a_kdc_out_of_this_machines_reach_holds_nothing_back(self, rig):
        name = rig.name()
        rig.hand_over(name)
        kdc = open_kdc(replace(rig.settings, servers=(f"{SERVER}:1",)), rig.state, rig.pool)
        assert name in kdc.observe([name])

    def test_keytabs_that_disagree_are_both_named(self, rig):
        name = rig.name()
        rig.hand_over(name).rename(rig.folder / "first.keytab")
        rig.keytab(name, random_keys(1, [AES256])).rename(rig.folder / "second.keytab")
        assert "different keys with kvno 1 in first.keytab and second.keytab" in fault(rig, name)

    def test_a_wrong_case_or_enctype_is_explained(self, rig):
        upper, weak = rig.name("HTTP"), rig.name()
        rig.hand_over(upper.replace("HTTP", "http"))
        assert "case matters" in fault(rig, upper)
        rig.lab.kadmin(f"addprinc -randkey -e camellia128-cts:normal {weak}")
        rig.hand_over(weak)
        assert "only camellia128-cts-cmac keys" in fault(rig, weak)

    def test_a_keytab_may_be_taken_away_once_the_state_has_its_keys(self, rig):
        name = rig.name()
        path = rig.hand_over(name)
        keys = rig.entry(name).keys
        path.unlink()
        assert "there is no keytab for it" in fault(rig, name)
        Records(rig.state).principals[name] = PrincipalRecord(owned=False, keys=keys)
        assert rig.entry(name).keys == keys

    @pytest.mark.parametrize("is_made_anew", [True, False])
    def test_a_lower_kvno_is_an_old_keytab_unless_it_logs_in(self, rig, is_made_anew):
        name = rig.name()
        add = f"addprinc -randkey +requires_preauth {name}"
        rig.lab.kadmin(add)
        lower = rig.hand_over(name).rename(rig.lab.work / "lower")
        rig.lab.kadmin(f"cpw -randkey {name}")
        rig.hand_over(name)
        keys = rig.entry(name).keys
        Records(rig.state).principals[name] = PrincipalRecord(owned=False, keys=keys)
        if is_made_anew:
            rig.lab.kadmin(f"delprinc -force {name}", add)
            lower = rig.hand_over(name)
        time.sleep(0.02)  # File times move in ticks of the kernel's clock.
        lower.rename(rig.folder / f"again-{is_made_anew}.keytab")
        if is_made_anew:
            assert "made anew, and its kvno has to be raised above 2" in fault(rig, name)
        else:
            assert rig.entry(name).keys == keys

    def test_a_damaged_keytab_is_an_error_that_names_it(self, rig):
        name = rig.name()
        path = rig.hand_over(name)
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(UsageError, match=f"{path.name}: the keytab is cut short"):
            rig.kdc.observe([name])
        path.unlink()

    def test_nothing_is_rekeyed_or_deleted(self, rig):
        name = rig.name()
        keys = rig.create(name)
        assert "administrators" in rig.kdc.rekey([rig.change(name)]).refused[name]
        assert "administrators" in rig.kdc.delete([name]).refused[name]
        assert rig.works(name, keys)
