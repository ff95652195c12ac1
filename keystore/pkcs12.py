"""PKCS12 stores as Java sees them. The same content and passwords always give the same bytes.

`cryptography` reads one key per file, hides which certificates Java trusts, and knows one password only.
"""

import hashlib
from functools import lru_cache

import msgspec

from keystore import der, pbe
from keystore.credential import Credential, Store, check_counts
from keystore.errors import KeystoreError, WrongPassword

MAX_CHAIN = 32

_VERSION = der.integer(3)
_DATA = der.oid("1.2.840.113549.1.7.1")
_ENCRYPTED_DATA = der.oid("1.2.840.113549.1.7.6")
_PLAIN_KEY_BAG = der.oid("1.2.840.113549.1.12.10.1.1")
_KEY_BAG = der.oid("1.2.840.113549.1.12.10.1.2")
_CERTIFICATE_BAG = der.oid("1.2.840.113549.1.12.10.1.3")
_X509 = der.oid("1.2.840.113549.1.9.22.1")
_FRIENDLY_NAME = der.oid("1.2.840.113549.1.9.20")
_LOCAL_KEY_ID = der.oid("1.2.840.113549.1.9.21")
_JAVA_TRUSTS_FOR = der.oid("2.16.840.1.113894.746875.1.1")
_ANY_USAGE = der.oid("2.5.29.37.0")
_ED25519 = der.oid("1.3.101.112")
_THROWAWAY_KEY = der.sequence(der.integer(0), der.sequence(_ED25519), der.octets(der.octets(bytes(32))))


class _Bag(msgspec.Struct, frozen=True):
    value: bytes
    alias: str | None = None
    key_id: bytes | None = None
    trusted: bool | None = False  # None where we could not see the attribute.


def encode_keystore(alias: str, credential: Credential, password: str, key_password: str) -> bytes:
    leaf, *issuers = credential.chain
    labels = _name(alias), _attribute(_LOCAL_KEY_ID, der.octets(hashlib.sha1(leaf).digest()))
    key = _bag(_KEY_BAG, pbe.encrypt_key(credential.key, key_password), *labels)
    certificates = der.sequence(_certificate_bag(leaf, *labels), *map(_certificate_bag, issuers))
    return _seal(_data(der.sequence(key)) + _data(certificates), password)


def encode_truststore(trusted: tuple[tuple[str, bytes], ...], password: str) -> bytes:
    return _seal(_trusted_part(trusted), password)


def decode(data: bytes, password: str | None, key_password: str | None) -> Store:
    version, wrapped, *mac = der.read(data).items()
    kind, payload = _typed(wrapped)
    if version.encoded() != _VERSION or kind != _DATA:
        raise ValueError("not PKCS12")
    reader = _Reader(password, key_password)
    if mac and password is not None:
        reader.opener.check_mac(mac[0], payload.body, password)
    for part in der.read(payload.body).items():
        reader.read_part(part)
    return _assemble(reader.keys, reader.certificates)


@lru_cache(maxsize=4)  # Every host has the same certificates, under its own password.
def _trusted_part(trusted: tuple[tuple[str, bytes], ...]) -> bytes:
    """Left unencrypted: a JVM that is given no password would otherwise trust nothing, and say nothing."""
    mark = _attribute(_JAVA_TRUSTS_FOR, _ANY_USAGE)
    return _data(der.sequence(*(_certificate_bag(each, _name(alias), mark) for alias, each in trusted)))


def _seal(parts: bytes, password: str) -> bytes:
    content = der.sequence(parts)
    return der.sequence(_VERSION, _data(content), pbe.mac_data(content, password))


def _data(content: bytes) -> bytes:
    return _bag(_DATA, der.octets(content))


def _certificate_bag(certificate: bytes, *attributes: bytes) -> bytes:
    return _bag(_CERTIFICATE_BAG, _bag(_X509, der.octets(certificate)), *attributes)


def _bag(kind: bytes, value: bytes, *attributes: bytes) -> bytes:
    labels = der.write(der.SET, *sorted(attributes)) if attributes else b""
    return der.sequence(kind, der.write(der.EXPLICIT, value), labels)


def _name(alias: str) -> bytes:
    return _attribute(_FRIENDLY_NAME, der.write(der.BMP_STRING, alias.encode("utf-16-be")))


def _attribute(kind: bytes, value: bytes) -> bytes:
    return der.sequence(kind, der.write(der.SET, value))


def _typed(node: der.Node) -> tuple[bytes, der.Node]:
    """The shape that contents, bags and attributes share: an OID, then a wrapper around the value."""
    kind, wrapper, *_ = node.items()
    value, *_ = wrapper.items()
    return kind.encoded(), value


class _Reader:
    def __init__(self, password: str | None, key_password: str | None) -> None:
        self._password = password
        self._key_password = key_password
        self.opener = pbe.Opener()
        self.keys: list[_Bag] = []
        self.certificates: list[_Bag] = []

    def read_part(self, part: der.Node) -> None:
        kind, value = _typed(part)
        if kind == _DATA:
            self._read_bags(der.read(value.body))
            return
        if kind != _ENCRYPTED_DATA:
            raise KeystoreError("the PKCS12 store is protected by a public key, not a password")
        if self._password is None:
            raise WrongPassword("the certificates in the PKCS12 store cannot be read without its password")
        _version, content = value.items()
        _kind, algorithm, encrypted = content.items()
        scheme, parameters = algorithm.items()
        if scheme.encoded() == pbe.RC2_40:
            _salt, rounds = parameters.items()
            self.opener.spend(rounds.number(), times=2)
            self.certificates += _read_rc2_part(part, self._password)
            check_counts(len(self.keys), len(self.certificates))
        else:
            self._read_bags(self.opener.decrypt(algorithm, encrypted.body, self._password))

    def _read_bags(self, bags: der.Node) -> None:
        for bag in bags.items():
            kind, value = _typed(bag)
            labels = dict(_typed(each) for attributes in bag.items()[2:] for each in attributes.items())
            name, key_id = labels.get(_FRIENDLY_NAME), labels.get(_LOCAL_KEY_ID)
            alias = name.body.decode("utf-16-be", "replace").lower() if name else None
            identity = alias, key_id.body if key_id else None
            if kind == _CERTIFICATE_BAG:
                self.certificates.append(_Bag(_typed(value)[1].body, *identity, _JAVA_TRUSTS_FOR in labels))
            elif kind == _PLAIN_KEY_BAG:
                self.keys.append(_Bag(value.encoded(), *identity))
            elif kind == _KEY_BAG:
                self.keys.append(_Bag(self._decrypt_key(value), *identity))
            check_counts(len(self.keys), len(self.certificates))

    def _decrypt_key(self, protected: der.Node) -> bytes:
        algorithm, encrypted = protected.items()
        if self._key_password is None:
            return b""
        return self.opener.decrypt(algorithm, encrypted.body, self._key_password).encoded()


def _read_rc2_part(part: der.Node, password: str) -> list[_Bag]:
    """JDK 8 and OpenSSL 1 use 40-bit RC2, which `cryptography` offers only inside its own PKCS12 reader."""
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs12

    # That reader stops looking for keys at the first. One in the part could ask it for any number of rounds.
    first_key = _data(der.sequence(_bag(_PLAIN_KEY_BAG, _THROWAWAY_KEY)))
    loaded = pkcs12.load_pkcs12(_seal(first_key + part.encoded(), password), password.encode())
    bags = []
    for each in loaded.additional_certs:
        alias = each.friendly_name.decode(errors="replace").lower() if each.friendly_name else None
        bags.append(_Bag(each.certificate.public_bytes(Encoding.DER), alias, None, None if alias else False))
    return bags


def _assemble(keys: list[_Bag], certificates: list[_Bag]) -> Store:
    by_key_id = {bag.key_id: bag for bag in reversed(certificates) if bag.key_id}
    by_alias = {bag.alias: bag for bag in reversed(certificates) if bag.alias}
    # A CA may be there twice: as a trusted entry, and for a chain, where keytool names it by its subject.
    for_chains_first = sorted(certificates, key=lambda bag: "=" not in (bag.alias or "="))
    issuers = _issuers(for_chains_first) if keys else {}
    credentials = {}
    in_chains = set()
    for number, key in enumerate(keys, start=1):
        leaf = by_key_id.get(key.key_id or b"") or by_alias.get(key.alias or "")
        if leaf is None and certificates and certificates[0].trusted is not True:
            leaf = certificates[0]  # Unlabelled files list the key's own certificate first.
        chain = _chain(leaf, issuers) if leaf else []
        in_chains.update(chain)
        credentials[key.alias or str(number)] = Credential(key.value, tuple(bag.value for bag in chain))
    trusted = {
        bag.alias or str(number): bag.value
        for number, bag in enumerate(certificates, start=len(keys) + 1)
        if bag.trusted or (bag.trusted is None and bag not in in_chains)
    }
    return Store("pkcs12", credentials, trusted)


def _issuers(certificates: list[_Bag]) -> dict[_Bag, _Bag]:
    """The file has no order: like Java, find each certificate's issuer by name."""
    names = {bag: _names(bag) for bag in certificates}
    by_subject = {subject: bag for bag, (_, subject) in reversed(names.items())}
    return {
        bag: by_subject[issuer]
        for bag, (issuer, subject) in names.items()
        if issuer != subject and issuer in by_subject
    }


def _chain(leaf: _Bag, issuers: dict[_Bag, _Bag]) -> list[_Bag]:
    chain = [leaf]
    while len(chain) < MAX_CHAIN and chain[-1] in issuers and issuers[chain[-1]] not in chain:
        chain.append(issuers[chain[-1]])
    return chain


def _names(bag: _Bag) -> tuple[bytes, bytes]:
    _serial, _algorithm, issuer, _validity, subject, *_ = der.certificate_fields(bag.value)
    return issuer.body, subject.body
