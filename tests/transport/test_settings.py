"""Sharing one `ssh -G` among hosts must never change what it would have said. No host is contacted."""

import pytest

from provision.model.errors import HostError
from provision.model.ssh_target import SshTarget
from provision.transport import settings

NAMES = [f"{role}{number}.example.com" for role in ("dn", "nn") for number in range(1, 9)]
CONFIGS = {
    "empty": ("", 2),
    "patterns": ("Host dn* !dn7*\n User a\nHost=nn?.example.com\n Port 2200\n", 5),
    "tokens": ("Host *\n HostName %h.inside\n UserKnownHostsFile /k/%h\n ControlPath /s/%C\n", 2),
    "one name for all": ("Host *\n HostName dn1.example.com\n", 16),
    "include": ("Include {folder}/more.*\n", 3),
    "match": ("Match originalhost dn*,nn4* user root\n Port 7\n", 5),
    "match on the new name": ("Host *\n HostName x-%h\nMatch host x-dn5*\n User b\n", 3),
    "match exec": ('Match exec "test %h = nn6.example.com"\n User c\n', 16),
    "final pass": ("Host *\n HostName %h.in\nHost nn7*.in\n User d\nMatch final all\n", 3),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_each_host_gets_what_ssh_says(tmp_path, monkeypatch, case):
    text, most_calls = CONFIGS[case]
    (tmp_path / "config").write_text(text.format(folder=tmp_path))
    (tmp_path / "more.conf").write_text("  host nn5.example.com\n User e\n")
    ask_ssh, calls = settings._ask_ssh, []
    monkeypatch.setattr(settings, "_ask_ssh", lambda argv: calls.append(argv) or ask_ssh(argv))
    resolver = settings.Resolver()
    for name in NAMES:
        access = SshTarget(name, config_file=str(tmp_path / "config"))
        assert resolver.resolve(access).options == ask_ssh(settings.arguments(access))
    assert len(calls) <= most_calls


def test_addresses_share_one_answer_too(monkeypatch):
    resolver = settings.Resolver()
    hosts = [SshTarget(name, f"10.0.0.{n}", config_file="/dev/null") for n, name in enumerate(NAMES)]
    for access in hosts[:2]:
        resolver.resolve(access)
    monkeypatch.delattr(settings, "_ask_ssh")
    assert [resolver.resolve(access).hostname for access in hosts] == [access.address for access in hosts]


def test_two_hosts_at_one_address_do_not_lend_it_to_a_third():
    resolver = settings.Resolver()
    addresses = ["10.0.0.1", "10.0.0.1", "10.0.0.2"]
    hosts = [
        SshTarget(name, address, config_file="/dev/null")
        for name, address in zip(NAMES, addresses, strict=False)
    ]
    assert [resolver.resolve(access).hostname for access in hosts] == addresses


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "a b", "a;b", "$(x)", ""])
def test_a_name_is_never_an_option_or_a_command(name):
    with pytest.raises(HostError, match="not a host name"):
        settings.Resolver().resolve(SshTarget(name))


def test_a_bad_config_is_reported_in_sshs_words(tmp_path):
    (tmp_path / "config").write_text("Prot 22\n")
    with pytest.raises(HostError, match="line 1: Bad configuration option: prot"):
        settings.Resolver().resolve(SshTarget("a.example.com", config_file=str(tmp_path / "config")))
