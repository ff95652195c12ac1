import json

import pytest

from keystore import keytab
from keystore.keytab import Entry
from tests.lab import REALM, Lab

pytestmark = pytest.mark.lab

PASSWORD = "Long enough pässword 1"
OTHER = Entry("other\x1b[2J@ELSEWHERE", 300, 23, b"\xab" * 16, 86400)


@pytest.fixture(scope="module")
def lab():
    with Lab(preauth=True) as lab:
        lab.kadmin(
            f'addprinc -pw "{PASSWORD} old" salted',
            f'cpw -pw "{PASSWORD}" -e aes256-cts:special,aes128-sha2:special salted',
            f'addprinc -pw "{PASSWORD}" -allow_svr person',
        )
        yield lab


def from_password(lab, name, out, *options, password=PASSWORD, expect=0):
    arguments = ("keytab", "from-password", f"{name}@{REALM}", "--out", str(out), *options)
    return lab.provision(*arguments, input=password + "\n", expect=expect)


def test_the_salt_and_kvno_come_from_the_kdc(lab, tmp_path):
    out = tmp_path / "k"
    result = from_password(lab, "salted", out)
    assert [(each.kvno, each.enctype) for each in keytab.decode(out.read_bytes())] == [(2, 18), (2, 19)]
    assert lab.decrypts(out, f"salted@{REALM}")
    assert out.stat().st_mode & 0o777 == 0o600
    assert PASSWORD not in result.stdout + result.stderr


def test_offline_works_only_with_the_right_salt_and_says_that_it_is_unproved(lab, tmp_path):
    for name, works in (("person", True), ("salted", False)):
        assert (
            "has not been tested"
            in from_password(lab, name, tmp_path / name, "--offline", "--kvno", "2").stdout
        )
        assert lab.logs_in(tmp_path / name, f"{name}@{REALM}") == works


def test_other_entries_are_kept_and_a_repeat_adds_none(lab, tmp_path):
    out = tmp_path / "k"
    out.write_bytes(keytab.encode([OTHER]))
    out.chmod(0o644)
    for _ in range(2):
        from_password(lab, "person", out, "-e", "aes256-cts")
    assert keytab.decode(out.read_bytes())[:-1] == [OTHER]
    assert out.stat().st_mode & 0o777 == 0o600
    assert lab.logs_in(out, f"person@{REALM}")


@pytest.mark.parametrize(
    ("name", "options", "password", "status", "cause"),
    [
        ("salted", [], "wrong", 1, "does not log"),
        ("absent", [], PASSWORD, 1, "has no aes256-cts-hmac-sha1-96 key"),
        ("salted", ["--kvno", "7"], PASSWORD, 2, "at kvno 2, not 7"),
        ("salted", ["-e", "rc4-hmac"], PASSWORD, 2, "only AES"),
        ("salted", ["--offline"], PASSWORD, 2, "needs --kvno"),
    ],
)
def test_a_failure_writes_nothing(lab, tmp_path, name, options, password, status, cause):
    assert (
        cause in from_password(lab, name, tmp_path / "k", *options, password=password, expect=status).stderr
    )
    assert not list(tmp_path.iterdir())


def test_show_lists_entries_without_keys_or_control_characters(lab, tmp_path):
    file = tmp_path / "k"
    file.write_bytes(keytab.encode([OTHER]))
    row = ["300", "other?[2J@ELSEWHERE", "arcfour-hmac", "1970-01-02T00:00:00Z"]
    assert lab.provision("keytab", "show", str(file)).stdout.splitlines()[1].split() == row
    (entry,) = json.loads(lab.provision("keytab", "show", str(file), "--json").stdout)["entries"]
    assert list(map(str, entry.values())) == row
    file.write_bytes(file.read_bytes()[:-3])
    assert "cut short" in lab.provision("keytab", "show", str(file), expect=2).stderr
