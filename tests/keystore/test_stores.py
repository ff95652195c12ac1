import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keystore import der, jks, keytool, pbe, pkcs12, stores
from keystore.credential import Credential
from keystore.errors import Damaged, KeystoreError, WrongPassword
from keystore.stores import Store
from tests.lab.machine import run

either_format = pytest.mark.parametrize("format", ["jks", "pkcs12"])
PASSWORDS = st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=70)


@either_format
@given(alias=st.text(min_size=1).map(str.lower), password=PASSWORDS, key_password=PASSWORDS)
def test_round_trip(pki, format, alias, password, key_password):
    keystore = stores.encode_keystore(format, alias, pki.leaf, password, key_password)
    assert stores.decode(keystore, password, key_password) == Store(format, {alias: pki.leaf}, {})
    assert keystore == stores.encode_keystore(format, alias, pki.leaf, password, key_password)
    trusted = {alias: pki.root.chain[0], alias + "2": pki.issuer.chain[0]}
    truststore = stores.encode_truststore(format, trusted, password)
    assert stores.decode(truststore, password) == Store(format, {}, trusted)


@either_format
def test_a_wrong_password_is_told_from_damage(pki, format):
    data = stores.encode_keystore(format, "a", pki.leaf, "store", "key")
    for passwords in (("wrong", "key"), ("store", "wrong"), ("store",)):
        with pytest.raises(WrongPassword):
            stores.decode(data, *passwords)
    for damaged in (*(data[:size] for size in range(len(data))), data + b"\n", b"text\n", pki.root.chain[0]):
        with pytest.raises(Damaged):
            stores.decode(damaged, "store", "key")


@either_format
def test_no_altered_byte_changes_what_a_store_is_taken_to_hold(pki, format):
    data = stores.encode_keystore(format, "a", pki.leaf, "secret", "secret")
    for at in range(len(data)):
        with contextlib.suppress(KeystoreError):
            altered = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            assert stores.decode(altered, "secret").credentials == {"a": pki.leaf}


@either_format
def test_without_a_password_there_are_certificates_and_no_key(pki, format):
    data = stores.encode_keystore(format, "a", pki.leaf, "secret", "secret")
    assert pki.leaf.key[-80:-66] not in data
    assert stores.decode(data, None).credentials == {"a": Credential(b"", pki.leaf.chain)}


def test_a_store_cannot_ask_for_endless_work(pki):
    version, content, mac = der.read(stores.encode_truststore("pkcs12", {}, "secret")).items()
    endless = der.sequence(*(each.encoded() for each in mac.items()[:2]), der.integer(2**40))
    with pytest.raises(KeystoreError, match="rounds"):
        stores.decode(der.sequence(version.encoded(), content.encoded(), endless), "secret")


def test_a_flood_of_tiny_items_is_cut_off():
    with pytest.raises(ValueError, match="too many"):
        der.read(der.sequence(der.NULL * (der.MAX_ITEMS + 1))).items()


@pytest.mark.parametrize(
    ("format", "aliases", "password", "cause"),
    [
        ("jks", "a", "", "empty"),
        ("pkcs12", "a", "é", "ASCII"),
        ("jks", "aA", "secret", "differ only in case"),
        ("bks", "a", "secret", "unknown store format"),
    ],
)
def test_what_java_would_misread_is_not_written(pki, format, aliases, password, cause):
    with pytest.raises(KeystoreError, match=cause):
        stores.encode_truststore(format, dict.fromkeys(aliases, pki.root.chain[0]), password)


def test_reprs_hide_the_key(pki):
    assert repr(pki.leaf.key)[10:40] not in repr(Store("jks", {"a": pki.leaf}, {})) + repr(pki.leaf)


def test_a_missing_keytool_is_named(pki, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(KeystoreError, match="install a JDK"):
        keytool.encode_truststore("jks", {"a": pki.root.chain[0]}, "secret")


def test_keytool_gets_no_password_as_an_argument_and_is_not_believed(pki, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/keytool").write_text(f'#!/bin/sh\necho "$@" "$(ls -ld .)" > {tmp_path}/seen\n')
    (tmp_path / "bin/keytool").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(KeystoreError, match="did not write"):
        keytool.encode_keystore("jks", "a", pki.leaf, "sesame-1", "sesame-2")
    assert "sesame" not in (tmp_path / "seen").read_text()
    assert "drwx------" in (tmp_path / "seen").read_text()


def test_a_key_hidden_under_rc2_cannot_ask_for_endless_work(pki):
    """That part is read by OpenSSL, where our allowance of rounds does not reach."""
    salt = b"salt"
    endless = der.sequence(pbe._TRIPLE_DES, der.sequence(der.octets(salt), der.integer(2**31 - 1)))
    hidden = pkcs12._bag(pkcs12._KEY_BAG, der.sequence(endless, der.octets(bytes(64))))
    bags = der.sequence(hidden, pkcs12._certificate_bag(pki.root.chain[0], pkcs12._name("root")))
    key, iv = (pbe._derive("sha1", use, "secret", salt, 1, size).hex() for use, size in ((1, 5), (2, 8)))
    cipher = ["openssl", "enc", "-provider", "legacy", "-provider", "default", "-rc2-40-cbc"]
    encrypted = run([*cipher, "-K", key, "-iv", iv], input=bags, text=False).stdout
    scheme = der.sequence(pbe.RC2_40, der.sequence(der.octets(salt), der.integer(1)))
    content = der.sequence(der.integer(0), der.sequence(pkcs12._DATA, scheme, der.write(0x80, encrypted)))
    store = pkcs12._seal(pkcs12._bag(pkcs12._ENCRYPTED_DATA, content), "secret")
    assert stores.decode(store, "secret").trusted == {"root": pki.root.chain[0]}


@either_format
def test_a_password_has_a_limit(pki, format):
    longest = "p" * stores.MAX_PASSWORD
    store = stores.encode_keystore(format, "a", pki.leaf, longest, longest)
    assert stores.decode(store, longest).credentials == {"a": pki.leaf}
    with pytest.raises(KeystoreError, match="longer than 1,000"):
        stores.decode(store, longest, longest + "p")
    with pytest.raises(KeystoreError, match="longer than 1,000"):
        stores.encode_truststore(format, {}, longest + "p")


def _with_keys(format, count):
    if format == "pkcs12":
        bags = pkcs12._bag(pkcs12._PLAIN_KEY_BAG, der.NULL) * count
        return pkcs12._seal(pkcs12._data(der.sequence(bags)), "secret")
    entries = b"".join(b"\0\0\0\1" + jks._text(str(number)) + bytes(16) for number in range(count))
    return jks._seal(jks._header(count) + entries, "secret")


@either_format
def test_keys_and_certificates_have_a_limit(pki, format, monkeypatch):
    assert len(stores.decode(_with_keys(format, 1000), None).credentials) == 1000
    with pytest.raises(KeystoreError, match="more than 1,000 keys"):
        stores.decode(_with_keys(format, 1001), None)
    monkeypatch.setattr("keystore.credential.MAX_CERTIFICATES", 2)
    two, three = (
        stores.encode_truststore(format, dict.fromkeys(n, pki.root.chain[0]), "s") for n in ("ab", "abc")
    )
    assert len(stores.decode(two, None).trusted) == 2
    with pytest.raises(KeystoreError, match="2 certificates, the limit"):
        stores.decode(three, None)


@either_format
def test_a_store_that_trusts_something_else_than_a_certificate_is_damaged(pki, format):
    (root,) = pki.root.chain
    store = stores.encode_truststore(format, {"a": root}, "secret")
    assert stores.decode(store, None).trusted == {"a": root}
    with pytest.raises(Damaged):
        stores.decode(store.replace(root, bytes(len(root))), None)
