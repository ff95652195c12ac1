"""What real TLS clients accept and refuse, with the trust that hosts are given."""

import socket
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from keystore import certificates, pem, stores
from keystore.credential import Credential
from keystore.keys import new_key
from tests.keystore.self_signed import self_signed
from tests.lab import jdk
from tests.lab.machine import run
from tests.pki.clients import build, conf, deliver_until_done, java_says

pytestmark = pytest.mark.lab
STAYS, LEAVES = "stays.example.com", "leaves.example.com"
PASSWORD = "a-password"


def credential(folder, host):
    chain = pem.read_certificates((conf(folder, host) / "chain.pem").read_bytes())
    return Credential(pem.read_key((conf(folder, host) / "key.pem").read_bytes()), tuple(chain))


def keystore(folder, held):
    (path := folder / "server.jks").write_bytes(stores.encode_keystore("jks", "me", held, PASSWORD, PASSWORD))
    return jdk.Store(path, "jks", PASSWORD)


def accepted_by(trust, port, name):
    """Of OpenSSL's command and Python, neither of which takes a chain that ends short of a root."""
    options = f"-connect 127.0.0.1:{port} -verify_hostname {name} -verify_return_error -no-CApath -no-CAstore"
    openssl = run(["openssl", "s_client", *options.split(), "-CAfile", trust], check=False, input="")
    context = ssl.create_default_context(cafile=trust)
    context.verify_flags = ssl.VERIFY_X509_STRICT
    try:
        with socket.create_connection(("127.0.0.1", port)) as plain:
            context.wrap_socket(plain, server_hostname=name).close()
    except ssl.SSLCertVerificationError:
        return openssl.returncode == 0, False
    return openssl.returncode == 0, True


@pytest.mark.parametrize("tls", ["key: ec-p256", "key: rsa-2048", "trust: pinned"])
def test_trust_pem_is_enough_for_openssl_and_shuts_a_removed_host_out(tmp_path, tls):
    build(tmp_path, [STAYS, LEAVES], tls)
    trust = conf(tmp_path, STAYS) / "trust.pem"
    with jdk.tls_server(keystore(tmp_path, credential(tmp_path, LEAVES))) as removed:
        assert accepted_by(trust, removed, LEAVES) == (True, True)
        build(tmp_path, [STAYS], tls, "--yes", expect=1)
        deliver_until_done(tmp_path)
        assert accepted_by(trust, removed, LEAVES) == (False, False)
    with jdk.tls_server(keystore(tmp_path, credential(tmp_path, STAYS))) as port:
        assert accepted_by(trust, port, STAYS) == (True, True)


def test_an_issuer_as_a_root_is_always_the_same():
    now = time.time()
    root = certificates.make_root("Root", new_key("ec-p256"), now, 9)
    issuer = certificates.make_issuer("Issuer", new_key("ec-p256"), root, now, 9)
    assert certificates.as_root(issuer) == certificates.as_root(issuer) != issuer.chain[0]


def forged(by, name):
    key, now = new_key("ec-p256"), datetime.now(UTC)
    own, signer = (serialization.load_der_private_key(each, None) for each in (key, by.key))
    issuer, subject = (
        x509.load_der_x509_certificate(by.chain[0]).subject,
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    builder = x509.CertificateBuilder(
        issuer, subject, own.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    made = builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.DER)
    return Credential(key, (made, *by.chain))


def judged(folder, trusted, *credentials):
    """Whether each of Java's two trust managers accepts each."""
    for at, held in enumerate(credentials):
        (folder / f"{at}.pem").write_bytes(pem.certificates_to_pem(held.chain))
    pairs = [(trusted, folder / f"{at}.pem") for at in range(len(credentials))]
    return {name: [each == "ok" for each in java_says(*pairs, manager=name)] for name in ("PKIX", "SunX509")}


@pytest.mark.parametrize("trust", ["ca", "pinned"])
def test_no_trust_manager_lets_one_host_sign_for_another(tmp_path, trust):
    build(tmp_path, [STAYS, LEAVES], f"trust: {trust}")
    store = stores.decode((conf(tmp_path, STAYS) / "truststore.jks").read_bytes(), None)
    (trusted := tmp_path / "trusted.pem").write_bytes(pem.certificates_to_pem(store.trusted.values()))
    fake = forged(credential(tmp_path, LEAVES), STAYS)
    shown = credential(tmp_path, STAYS), fake, Credential(fake.key, fake.chain[:1])
    assert judged(tmp_path, trusted, *shown) == {
        "PKIX": [True, False, False],
        "SunX509": [True, False, False],
    }


def test_a_trusted_self_signed_certificate_would_let_it(tmp_path):
    """Hadoop before 3.4 uses SunX509, which reads no extension of a trusted certificate."""
    own = self_signed(new_key("ec-p256"), [LEAVES], [], time.time(), 9)
    (trusted := tmp_path / "trusted.pem").write_bytes(pem.certificates_to_pem(own.chain))
    assert judged(tmp_path, trusted, forged(own, STAYS)) == {"PKIX": [False], "SunX509": [True]}


def test_a_company_root_under_tls_roots_is_said_to_vouch_for_a_removed_host(tmp_path):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company -days 3000"
    run(["openssl", *make.split(), "-keyout", "company.key", "-out", "company.pem"], cwd=tmp_path)
    sign = "x509 -req -in requests/issuer.csr -CA company.pem -CAkey company.key -copy_extensions copy"
    sign += " -days 900 -out requests/issuer.pem"
    tls = "signed_by: company-issuer, roots: [company.pem]"
    build(tmp_path, [STAYS, LEAVES], tls, expect=1)
    run(["openssl", *sign.split()], cwd=tmp_path)
    build(tmp_path, [STAYS, LEAVES], tls)
    build(tmp_path, [STAYS], tls, "--yes", expect=1)
    run(["openssl", *sign.split()], cwd=tmp_path)
    said = deliver_until_done(tmp_path)
    assert "accepts a certificate that it has had from CN=Company" in said
    assert "rejects" not in said
