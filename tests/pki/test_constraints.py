"""What the root vouches for, by the real OpenSSL and JDK."""

import time

import pytest

from keystore import certificates, pem
from keystore.keys import new_key
from tests.cli.running import provision
from tests.pki.clients import build, conf, java_says, openssl_says

pytestmark = pytest.mark.lab
NN, NEW, BANK = "nn.hadoop.example.com", "dn.other.example.org", "login.bank.example"


def exported(folder, name):
    (folder / name).write_text(provision(folder, "export", "ca").stdout)
    return folder / name


@pytest.mark.parametrize(
    ("permitted", "good", "bad"),
    [
        ([".a.example"], ["a.example", "x.y.a.example"], [BANK, "xa.example", "10.1.2.3", "::1"]),
        ([".a.example", "dev", "10.1.0.0/16"], ["dev", "10.1.9.9"], ["bank.dev", "10.2.0.1", "fd00::1"]),
    ],
)
def test_even_the_issuers_key_signs_nothing_else_that_openssl_accepts(tmp_path, permitted, good, bad):
    now, key = time.time(), new_key("ec-p256")
    root = certificates.make_root("Root", new_key("ec-p256"), now, 9, permitted=permitted)
    signer = certificates.Signer(certificates.make_issuer("Issuer", new_key("ec-p256"), root, now, 9))
    (trusted := tmp_path / "root.pem").write_bytes(pem.certificates_to_pem(root.chain))
    for name in (*good, *bad):
        names = (["n.a.example"], [name]) if name[-1].isdigit() else ([name], [])
        (tmp_path / name).write_bytes(pem.certificates_to_pem(signer.issue(key, *names, now, 1).chain))
        said = openssl_says(trusted, tmp_path / name)
        assert said == "ok" if name in good else "subtree violation" in said, name
    for manager in ("PKIX", "SunX509"):
        assert set(java_says(*((trusted, tmp_path / name) for name in good), manager=manager)) == {"ok"}
    assert "error 26 at 2 depth" in openssl_says(trusted, tmp_path / good[0], "smimesign")


def test_a_stray_alias_is_refused_and_a_new_domain_has_a_way_in(tmp_path):
    with_alias = f"{{name: {NN}, aliases: [{BANK}]}}"
    assert f"{BANK} is outside the cluster's domains" in build(tmp_path, [with_alias], expect=1).stderr
    build(tmp_path, [NN])
    narrow, chain = exported(tmp_path, "narrow.pem"), conf(tmp_path, NN) / "chain.pem"
    first = chain.read_bytes()

    assert "tls.domains" in build(tmp_path, [with_alias], "", "--yes", expect=1).stderr
    listed = "domains: [bank.example]"
    assert "--yes" in build(tmp_path, [with_alias, NEW], listed, expect=1).stderr
    assert exported(tmp_path, "same.pem").read_text() == narrow.read_text()

    done = build(tmp_path, [with_alias, NEW], listed, "--yes", expect=1)
    assert "provision export ca" in done.stdout and f"rotate certs --limit {NN}" in done.stderr
    wide, new = exported(tmp_path, "wide.pem"), conf(tmp_path, NEW) / "chain.pem"
    assert chain.read_bytes() == first
    assert [openssl_says(*pair) for pair in ((narrow, chain), (wide, chain), (wide, new))] == ["ok"] * 3
    assert "subtree violation" in openssl_says(narrow, new)
    assert java_says((wide, chain), (wide, new), (conf(tmp_path, NN) / "trust.pem", new)) == ["ok"] * 3

    provision(tmp_path, "rotate", "certs", "--limit", NN, "--later")
    build(tmp_path, [with_alias, NEW], listed)
    assert BANK.encode() in pem.read_certificates(chain.read_bytes())[0]
    assert openssl_says(wide, chain) == "ok"
