"""What a company's CA may answer. Each host of one working cluster gets another answer to its renewal."""

from types import SimpleNamespace

import pytest

from keystore import der, pem
from tests.cli.running import provision
from tests.pki.clients import build, conf, java_says, openssl_says
from tests.pki.company import Company

pytestmark = pytest.mark.lab
ECDSA_SHA256 = der.oid("1.2.840.10045.4.3.2")
ONLY = "nameConstraints=critical,permitted;DNS:{}\n"

# Each host's signer, what is added to its certificate, and the chain that comes with it.
GOOD = {
    "lapsed-first": ("sub", "", "sub-lapsed sub root"),
    "dead-end-first": ("sub", "", "sub-crossed lapsed-root sub root"),
    "root-first": ("sub", "", "root sub"),
    "within": ("within", "", "within root"),
    "printable": ("sub-printable", "", "sub root"),
    "null": ("null", "", "null"),
    "underscore": ("under_score", "", "under_score"),
    "server-only": ("sub", "extendedKeyUsage=serverAuth", "sub root"),
    "cer-and-p7b": ("sub", "", "sub root"),
    "bent-p7b": ("null", "", "null"),
    "utf-16": ("sub", "", "sub root"),
}
# And why it is refused.
BAD = {
    "client-only": ("sub", "extendedKeyUsage=clientAuth", "sub root", "lack serverAuth"),
    "no-signing": ("sub", "keyUsage=keyAgreement", "sub root", "lacks digitalSignature"),
    "critical": ("sub", "1.2.3.4=critical,DER:0500", "sub root", "unhandled critical extension"),
    "lapsed": ("sub", "", "sub-lapsed root", "CN=sub expired on"),
    "excluded": ("elsewhere", "", "elsewhere root", "name constraints exclude it"),
    "too-deep": ("below-last", "", "below-last last root", "path length constraint exceeded"),
    "bmp": ("sub-bmp", "", "sub root", "string type that Java does not match"),
    "weak": ("weak", "", "weak root", "too weak"),
}
# Java takes these, but OpenSSL or safety does not.
UNSAFE = {
    "authority": ("sub", "basicConstraints=CA:true", "sub root", "could pose as any other"),
    "mail-ca": ("mail", "", "mail root", "CN=mail is not for TLS servers"),
}
CASES = GOOD | BAD | UNSAFE


def host(case):
    return f"{case}.example.com"


def company_in(folder):
    ca = Company(folder)
    ca.authority("root")
    ca.authority("lapsed-root", days=-1)
    ca.authority("sub", "root")
    ca.authority("sub-lapsed", "root", key="sub", days=-1)
    ca.authority("sub-crossed", "lapsed-root", key="sub")
    ca.authority("sub-printable", "root", key="sub", strings="nombstr")
    ca.authority("sub-bmp", "root", key="sub", strings="MASK:0x800")
    ca.authority("within", "root", extensions=ONLY.format("example.com"))
    ca.authority("elsewhere", "root", extensions=ONLY.format("example.org"))
    ca.authority("last", "root", extensions="basicConstraints=critical,CA:true,pathlen:0")
    ca.authority("below-last", "last")
    ca.authority("weak", "root", kind="rsa:512")
    ca.authority("mail", "root", extensions="extendedKeyUsage=emailProtection")
    with_null = der.sequence(ECDSA_SHA256, der.NULL)
    ca.bend(ca.authority("null"), lambda field: with_null if field == der.sequence(ECDSA_SHA256) else field)
    ca.bend(ca.authority("under_score"), lambda field: field.replace(b"\x0c\x0bunder_", b"\x13\x0bunder_"))
    return ca


def answer(ca, case):
    signer, extensions, chain, *_ = CASES[case]
    place = f"requests/{host(case)}"
    leaf = ca.sign(f"{place}.csr", signer, extensions)
    (whole := ca.folder / f"{case}.chain").write_text(leaf + ca.pem(*chain.split()))
    (ca.folder / f"{place}.pem").unlink()
    if case.endswith("p7b"):
        ca.openssl(f"crl2pkcs7 -nocrl -certfile {whole.name} -outform der -out {place}.p7b")
        (ca.folder / f"{place}.cer").write_bytes(pem.read_certificates(leaf.encode())[0])
    else:
        (ca.folder / f"{place}.pem").write_text(whole.read_text(), "utf-16" if case == "utf-16" else "ascii")


@pytest.fixture(scope="module")
def renewed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    ca, hosts = company_in(folder), list(map(host, CASES))
    tls = "signed_by: company, roots: [null.pem, under_score.pem]"
    build(folder, hosts, tls, expect=1)
    for name in hosts:
        (folder / f"requests/{name}.pem").write_text(ca.sign(f"requests/{name}.csr", "root") + ca.pem("root"))
    build(folder, hosts, tls)
    before = {case: (conf(folder, host(case)) / "keystore.jks").read_bytes() for case in CASES}
    provision(folder, "rotate", "certs", "--later")
    build(folder, hosts, tls, expect=1)
    for case in CASES:
        answer(ca, case)
    build(folder, hosts, tls, expect=1)
    said = build(folder, hosts, tls, "--delivered", "--detail", expect=1).stderr
    installed = [(conf(folder, host(c)) / "trust.pem", conf(folder, host(c)) / "chain.pem") for c in CASES]
    as_given = [(folder / "root.pem", folder / f"{case}.chain") for case in BAD]
    verdicts = java_says(*installed, *as_given)
    return SimpleNamespace(
        is_kept={c: (conf(folder, host(c)) / "keystore.jks").read_bytes() == before[c] for c in CASES},
        complaint={c: "".join(line for line in said.splitlines() if f"/{host(c)}." in line) for c in CASES},
        installed=dict(zip(CASES, installed, strict=True)),
        java=dict(zip(CASES, verdicts, strict=False)),
        java_as_given=dict(zip(BAD, verdicts[len(CASES) :], strict=True)),
    )


@pytest.mark.parametrize("case", GOOD)
def test_a_good_answer_is_taken(renewed, case):
    assert (renewed.complaint[case], renewed.is_kept[case]) == ("", False)
    assert (renewed.java[case], openssl_says(*renewed.installed[case])) == ("ok", "ok")


@pytest.mark.parametrize("case", BAD | UNSAFE)
def test_a_bad_answer_is_refused_with_its_cause_and_the_old_keystore_stays(renewed, case):
    assert CASES[case][3] in renewed.complaint[case]
    assert (renewed.is_kept[case], renewed.java[case]) == (True, "ok")
    assert case in UNSAFE or renewed.java_as_given[case] != "ok"


def test_an_issuer_must_serve_the_hosts_and_a_later_host_outside_its_limits_fails_alone(tmp_path):
    ca, hosts, tls = Company(tmp_path), ["a.example.com"], "signed_by: company-issuer"
    ca.authority("root")

    def answer_with(extensions):
        signed = ca.sign("requests/issuer.csr", "root", extensions)
        (tmp_path / "requests/issuer.pem").write_text(signed + ca.pem("root"))

    build(tmp_path, hosts, tls, expect=1)
    for extensions, cause in (
        (ONLY.format("example.org"), "name constraints exclude it"),
        ("extendedKeyUsage=clientAuth", "lack serverAuth"),
    ):
        answer_with(extensions)
        assert cause in build(tmp_path, hosts, tls, expect=1).stderr
    answer_with(ONLY.format("example.com"))
    build(tmp_path, hosts, tls)
    said = build(tmp_path, [*hosts, "b.example.org"], tls, expect=1).stderr
    assert "b.example.org" in said and "name constraints exclude it" in said
    chain = conf(tmp_path, hosts[0]) / "chain.pem"
    assert java_says((tmp_path / "root.pem", chain)) == [openssl_says(tmp_path / "root.pem", chain)] == ["ok"]
    assert not (conf(tmp_path, "b.example.org") / "chain.pem").exists()
