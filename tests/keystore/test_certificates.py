import subprocess
import sys
from pathlib import Path

import pytest

from keystore import certificates, pem
from keystore.certificates import Signer
from keystore.credential import Credential
from keystore.describing import describe, issued_by, key_matches
from keystore.errors import Damaged, KeystoreError
from keystore.keys import new_key
from tests.keystore.self_signed import self_signed

LONG_NAME = f"{'a' * 40}.{'b' * 34}.test"


@pytest.fixture
def openssl(tmp_path, monkeypatch, pki):
    monkeypatch.chdir(tmp_path)
    for name in ("root", "issuer", "leaf"):
        Path(name).write_bytes(pem.certificates_to_pem(getattr(pki, name).chain[:1]))
    Path("key").write_bytes(pem.key_to_pem(pki.leaf.key))

    def run(arguments, stdin=b""):
        command = ["openssl", *arguments.split()]
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    return run


VERIFY = "verify -x509_strict -CAfile root -untrusted issuer"


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ("-purpose sslserver -verify_hostname lb.x.test", b"leaf: OK"),
        ("-purpose sslclient -verify_ip 192.0.2.1", b"leaf: OK"),
        ("-verify_hostname n2.x.test", b"hostname mismatch"),
    ],
)
def test_openssl_verifies_the_chain_and_its_names(check, answer, openssl):
    assert answer in openssl(f"{VERIFY} {check} leaf")


def test_a_long_name_is_whole_in_the_san_and_not_cut_into_the_cn(pki, openssl):
    (leaf, _) = pki.signer.issue(new_key("ec-p256"), [LONG_NAME], [], pki.now, 1).chain
    assert b"OK" in openssl(f"{VERIFY} -verify_hostname {LONG_NAME}", pem.certificates_to_pem([leaf]))
    assert "CN=" not in describe(leaf).subject


def test_an_issuer_cannot_make_another(pki, openssl):
    below = certificates.make_issuer("Below", new_key("ec-p256"), pki.issuer, pki.now, 9)
    chain = Signer(below).issue(new_key("ec-p256"), ["a.test"], [], pki.now, 1).chain
    Path("below").write_bytes(pem.certificates_to_pem(chain[1:]))
    assert b"path length" in openssl(f"{VERIFY} -untrusted below", pem.certificates_to_pem(chain[:1]))


def test_a_revoked_certificate_fails_and_another_passes(pki, openssl):
    serial = describe(pki.leaf.chain[0]).serial
    for revoked, answer in ((serial, b"certificate revoked"), (serial + 1, b"leaf: OK")):
        Path("crl").write_bytes(certificates.make_crl(pki.issuer, [(revoked, pki.now - 5)], pki.now, 7))
        assert answer in openssl(f"{VERIFY} -crl_check -CRLfile crl leaf")


def test_a_company_ca_signs_our_request_and_we_issue_below_it(pki, openssl):
    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -nodes -subj /CN=Co -keyout co.key -out co"
    )
    key = new_key("ec-p256")
    request = certificates.make_request(key, "é" * 70, [], [], is_ca=True)
    openssl("x509 -req -CA co -CAkey co.key -copy_extensions copy -out signed", request)
    (signed,), (company,) = (pem.read_certificates(Path(name).read_bytes()) for name in ("signed", "co"))
    leaf = Signer(Credential(key, (signed,))).issue(new_key("ec-p256"), ["a.test"], [], pki.now, 1).chain[0]
    assert b"OK" in openssl("verify -CAfile co -untrusted signed", pem.certificates_to_pem([leaf]))
    assert (describe(company).is_ours, describe(company).key_kind) == (False, "ec-p384")


def test_a_hosts_request_names_it_once(pki, openssl):
    request = certificates.make_request(pki.leaf.key, "a.test", ["a.test", "b.test"], ["::1"], is_ca=False)
    text = openssl("req -verify -noout -text", request)
    assert b"verify OK" in text
    assert b" DNS:a.test, DNS:b.test, IP Address:0:0:0:0:0:0:0:1\n" in text


def test_describing(pki, openssl):
    leaf = describe(pki.leaf.chain[0])
    assert leaf.fingerprint.upper() in openssl("x509 -in leaf -noout -fingerprint -sha256").decode().replace(
        ":", ""
    )
    assert (leaf.dns_names, leaf.ip_addresses) == (("n1.x.test", "lb.x.test"), ("192.0.2.1",))
    assert (leaf.not_before, leaf.not_after) == (pki.now - 3600, pki.now + 30 * 86400)
    assert (leaf.key_kind, leaf.is_ca, leaf.is_ours) == ("ec-p256", False, True)
    with pytest.raises(Damaged):
        describe(pki.leaf.chain[0][:-1])


def test_a_root_with_serial_zero_is_read_without_a_warning(openssl):
    openssl("req -x509 -key key -subj /CN=Old -set_serial 0 -outform der -out old")
    code = "from keystore.describing import describe; print(describe(open('old', 'rb').read()).serial)"
    assert subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT) == b"0\n"


def test_a_root_of_any_key_type_can_be_read(openssl):
    (root,) = pem.read_certificates(openssl("req -x509 -newkey ed25519 -nodes -subj /CN=Co -keyout co.key"))
    assert (describe(root).key_kind, describe(root).dns_names) == ("other", ())


def test_nothing_outlives_its_issuer(pki):
    end = describe(pki.issuer.chain[0]).not_after
    assert describe(pki.signer.issue(pki.leaf.key, ["a"], [], pki.now, 999).chain[0]).not_after == end
    with pytest.raises(KeystoreError, match="expired"):
        pki.signer.issue(pki.leaf.key, ["a"], [], end, 1)


def test_issuers_of_one_name_are_told_apart(pki):
    twin = certificates.make_issuer("Test issuer", new_key("ec-p256"), pki.root, pki.now, 100)
    assert describe(twin.chain[0]).subject != describe(pki.issuer.chain[0]).subject
    assert issued_by(*pki.leaf.chain)
    assert not issued_by(pki.leaf.chain[0], twin.chain[0])
    assert not issued_by(pki.leaf.chain[0][:-1] + bytes([pki.leaf.chain[0][-1] ^ 1]), pki.issuer.chain[0])
    assert key_matches(twin.key, twin.chain[0])
    assert not key_matches(twin.key, pki.issuer.chain[0])


def test_only_a_ca_with_its_own_key_signs(pki):
    with pytest.raises(KeystoreError, match="not a CA"):
        Signer(self_signed(pki.leaf.key, ["a"], [], pki.now, 1))
    with pytest.raises(KeystoreError, match="another key"):
        Signer(Credential(pki.root.key, pki.issuer.chain))


def test_a_key_is_of_the_kind_asked_for(pki):
    signed = self_signed(new_key("rsa-2048"), ["a"], [], pki.now, 1)
    assert describe(signed.chain[0]).key_kind == "rsa-2048"


def test_certificates_in_the_forms_that_cas_hand_out(pki, openssl):
    chain = list(pki.leaf.chain)
    text = pem.certificates_to_pem(chain)
    bundle = "crl2pkcs7 -nocrl -certfile leaf -certfile issuer"
    for data in (
        b"\xef\xbb\xbfsubject=x\r\n" + text.replace(b"\n", b"\r\n") + Path("key").read_bytes() + text,
        openssl(bundle),
        openssl(bundle).replace(b"PKCS7", b"CERTIFICATE"),
        openssl(f"{bundle} -outform der"),
    ):
        assert sorted(pem.read_certificates(data)) == sorted(chain)
    assert pem.read_certificates(chain[0]) == chain[:1]
    for data in (b"", text[:-40], chain[0][:-1], Path("key").read_bytes()):
        with pytest.raises(Damaged):
            pem.read_certificates(data)


def test_keys_in_the_forms_that_openssl_writes(pki, openssl):
    for form in ("", "-traditional", "-outform der"):
        assert pem.read_key(openssl(f"pkey -in key {form}")) == pki.leaf.key
    with pytest.raises(KeystoreError, match="encrypted"):
        pem.read_key(openssl("pkey -in key -aes128 -passout pass:secret"))
    with pytest.raises(Damaged):
        pem.read_key(Path("leaf").read_bytes())
