"""Certificates and keys as text, and the forms in which CAs hand them out."""

import base64
import binascii
import codecs
import re
import warnings
from collections.abc import Iterable

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from keystore import der as asn1
from keystore import keys
from keystore.describing import describe
from keystore.errors import Damaged, KeystoreError

MAX_BYTES = 16 << 20

_BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 #]++)-----([^-]*+)(-----END )?")
_CERTIFICATE_LABELS = {b"CERTIFICATE", b"X509 CERTIFICATE", b"PKCS7", b"PKCS #7 SIGNED DATA", b"CMS"}
_DER_SEQUENCE = re.compile(rb"\x30[\x80-\x84]")


def certificates_to_pem(ders: Iterable[bytes]) -> bytes:
    return b"".join(_armour(b"CERTIFICATE", der) for der in ders)


def key_to_pem(key: bytes) -> bytes:
    return _armour(b"PRIVATE KEY", key)


def read_certificates(data: bytes) -> list[bytes]:
    """Each certificate once, from PEM, DER or PKCS#7. Text and keys between PEM blocks are passed over."""
    _check_size(data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # As PowerShell's `>` saves text.
        data = data.decode("utf-16", errors="replace").encode()
    blobs = [data] if _DER_SEQUENCE.match(data) else _certificate_blocks(data)
    found = list(dict.fromkeys(der for blob in blobs for der in _unbundle(blob)))
    if not found:
        raise Damaged("no certificate found; expected PEM, DER or PKCS#7")
    for der in found:
        describe(der)
    return found


def read_key(data: bytes) -> bytes:
    """PKCS#8 from an unencrypted key in PEM or DER."""
    _check_size(data)
    load = serialization.load_pem_private_key if b"-----BEGIN" in data else serialization.load_der_private_key
    try:
        return keys.dump(load(data, None))
    except TypeError:
        raise KeystoreError("the private key is encrypted; decrypt it with `openssl pkey`") from None
    except (ValueError, UnsupportedAlgorithm):
        raise Damaged("no private key found; expected PEM or DER") from None


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise KeystoreError(f"larger than {MAX_BYTES >> 20} MB, the limit for certificates and keys")


def _armour(label: bytes, der: bytes) -> bytes:
    text = base64.b64encode(der)
    lines = b"".join(text[start : start + 64] + b"\n" for start in range(0, len(text), 64))
    return b"-----BEGIN %b-----\n%b-----END %b-----\n" % (label, lines, label)


def _certificate_blocks(data: bytes) -> list[bytes]:
    blobs: list[bytes] = []
    for label, body, end in _BLOCK.findall(data):
        if label not in _CERTIFICATE_LABELS:
            continue
        if not end:
            raise Damaged(f"PEM block {len(blobs) + 1} is cut short")
        try:
            blobs.append(base64.b64decode(body))
        except binascii.Error:
            raise Damaged(f"PEM block {len(blobs) + 1} is not valid base64") from None
    return blobs


def _unbundle(blob: bytes) -> list[bytes]:
    """The label cannot tell: Windows CAs call a PKCS#7 bundle CERTIFICATE too."""
    try:
        with warnings.catch_warnings(action="ignore"):  # About BER, which those CAs also write.
            return [each.public_bytes(Encoding.DER) for each in pkcs7.load_der_pkcs7_certificates(blob)]
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    try:  # The library gives up on the whole bundle if one certificate bends the rules.
        _kind, content = asn1.read(blob).items()
        bag = next(field for field in content.items()[0].items() if field.tag == asn1.EXPLICIT)
        return [each.encoded() for each in bag.items()]
    except (ValueError, IndexError, StopIteration):
        return [blob]
