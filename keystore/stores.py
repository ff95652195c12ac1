"""Java keystores and truststores, in either format."""

from collections.abc import Collection, Mapping

from keystore import der, jks, pkcs12
from keystore.credential import Credential, Store
from keystore.errors import Damaged, KeystoreError

__all__ = ["Store", "decode", "encode_keystore", "encode_truststore"]

MAX_BYTES = 64 << 20
MAX_ALIAS = 1000
MAX_PASSWORD = 1000  # It is hashed again for each key, and in JKS for each 20 bytes of one.

_JCEKS_MAGIC = b"\xce\xce\xce\xce"


def encode_keystore(
    format: str, alias: str, credential: Credential, password: str, key_password: str
) -> bytes:
    _check(format, [alias], password, key_password)
    if not credential.key or not credential.chain:
        raise KeystoreError(f"the entry {alias!r} needs a key and a certificate")
    encode = jks.encode_keystore if format == "jks" else pkcs12.encode_keystore
    try:
        return encode(alias.lower(), credential, password, key_password)
    except ValueError:
        raise Damaged(f"the entry {alias!r} is not an X.509 certificate") from None


def encode_truststore(format: str, trusted: Mapping[str, bytes], password: str) -> bytes:
    _check(format, trusted, password)
    encode = jks.encode_truststore if format == "jks" else pkcs12.encode_truststore
    try:
        return encode(tuple(zip(map(str.lower, trusted), trusted.values(), strict=True)), password)
    except ValueError:
        raise Damaged("an entry of the truststore is not an X.509 certificate") from None


def decode(data: bytes, password: str | None, key_password: str | None = None, *, keys: bool = True) -> Store:
    """With no password, nothing is checked. Then, or without `keys`, each credential's key is left empty."""
    if len(data) > MAX_BYTES:
        raise KeystoreError(f"larger than {MAX_BYTES >> 20} MB, the limit for a store")
    _check_lengths(password or "", key_password or "")
    if data.startswith((_JCEKS_MAGIC, b"\x30\x80")):
        raise KeystoreError("a JCEKS or BER-encoded store; convert it with `keytool -importkeystore`")
    decoder = jks.decode if data.startswith(jks.MAGIC) else pkcs12.decode
    try:
        key_password = password if key_password is None else key_password
        store = decoder(data, password, key_password if keys else None)
        # Java loads no store with something else for a certificate, and we could not write it again.
        for chain in (store.trusted.values(), *(each.chain[:1] for each in store.credentials.values())):
            for certificate in chain:
                der.start_of_validity(certificate)
    except ValueError:
        raise Damaged(
            "not a complete JKS or PKCS12 store" if data else "an empty file, not a store"
        ) from None
    return store


def _check_lengths(*passwords: str) -> None:
    if max(map(len, passwords)) > MAX_PASSWORD:
        raise KeystoreError(f"its password is longer than {MAX_PASSWORD:,} characters, which is the limit")


def _check(format: str, aliases: Collection[str], *passwords: str) -> None:
    if format not in ("jks", "pkcs12"):
        raise KeystoreError(f"unknown store format {format!r}; choose jks or pkcs12")
    if not all(passwords):
        raise KeystoreError("a store's password cannot be empty")
    _check_lengths(*passwords)
    if format == "pkcs12" and not all(each.isascii() and each.isprintable() for each in passwords):
        raise KeystoreError("Java opens a PKCS12 store only if its password is printable ASCII")
    if max(map(len, aliases), default=0) > MAX_ALIAS:
        raise KeystoreError(f"an alias is longer than {MAX_ALIAS} characters")
    if len(set(map(str.lower, aliases))) < len(aliases):
        raise KeystoreError("two aliases differ only in case, and Java would keep just one of the entries")
