"""Inputs that are too large or too particular for the fuzzer to come upon."""

import msgspec
import pytest

from keystore import der
from provision.hosts import kerberos_setup
from provision.kdc import der as kerberos
from provision.kdc import messages
from provision.model.errors import HostError, ProvisionError
from provision.state.backups import decode_backup
from provision.transport.config_files import HostPatterns
from provision.transport.session import Result
from provision.transport.shell import lines_in


def test_ssh_configs_that_all_include_each_other_are_read_once(tmp_path):
    for name in "abcdef":
        (tmp_path / name).write_text(f"Include {tmp_path}/*\nHost {name}*\n")
    assert HostPatterns(str(tmp_path / "a")).likeness("f1") == {"f*"}


def test_a_kdcs_number_has_at_most_the_size_of_kerberos_own():
    def error(number):
        return messages.decode_reply(der.write(0x7E, kerberos.record({6: der.integer(number)}))).error

    assert error(2**32 - 1) == 2**32 - 1
    with pytest.raises(ValueError, match="too large"):
        error(2**64)


def test_a_hosts_answer_has_a_limit_in_lines():
    assert len(lines_in(b"\n" * 1_000_000)) == 1_000_001
    with pytest.raises(HostError, match="1,000,000 lines"):
        lines_in(b"\n" * 1_000_001)


@pytest.mark.parametrize("slip", ["nonsense", "}", "R = {", "empty =", "[unclosed"])
def test_a_slip_in_a_hosts_krb5_conf_hides_no_restriction_after_it(slip):
    lines = ["[realms]", slip, "[libdefaults]", "permitted_enctypes = aes-sha2"]
    profile = "".join(f"profile {line}\n" for line in lines).encode()
    assert sorted(kerberos_setup.setup_from("R", Result(0, profile, b"")).forbidden) == [17, 18]


def test_a_hosts_krb5_conf_has_a_limit():
    profile = b"profile [realms]\nprofile R = {\nprofile kdc = k\nprofile ".ljust(4 << 20, b"#")
    assert kerberos_setup.setup_from("R", Result(0, profile, b"")).kdcs == ("k",)
    with pytest.raises(HostError, match="4 MB"):
        kerberos_setup.setup_from("R", Result(0, profile + b"#", b""))


@pytest.mark.parametrize(("version", "cause"), [(99, "Upgrade provision"), (1, "holds no backup")])
def test_a_backup_of_another_shape_is_refused_by_its_version_first(version, cause):
    with pytest.raises(ProvisionError, match=cause):
        decode_backup(msgspec.msgpack.encode({"version": version, "rows": "other"}), "a.backup")
