"""One passphrase-encrypted file that is enough to carry on from another machine."""

import os
from hashlib import sha256

import msgspec

from provision.model.errors import ProvisionError, UsageError
from provision.model.value import Value
from provision.state.database import FORMAT_VERSION, Row, check_version
from provision.state.sealing import Seal, SealError

MAGIC = b"provision backup\n"
SALT_BYTES = 16


class _Versioned(Value, frozen=True):
    """All that a later format is sure to share with this one."""

    version: int


class Backup(_Versioned, frozen=True):
    made_at: float
    identity: str
    rows: list[Row]
    files: dict[str, bytes]  # The inventory first, then what it refers to, by relative path.

    def __repr__(self) -> str:
        return "<backup>"


def seal_backup(
    made_at: float, identity: str, rows: list[Row], files: dict[str, bytes], passphrase: str
) -> bytes:
    salt = _salt(identity, os.urandom(SALT_BYTES // 2))
    plain = msgspec.msgpack.encode(Backup(FORMAT_VERSION, made_at, identity, rows, files))
    return MAGIC + salt + Seal.from_passphrase(passphrase, salt).encrypt(plain, "backup")


def _salt(identity: str, random: bytes) -> bytes:
    """Its second half shows whose backup this is, to someone who has the state but not the passphrase."""
    return (random + sha256(random + identity.encode()).digest())[:SALT_BYTES]


def is_marked_as(content: bytes, identity: str) -> bool:
    """False for every backup of format 1, whose salt is all random."""
    return content.startswith(MAGIC + _salt(identity, content[len(MAGIC) :][: SALT_BYTES // 2]))


def check_is_backup(content: bytes, name: str) -> None:
    if not content.startswith(MAGIC):
        raise UsageError(f"{name} is not a file from `provision backup`.")


def open_backup(content: bytes, passphrase: str, name: str) -> Backup:
    salt, sealed = content[len(MAGIC) :][:SALT_BYTES], content[len(MAGIC) + SALT_BYTES :]
    try:
        plain = Seal.from_passphrase(passphrase, salt).decrypt(sealed, "backup")
    except SealError:
        raise ProvisionError(
            f"The passphrase does not open {name}, or the file is damaged. Nothing was changed."
        ) from None
    return decode_backup(plain, name)


def decode_backup(plain: bytes, name: str) -> Backup:
    try:
        check_version(msgspec.msgpack.decode(plain, type=_Versioned).version, name)
        return msgspec.msgpack.decode(plain, type=Backup)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ProvisionError(f"{name} opens, but holds no backup. Nothing was changed.") from None
