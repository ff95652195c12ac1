"""The file in which Knox keeps its master secret, as a settings file with the one key `master`.

A line of comment is followed by a salt, an IV and the secret under AES. The passphrase is a constant of
Knox's, so only the file's mode protects it.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256
from typing import TYPE_CHECKING

from provision.formats.errors import FormatError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

KEY = "master"
_BLOCK = 16


def read(text: str) -> dict[str, str]:
    if not text.strip():
        return {}
    try:
        salt, iv, sealed = map(b64decode, b64decode(text.splitlines()[1]).split(b"::"))
        decryptor = _cipher(salt, iv).decryptor()
        padded = decryptor.update(sealed) + decryptor.finalize()
        if _padded(secret := padded[: -padded[-1]]) == padded:
            return {KEY: secret.decode()}
    except (IndexError, ValueError):
        pass
    raise FormatError("it is not a master secret that Knox stored with its default `gateway.crypto` settings")


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    if unknown := changes.keys() - {KEY}:
        raise FormatError(f"its only key is `{KEY}`, so it cannot hold {min(unknown)!r}")
    if KEY not in changes or read(text).get(KEY) == changes[KEY]:
        return text
    if not (secret := changes[KEY]):
        return ""
    seed = sha256(secret.encode()).digest()  # A preview and its run must write the same bytes.
    salt, iv = seed[:8], seed[-_BLOCK:]
    encryptor = _cipher(salt, iv).encryptor()
    sealed = encryptor.update(_padded(secret.encode())) + encryptor.finalize()
    return f"#1.0#\n{b64encode(b'::'.join(map(b64encode, (salt, iv, sealed)))).decode()}\n"


def _padded(secret: bytes) -> bytes:
    missing = _BLOCK - len(secret) % _BLOCK
    return secret + bytes([missing]) * missing


@lru_cache(maxsize=8)
def _cipher(salt: bytes, iv: bytes) -> "Cipher[modes.CBC]":
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher(
        algorithms.AES(pbkdf2_hmac("sha1", b"masterpassphrase", salt, 65536, _BLOCK)), modes.CBC(iv)
    )
