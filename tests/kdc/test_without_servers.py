"""Windows' limits, which Samba does not enforce, and the readers of what KDCs and users give us."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provision.kdc.backends import open_kdc
from provision.kdc.common import random_keys, random_password
from provision.kdc.directory import accounts
from provision.kdc.directory.connection import admin_password
from provision.kdc.kadmin import replies
from provision.kdc.messages import decode_reply
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError, UsageError
from provision.model.kerberos import Attributes, Key, Rekey
from provision.state.folder import Folder

NAME = "hdfs/a.example.test@R.TEST"
principals = st.from_regex(r"[A-Za-z][a-z-]{0,30}(/[a-z0-9.-]{1,253})?@R\.TEST", fullmatch=True)


@given(principals, st.sampled_from(["", "hdp-", "12345678"]))
def test_an_account_fits_windows_limits(principal, prefix):
    account = accounts.new_account(principal, prefix, random_password(), [18], is_person=False)
    assert re.fullmatch(rf"{prefix}[0-9a-f]{{12,}}", account["sAMAccountName"])
    assert len(account["sAMAccountName"]) <= 20
    assert len(accounts.common_name(principal)) <= 64
    assert account["userPrincipalName"] == principal
    assert ("servicePrincipalName" in account) == ("/" in principal)
    assert (account["userAccountControl"], account["msDS-SupportedEncryptionTypes"]) == (66048, 16)


def test_no_random_password_can_contain_an_accounts_name():
    """Windows would refuse it, on every retry too. A name has three characters or more, and no `+`."""
    parts = random_password().text.split("+")
    assert max(map(len, parts)) == 2
    assert len("".join(parts)) >= 43


def test_long_names_of_a_large_cluster_stay_distinct():
    names = [f"hdfs/{'n' * 63}.{number}.example.test@R.TEST" for number in range(30_000)]
    assert len({accounts.common_name(name) for name in names}) == len(names)
    assert len({accounts.sam_account_name(name, "12345678") for name in names}) == len(names)


@pytest.mark.parametrize(
    ("prefix", "enctypes"), [("a/b", [18]), ("123456789", [18]), ("", [17]), ("", [18, 20])]
)
def test_settings_that_windows_cannot_meet_are_refused(prefix, enctypes):
    accounts.check_settings("hdp-", [17, 18])
    with pytest.raises(UsageError, match=r"kdc\.(prefix|enctypes)"):
        accounts.check_settings(prefix, enctypes)


@pytest.mark.parametrize("saved", [b"p\xc3\xa4 ss", b"\xef\xbb\xbfp\xc3\xa4 ss\r\n", b"\np\xc3\xa4 ss\n\n"])
def test_a_password_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "password").write_bytes(saved)
    assert admin_password({"password_file": str(tmp_path / "password")}).text == "pä ss"


@pytest.mark.parametrize(
    "saved", [b"", b"title\nsecret\n", "secret".encode("utf-16-le"), b"\xe4", b"x" * 5000]
)
def test_a_password_file_in_doubt_is_not_tried(tmp_path, saved):
    (tmp_path / "password").write_bytes(saved)
    with pytest.raises(UsageError, match="just the password"):
        admin_password({"password_file": str(tmp_path / "password")})


@pytest.mark.parametrize("reply", ["", "Segmentation fault\n", '"a@R"' + "\t0" * 14 + "\t2\t1\t1\t18\t0\n"])
def test_an_unrecognised_reply_is_neither_yes_nor_no(reply):
    with pytest.raises(KdcError, match="does not recognise"):
        replies.listing(NAME, reply)
    with pytest.raises(KdcError, match="does not recognise"):
        replies.refusal("delprinc", reply)


def test_an_unrecognised_reply_that_may_echo_a_password_is_not_shown():
    with pytest.raises(KdcError, match=r"recognise: \(not shown\)$"):
        replies.refusal("cpw", "cpw -pw hunter2 alice\n")


@given(
    st.sampled_from([0x6B, 0x7E]),
    st.lists(st.tuples(st.integers(0xA0, 0xAC), st.binary(max_size=6)), max_size=8),
)
def test_a_malformed_kdc_reply_raises_only_value_error(tag, fields):
    body = b"".join(bytes([number, len(value)]) + value for number, value in fields)
    with suppress(ValueError):
        assert decode_reply(bytes([tag, len(body) + 2, 0x30, len(body)]) + body).ticket_enctype is None


def test_observing_a_file_realm_makes_no_state(tmp_path):
    with Folder(tmp_path / "state").read() as state:
        assert open_kdc(KdcSettings("R.TEST"), state, None).observe([NAME]) == {}
    assert not (tmp_path / "state").exists()


def test_the_file_realm_restores_exact_keys_and_never_reuses_a_kvno(tmp_path):
    keys = random_keys(300, [18, 17])
    with Folder(tmp_path).write() as state:
        kdc = open_kdc(KdcSettings("R.TEST"), state, None)
        assert list(kdc.restore({NAME: keys, "etl@R.TEST": (Key(1, 18, None),)}).refused) == ["etl@R.TEST"]
        assert NAME in kdc.restore({NAME: random_keys(1, [18])}).refused
        assert (
            NAME in kdc.rekey([Rekey(NAME, random_password(), random_keys(300, [18]), Attributes())]).refused
        )
    with Folder(tmp_path).read() as state:
        assert open_kdc(KdcSettings("R.TEST"), state, None).observe([NAME])[NAME].keys == keys
