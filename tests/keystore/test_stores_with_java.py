"""Our stores in the JDK and OpenSSL, and theirs in our reader."""

import itertools
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest

from keystore import keytool, pem, stores
from keystore.credential import Credential
from keystore.errors import WrongPassword
from keystore.keys import new_key
from keystore.stores import Store
from tests.keystore.self_signed import self_signed
from tests.lab import jdk

pytestmark = pytest.mark.lab

DUMP = Path(__file__).parent / "java/DumpStores.java"
PASSWORD = "store &secret"
FORMATS = ("jks", "pkcs12")
LONG_NAME = f"{'a' * 40}.{'b' * 34}.test"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command):
    return subprocess.check_output(command, stderr=subprocess.PIPE)


def java_keytool(arguments):
    return run(
        "keytool", *(f"-J{each}" for each in jdk.QUICK_START), *arguments.split(), "-storepass", PASSWORD
    )


def as_java_reads(*files):
    """Each file is (path, format, password, key password)."""
    found = {path: Store(format, {}, {}) for path, format, *_ in files}
    for line in run("java", *jdk.QUICK_START, DUMP, *itertools.chain(*files)).decode().splitlines():
        path, alias, key, *chain = line.split()
        alias, chain = b64decode(alias).decode(), tuple(map(b64decode, chain))
        if key == "-":
            found[path].trusted[alias] = chain[0]
        else:
            found[path].credentials[alias] = Credential(b64decode(key), chain)
    return found


def test_java_finds_exactly_what_each_builder_was_given(pki):
    trusted = {"root é\0🐘": pki.root.chain[0], "issuer": pki.issuer.chain[0]}
    files, expected = [], {}
    for builder, format in itertools.product((stores, keytool), FORMATS):
        key_password = PASSWORD if (builder, format) == (keytool, "pkcs12") else "key secret"
        name = f"{builder.__name__}.{format}"
        Path(name).write_bytes(builder.encode_keystore(format, "N1", pki.leaf, PASSWORD, key_password))
        files.append((name, format, PASSWORD, key_password))
        expected[name] = Store(format, {"n1": pki.leaf}, {})
        truststore = builder.encode_truststore(format, trusted, PASSWORD)
        for path, password in ((f"trust.{name}", PASSWORD), (f"open.{name}", "")):
            Path(path).write_bytes(truststore)
            files.append((path, format, password, ""))
            expected[path] = Store(format, {}, trusted)
    assert as_java_reads(*files) == expected
    assert java_keytool("-list -keystore trust.keystore.stores.pkcs12").count(b"trustedCertEntry") == 2


@pytest.mark.parametrize(
    ("format", "kind", "trust"), [("jks", "ec-p256", "ca"), ("pkcs12", "rsa-2048", "pinned")]
)
def test_two_jvms_shake_hands_and_check_the_name(pki, format, kind, trust):
    issue = pki.signer.issue if trust == "ca" else self_signed
    own = issue(new_key(kind), [LONG_NAME, "lb.x.test"], [], pki.now, 1)
    Path("own").write_bytes(stores.encode_keystore(format, "a", own, PASSWORD, PASSWORD))
    Path("trust").write_bytes(stores.encode_truststore(format, {"a": own.chain[-1]}, PASSWORD))
    foreign = self_signed(new_key("ec-p256"), ["lb.x.test"], [], pki.now, 1)
    Path("foreign").write_bytes(stores.encode_keystore(format, "a", foreign, PASSWORD, PASSWORD))
    own, trust, foreign = (jdk.Store(name, format, PASSWORD) for name in ("own", "trust", "foreign"))
    with jdk.tls_server(own, trust) as port, jdk.tls_server(foreign) as other:
        asked = (port, LONG_NAME), (port, "lb.x.test"), (port, "n2.x.test"), (other, "lb.x.test")
        answers = jdk.handshakes(trust, *asked, keystore=own)
    assert answers[:2] == ["ok", "ok"]
    assert "No subject alternative DNS name" in answers[2]
    assert "PKIX" in answers[3]


def test_we_read_stores_of_several_entries_as_java_does(pki):
    Path("issuer").write_bytes(pki.issuer.chain[0])
    Path("jks").write_bytes(stores.encode_keystore("jks", "ours", pki.leaf, PASSWORD, PASSWORD))
    java_keytool("-genkeypair -keystore jks -alias Second -keyalg EC -dname CN=second")
    java_keytool("-importcert -noprompt -keystore jks -alias ca -file issuer")
    convert = ["keytool", "-importkeystore", "-srckeystore", "jks", "-srcstorepass", PASSWORD]
    run(*convert, "-deststorepass", PASSWORD, "-destkeystore", "new")
    run(*convert, "-deststorepass", PASSWORD, "-destkeystore", "old", "-J-Dkeystore.pkcs12.legacy")
    formats = {"jks": "jks", "new": "pkcs12", "old": "pkcs12"}
    for path, store in as_java_reads(*((*each, PASSWORD, PASSWORD) for each in formats.items())).items():
        assert (set(store.credentials), set(store.trusted)) == ({"ours", "second"}, {"ca"})
        assert stores.decode(Path(path).read_bytes(), PASSWORD) == store
    with pytest.raises(WrongPassword, match="without its password"):
        stores.decode(Path("new").read_bytes(), None)


@pytest.mark.parametrize(
    "options", ["", "-legacy", "-nomac", "-keypbe NONE -certpbe NONE", "-macalg sha512 -certpbe aes-128-cbc"]
)
def test_we_read_what_openssl_exports(pki, options):
    Path("pem").write_bytes(pem.key_to_pem(pki.leaf.key) + pem.certificates_to_pem(pki.leaf.chain))
    export = ["openssl", "pkcs12", "-export", "-in", "pem", "-passout", f"pass:{PASSWORD}", *options.split()]
    assert stores.decode(run(*export), PASSWORD) == Store("pkcs12", {"1": pki.leaf}, {})
    assert stores.decode(run(*export, "-nokeys"), PASSWORD).trusted == {}  # Java trusts none of them either.


def test_openssl_reads_our_pkcs12(pki):
    Path("ours").write_bytes(stores.encode_keystore("pkcs12", "a", pki.leaf, PASSWORD, PASSWORD))
    text = run("openssl", "pkcs12", "-in", "ours", "-nodes", "-passin", f"pass:{PASSWORD}")
    assert Credential(pem.read_key(text), tuple(pem.read_certificates(text))) == pki.leaf
    with pytest.raises(subprocess.CalledProcessError):
        run("openssl", "pkcs12", "-in", "ours", "-nodes", "-passin", "pass:wrong")
