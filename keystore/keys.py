"""Private keys, as unencrypted PKCS#8 DER."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes, PublicKeyTypes

from keystore.errors import Damaged, KeystoreError

SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_RSA_BITS = {"rsa-2048": 2048, "rsa-3072": 3072, "rsa-4096": 4096}
_CURVES = {"secp256r1": "p256", "secp384r1": "p384", "secp521r1": "p521"}


def new_key(kind: str) -> bytes:
    if kind == "ec-p256":
        return dump(ec.generate_private_key(ec.SECP256R1()))
    if kind not in _RSA_BITS:
        raise KeystoreError(f"unknown kind of key {kind!r}; choose from ec-p256, {', '.join(_RSA_BITS)}")
    return dump(rsa.generate_private_key(65537, _RSA_BITS[kind]))


def dump(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def load(key: bytes) -> SigningKey:
    try:
        loaded = serialization.load_der_private_key(
            key,
            None,
            # The check costs as much as a new key. We sign only with keys that we made or checked on entry.
            unsafe_skip_rsa_key_validation=True,
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Damaged("not a private key that we can read") from None
    if not isinstance(loaded, SigningKey):
        raise KeystoreError("the private key is neither EC nor RSA")
    return loaded


def kind_of(key: PublicKeyTypes) -> str:
    if isinstance(key, ec.EllipticCurvePublicKey):
        return f"ec-{_CURVES.get(key.curve.name, key.curve.name)}"
    return f"rsa-{key.key_size}" if isinstance(key, rsa.RSAPublicKey) else "other"
