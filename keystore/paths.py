"""Builds and validates the certification path of a TLS server. Certificates are DER; times are epoch seconds.

OpenSSL validates each candidate by RFC 5280. What Java demands beyond that is checked here.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice, pairwise

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID
from OpenSSL import crypto

from keystore import der
from keystore.describing import comparable, describe, end_of, extension_of, issued_by, reading
from keystore.errors import KeystoreError

Path = tuple[bytes, ...]

_LONGEST = 8
_MOST_CANDIDATES = 64
_FOLDED_BY_JAVA = (0x0C, 0x13)  # UTF8String and PrintableString. It compares any other type by its bytes.


def best_path(certificate: bytes, others: Sequence[bytes], now: float) -> Path:
    """Of the valid paths from it through `others`, the one that lasts longest, and then the shortest."""
    candidates = [path for path in islice(_candidates((certificate,), others), _MOST_CANDIDATES) if path[1:]]
    if not candidates:
        issuer = describe(certificate).issuer
        raise KeystoreError(f"it comes without its CA's certificate; append that of {issuer}")
    candidates.sort(key=lambda path: (-end_of(path), len(path)))
    faults = []
    for path in candidates:
        if (fault := _fault(path, now)) is None:
            return path
        faults.append(fault)
    raise KeystoreError(faults[0])


def check_server(path: Path, now: float) -> None:
    """Raises unless a client that trusts the last certificate accepts a server that shows the first."""
    if fault := _fault(path, now):
        raise KeystoreError(fault)
    for position, each in enumerate(path):
        with reading(each) as certificate:
            purposes = extension_of(certificate, x509.ExtendedKeyUsage)
            usage = extension_of(certificate, x509.KeyUsage)
        if purposes is not None and ExtendedKeyUsageOID.SERVER_AUTH not in purposes:
            raise KeystoreError(f"{_name(each)} is not for TLS servers: its key purposes lack serverAuth")
        if position == 0 and usage is not None and not usage.digital_signature:
            raise KeystoreError(f"{_name(each)} is not for TLS servers: its key usage lacks digitalSignature")


def constrains_names(path: Path) -> bool:
    for each in path:
        with reading(each) as certificate:
            if extension_of(certificate, x509.NameConstraints):
                return True
    return False


def _candidates(path: Path, others: Sequence[bytes]) -> Iterator[Path]:
    """Each path that goes as far up as it can, since one cut short would escape the limits above it."""
    is_complete = len(path) == _LONGEST or issued_by(path[-1], path[-1])
    signers = [] if is_complete else [c for c in others if c not in path and issued_by(path[-1], c)]
    if not signers:
        yield path
    for signer in signers:
        yield from _candidates((*path, signer), others)


def _fault(path: Path, now: float) -> str | None:
    for found in map(describe, path):
        if now >= found.not_after:
            return f"{found.subject} expired on {_day(found.not_after)}"
        if now < found.not_before:
            return f"{found.subject} is not valid until {_day(found.not_before)}"
    return _fault_for_openssl(path, now) or next(_faults_for_java(path), None)


def _fault_for_openssl(path: Path, now: float) -> str | None:
    try:
        first, *between, anchor = (crypto.load_certificate(crypto.FILETYPE_ASN1, each) for each in path)
        store = crypto.X509Store()
        store.add_cert(anchor)
        store.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)
        store.set_time(datetime.fromtimestamp(now, UTC))
        crypto.X509StoreContext(store, first, between).verify_certificate()
    except crypto.X509StoreContextError as error:
        _code, depth, words = error.errors
        cause = f"a CA's name constraints exclude it ({words})" if "subtree" in words else words
        return f"clients would refuse {_name(path[depth])}: {cause}"
    except crypto.Error:
        return "OpenSSL cannot read one of its certificates"
    return None


def _faults_for_java(path: Path) -> Iterator[str]:
    for lower, upper in pairwise(path):
        if _as_java_compares(der.certificate_fields(lower)[2]) != _as_java_compares(
            der.certificate_fields(upper)[4]
        ):
            yield f"{_name(lower)} names its issuer in a string type that Java does not match with the CA's"
        with reading(lower) as certificate, reading(upper) as signer:
            if _is_weak(certificate, signer):
                yield f"{_name(lower)} is signed with a digest or key that Java refuses as too weak"


def _is_weak(certificate: x509.Certificate, signer: x509.Certificate) -> bool:
    """By the JDK's default `jdk.certpath.disabledAlgorithms`."""
    key = signer.public_key()
    try:
        digest = certificate.signature_hash_algorithm
    except UnsupportedAlgorithm:
        return True
    return (
        (digest is not None and digest.name == "md5")
        or (isinstance(key, rsa.RSAPublicKey) and key.key_size < 1024)
        or (isinstance(key, ec.EllipticCurvePublicKey) and key.key_size < 224)
    )


def _as_java_compares(name: der.Node) -> list[set[tuple[der.Node, object]]]:
    return [
        {
            (kind, comparable(value.body.decode(errors="replace")) if value.tag in _FOLDED_BY_JAVA else value)
            for kind, value in (attribute.items() for attribute in part.items())
        }
        for part in name.items()
    ]


def _name(certificate: bytes) -> str:
    return describe(certificate).subject or "the certificate"


def _day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"
