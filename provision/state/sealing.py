"""Authenticated encryption of records, and where its key comes from."""

import hashlib
import os
import zlib
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from provision.model.errors import ProvisionError

PASSPHRASE_VARIABLE = "PROVISION_PASSPHRASE"
KEY_BYTES = 32
NONCE_BYTES = 12
PLAIN, DEFLATED = b"p", b"d"
WORTH_DEFLATING = 4096  # A host's list of settings is long, and mostly repetition.


class SealError(ProvisionError):
    pass


class Seal:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    @classmethod
    def from_passphrase(cls, passphrase: str, salt: bytes) -> "Seal":
        return cls(
            hashlib.scrypt(os.fsencode(passphrase), salt=salt, n=2**16, r=8, p=1, maxmem=2**27, dklen=32)
        )

    def encrypt(self, plain: bytes, label: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        packed = DEFLATED + zlib.compress(plain, 1) if len(plain) > WORTH_DEFLATING else PLAIN + plain
        return nonce + self._cipher.encrypt(nonce, packed, label.encode())

    def decrypt(self, sealed: bytes, label: str) -> bytes:
        try:
            packed = self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], label.encode())
        except (InvalidTag, ValueError):
            raise SealError(f"The state's record {label} is damaged. Run `provision restore FILE`.") from None
        return zlib.decompress(packed[1:]) if packed.startswith(DEFLATED) else packed[1:]


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "provision"


def key_file(key_id: str) -> Path:
    return config_folder() / f"{key_id}.key"
