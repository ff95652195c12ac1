"""Issuing X.509 certificates. Keys and certificates are DER; times are epoch seconds."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from keystore import keys
from keystore.credential import Credential
from keystore.describing import MARKER, extension_of, is_authority, reading
from keystore.errors import KeystoreError
from keystore.fingerprint import fingerprint

BACKDATE_SECONDS = 3600  # So that a host whose clock is behind accepts a new certificate.

# Attributes for a subject, outermost first, such as ("C", "DE").
Subject = Sequence[tuple[str, str]]

_DAY = 86400
_ATTRIBUTES = {
    "DC": NameOID.DOMAIN_COMPONENT,
    "C": NameOID.COUNTRY_NAME,
    "ST": NameOID.STATE_OR_PROVINCE_NAME,
    "L": NameOID.LOCALITY_NAME,
    "O": NameOID.ORGANIZATION_NAME,
    "OU": NameOID.ORGANIZATIONAL_UNIT_NAME,
}
_MAX_COMMON_NAME = 64
_SERVER_AND_CLIENT = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
_ABOUT_THE_HOLDER = (
    x509.BasicConstraints,
    x509.KeyUsage,
    x509.ExtendedKeyUsage,
    x509.NameConstraints,
    x509.SubjectKeyIdentifier,
)
_Attributes = list[x509.NameAttribute[str]]


class _Profile(msgspec.Struct, frozen=True):
    """What a certificate or a request says about its holder."""

    key: keys.SigningKey
    subject: x509.Name
    extensions: list[tuple[x509.ExtensionType, bool]]  # Each with whether it is critical.


class Signer:
    """A CA whose key is loaded once, to sign many certificates."""

    def __init__(self, issuer: Credential) -> None:
        self._chain = issuer.chain
        self._key = keys.load(issuer.key)
        with reading(issuer.chain[0]) as certificate:
            if certificate.public_key() != self._key.public_key():
                raise KeystoreError("the issuer's certificate is for another key")
            if not is_authority(certificate):
                raise KeystoreError(f"{certificate.subject.rfc4514_string()} is not a CA certificate")
            self._name = certificate.subject
            self._not_after = certificate.not_valid_after_utc
            # A company CA may have computed the identifier in its own way.
            key_id = extension_of(certificate, x509.SubjectKeyIdentifier) or _key_id(self._key)
        self._key_id = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(key_id)

    def issue(
        self,
        key: bytes,
        dns_names: Sequence[str],
        ip_addresses: Sequence[str],
        now: float,
        days: float,
        subject: Subject = (),
    ) -> Credential:
        leaf = self._certify(_host_profile(key, dns_names, ip_addresses, _marked(subject)), now, days)
        return Credential(key, (leaf, *self._chain))

    def _certify(self, profile: _Profile, now: float, days: float, serial: int | None = None) -> bytes:
        if _moment(now) >= self._not_after:
            raise KeystoreError(f"{self._name.rfc4514_string()} expired on {self._not_after:%Y-%m-%d}")
        builder = _builder(profile, self._name, now, min(_moment(now + days * _DAY), self._not_after), serial)
        return builder.add_extension(self._key_id, False).sign(self._key, SHA256()).public_bytes(Encoding.DER)


def make_root(
    name: str, key: bytes, now: float, days: float, subject: Subject = (), permitted: Sequence[str] = ()
) -> Credential:
    """`permitted` holds domains as `.example.com`, single labels as `nn1`, and networks as `10.1.0.0/16`."""
    profile = _ca_profile(key, name, _marked(subject), path_length=1)
    limits = [(_SERVER_AND_CLIENT, False), *([(_constraints(permitted), True)] if permitted else [])]
    profile.extensions.extend(limits)
    return Credential(key, (_self_sign(profile, now, days),))


def permitting(root: Credential, permitted: Sequence[str]) -> bytes:
    """The root again, with other name constraints. What it has signed validates under both."""
    key = keys.load(root.key)
    with reading(root.chain[0]) as old:
        builder = x509.CertificateBuilder(
            issuer_name=old.subject,
            subject_name=old.subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=old.not_valid_before_utc,
            not_valid_after=old.not_valid_after_utc,
            extensions=[each for each in old.extensions if each.oid != x509.NameConstraints.oid],
        )
    return builder.add_extension(_constraints(permitted), True).sign(key, SHA256()).public_bytes(Encoding.DER)


def make_issuer(
    name: str,
    key: bytes,
    root: Credential,
    now: float,
    days: float,
    subject: Subject = (),
    serial: int | None = None,
) -> Credential:
    profile = _ca_profile(key, name, _marked(subject), path_length=0)
    profile.extensions.append((_SERVER_AND_CLIENT, False))
    return Credential(key, (Signer(root)._certify(profile, now, days, serial),))


def pinned(
    key: bytes,
    dns_names: Sequence[str],
    ip_addresses: Sequence[str],
    now: float,
    days: float,
    subject: Subject = (),
) -> Credential:
    """A certificate under a CA that signs nothing else, as its key is forgotten at once.

    Java's SunX509 trust manager accepts whatever the key of a trusted certificate has signed. So a host
    whose own certificate is trusted could sign for any other.
    """
    once = keys.new_key("ec-p256")
    pin = _self_sign(_ca_profile(once, f"pin of {dns_names[0]}", _marked(subject), path_length=0), now, days)
    return Signer(Credential(once, (pin,))).issue(key, dns_names, ip_addresses, now, days, subject)


def as_root(issuer: Credential) -> bytes:
    """The issuer's name, key and limits, signed by itself. The same issuer always gives the same bytes."""
    key = keys.load(issuer.key)
    with reading(issuer.chain[0]) as real:
        builder = x509.CertificateBuilder(
            issuer_name=real.subject,
            subject_name=real.subject,
            public_key=key.public_key(),
            serial_number=int(fingerprint(issuer.chain[0])[:32], 16),
            not_valid_before=real.not_valid_before_utc,
            not_valid_after=real.not_valid_after_utc,
            extensions=[each for each in real.extensions if isinstance(each.value, _ABOUT_THE_HOLDER)],
        )
    repeatable = None if isinstance(key, rsa.RSAPrivateKey) else True
    return builder.sign(key, SHA256(), ecdsa_deterministic=repeatable).public_bytes(Encoding.DER)


def make_crl(signer: Credential, revoked: Iterable[tuple[int, float]], now: float, days: float) -> bytes:
    """A PEM revocation list of (serial, when) pairs, all issued by `signer`."""
    ca = Signer(signer)
    entries = [
        x509.RevokedCertificateBuilder(serial, _moment(when)).build()
        for serial, when in dict(revoked).items()
    ]
    builder = x509.CertificateRevocationListBuilder(
        ca._name, _moment(now - BACKDATE_SECONDS), _moment(now + days * _DAY), revoked_certificates=entries
    )
    builder = builder.add_extension(ca._key_id, False).add_extension(x509.CRLNumber(int(now * 1000)), False)
    return builder.sign(ca._key, SHA256()).public_bytes(Encoding.PEM)


def make_request(
    key: bytes,
    name: str,
    dns_names: Sequence[str],
    ip_addresses: Sequence[str],
    is_ca: bool,
    subject: Subject = (),
) -> bytes:
    """A PEM signing request: for an issuer called `name`, or for the host `name` and its other names."""
    # A CA that asks for one OU may refuse a second.
    owner = _attributes(subject) if "OU" in dict(subject) else _marked(subject)
    profile = (
        _ca_profile(key, name, owner, path_length=0)
        if is_ca
        else _host_profile(key, [name, *dns_names], ip_addresses, owner)
    )
    builder = x509.CertificateSigningRequestBuilder(profile.subject)
    for extension, critical in profile.extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(profile.key, SHA256()).public_bytes(Encoding.PEM)


def _ca_profile(der: bytes, name: str, owner: _Attributes, path_length: int) -> _Profile:
    key = keys.load(der)
    key_id = _key_id(key)
    # Java's SunX509 validator tries only one trusted certificate per subject, and CAs overlap in a rotation.
    suffix = f" {key_id.digest[:6].hex()}"
    name = name.encode()[: _MAX_COMMON_NAME - len(suffix)].decode(errors="ignore") + suffix
    extensions = [(x509.BasicConstraints(True, path_length), True), (_usage(key, True), True)]
    return _Profile(key, _subject(owner, name), [*extensions, (key_id, False)])


def _host_profile(
    der: bytes, dns_names: Sequence[str], ip_addresses: Sequence[str], owner: _Attributes
) -> _Profile:
    if not dns_names:
        raise KeystoreError("a host's certificate needs at least one DNS name")
    key = keys.load(der)
    try:
        names: list[x509.GeneralName] = [x509.DNSName(name) for name in dns_names]
        names += [x509.IPAddress(ipaddress.ip_address(address)) for address in ip_addresses]
    except ValueError as error:
        raise KeystoreError(f"cannot name {dns_names[0]} in a certificate: {error}") from None
    extensions = [
        (x509.BasicConstraints(False, None), True),
        (_usage(key, False), True),
        (_SERVER_AND_CLIENT, False),
        (x509.SubjectAlternativeName(dict.fromkeys(names)), False),
        (_key_id(key), False),
    ]
    return _Profile(key, _subject(owner, dns_names[0]), extensions)


def _attributes(subject: Subject) -> _Attributes:
    return [x509.NameAttribute(_ATTRIBUTES[kind], value) for kind, value in subject]


def _marked(subject: Subject) -> _Attributes:
    return [*_attributes(subject), MARKER]


def _subject(owner: _Attributes, name: str) -> x509.Name:
    if len(name) > _MAX_COMMON_NAME:  # Hadoop accepts the CN as a host name, so it must not be cut short.
        return x509.Name(owner)
    return x509.Name([*owner, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _constraints(permitted: Sequence[str]) -> x509.NameConstraints:
    names = [each for each in permitted if "/" not in each]
    networks = [x509.IPAddress(ipaddress.ip_network(each)) for each in permitted if "/" in each]
    # A constraint covers all the names below it, and a host called `dev` must not open that whole domain.
    tops = {each.rpartition(".")[2] for each in names if "." in each}
    excluded: list[x509.GeneralName] = [
        x509.DNSName(f".{each}") for each in names if each not in tops and "." not in each
    ]
    if not networks:  # A kind of name that is not mentioned is free.
        excluded += [x509.IPAddress(ipaddress.ip_network(each)) for each in ("0.0.0.0/0", "::/0")]
    return x509.NameConstraints(
        [*(x509.DNSName(each.lstrip(".")) for each in names), *networks], excluded or None
    )


def _usage(key: keys.SigningKey, is_ca: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_encipherment=not is_ca and isinstance(key, rsa.RSAPrivateKey),
        key_cert_sign=is_ca,
        crl_sign=is_ca,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _key_id(key: keys.SigningKey) -> x509.SubjectKeyIdentifier:
    return x509.SubjectKeyIdentifier.from_public_key(key.public_key())


def _self_sign(profile: _Profile, now: float, days: float) -> bytes:
    builder = _builder(profile, profile.subject, now, _moment(now + days * _DAY))
    own_id = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(_key_id(profile.key))
    return builder.add_extension(own_id, False).sign(profile.key, SHA256()).public_bytes(Encoding.DER)


def _builder(
    profile: _Profile, issuer: x509.Name, now: float, end: datetime, serial: int | None = None
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=profile.subject,
        public_key=profile.key.public_key(),
        serial_number=serial or x509.random_serial_number(),
        not_valid_before=_moment(now - BACKDATE_SECONDS),
        not_valid_after=end,
        extensions=[x509.Extension(value.oid, critical, value) for value, critical in profile.extensions],
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
