"""Java's JKS store format. The same content and passwords always give the same bytes."""

import hashlib
import hmac
import io
import struct
from functools import lru_cache

from keystore import der
from keystore.credential import Credential, Store, check_counts
from keystore.errors import Damaged, WrongPassword

MAGIC = b"\xfe\xed\xfe\xed"

_VERSION = 2
_KEY_ENTRY = 1
_TRUSTED_ENTRY = 2
_DIGEST_SIZE = 20
_KEY_PROTECTOR = der.sequence(der.oid("1.3.6.1.4.1.42.2.17.1.1"), der.NULL)


def encode_keystore(alias: str, credential: Credential, password: str, key_password: str) -> bytes:
    protected = der.sequence(_KEY_PROTECTOR, der.octets(_protect(credential.key, key_password)))
    entry = _entry_header(_KEY_ENTRY, alias, credential.chain[0]) + _blob(protected)
    entry += len(credential.chain).to_bytes(4) + b"".join(map(_certificate, credential.chain))
    return _seal(_header(1) + entry, password)


def encode_truststore(trusted: tuple[tuple[str, bytes], ...], password: str) -> bytes:
    return _seal(_trusted_body(trusted), password)


def decode(data: bytes, password: str | None, key_password: str | None) -> Store:
    reader = _Reader(data)
    protected: dict[str, Credential] = {}
    trusted: dict[str, bytes] = {}
    for _ in range(reader.number(4)):
        tag, alias, _date = reader.number(4), reader.text(), reader.number(8)
        if tag == _KEY_ENTRY:
            key = reader.blob()
            protected[alias] = Credential(key, tuple(reader.certificate() for _ in range(reader.number(4))))
            check_counts(len(protected), 0)
        elif tag == _TRUSTED_ENTRY:
            trusted[alias] = reader.certificate()
        else:
            raise Damaged("the JKS store has an entry of unknown type")
    digest = reader.read()
    if len(digest) != _DIGEST_SIZE:
        raise Damaged("the JKS store is cut short, or has bytes after its end")
    if password is not None and not hmac.compare_digest(digest, _digest(data[:-_DIGEST_SIZE], password)):
        raise WrongPassword("the password does not open the JKS store, or the store was altered")
    credentials = {
        alias: Credential(b"" if key_password is None else _recover(entry.key, key_password), entry.chain)
        for alias, entry in protected.items()
    }
    return Store("jks", credentials, trusted)


class _Reader(io.BytesIO):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.take(len(MAGIC))
        self._certificates = 0
        self._version = self.number(4)
        if self._version not in (1, _VERSION):
            raise Damaged("the JKS store has an unknown version")

    def take(self, size: int) -> bytes:
        taken = self.read(size)
        if len(taken) < size:
            raise Damaged("the JKS store is cut short")
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def blob(self) -> bytes:
        return self.take(self.number(4))

    def text(self) -> str:
        halves = self.take(self.number(2)).replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
        return halves.encode("utf-16-be", "surrogatepass").decode("utf-16-be", "replace")

    def certificate(self) -> bytes:
        self._certificates += 1
        check_counts(0, self._certificates)
        if self._version == _VERSION:
            self.text()
        return self.blob()


@lru_cache(maxsize=4)  # Every host has the same certificates, under its own password.
def _trusted_body(trusted: tuple[tuple[str, bytes], ...]) -> bytes:
    entries = [_entry_header(_TRUSTED_ENTRY, alias, each) + _certificate(each) for alias, each in trusted]
    return _header(len(entries)) + b"".join(entries)


def _header(count: int) -> bytes:
    return MAGIC + struct.pack(">II", _VERSION, count)


def _entry_header(tag: int, alias: str, certificate: bytes) -> bytes:
    """The certificate's start stands in for the entry's date, which keytool shows and nothing uses."""
    return tag.to_bytes(4) + _text(alias) + struct.pack(">q", der.start_of_validity(certificate) * 1000)


def _text(text: str) -> bytes:
    """Java's modified UTF-8: each UTF-16 unit on its own, and no zero byte."""
    units = struct.iter_unpack(">H", text.encode("utf-16-be"))
    encoded = "".join(chr(unit) for (unit,) in units).encode(errors="surrogatepass")
    encoded = encoded.replace(b"\0", b"\xc0\x80")
    return len(encoded).to_bytes(2) + encoded


def _blob(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _certificate(certificate: bytes) -> bytes:
    return b"\x00\x05X.509" + _blob(certificate)


def _seal(body: bytes, password: str) -> bytes:
    return body + _digest(body, password)


def _digest(body: bytes, password: str) -> bytes:
    digest = hashlib.sha1(password.encode("utf-16-be") + b"Mighty Aphrodite")
    digest.update(body)
    return digest.digest()


def _protect(key: bytes, password: str) -> bytes:
    secret = password.encode("utf-16-be")
    salt = hmac.digest(key, b"salt" + secret, "sha1")  # Unique to the key, and tells nothing without it.
    return salt + _mask(key, secret, salt) + hashlib.sha1(secret + key).digest()


def _recover(protected: bytes, password: str) -> bytes:
    secret = password.encode("utf-16-be")
    _algorithm, (_, body) = der.read(protected).items()
    key = _mask(body[_DIGEST_SIZE:-_DIGEST_SIZE], secret, body[:_DIGEST_SIZE])
    if not hmac.compare_digest(hashlib.sha1(secret + key).digest(), body[-_DIGEST_SIZE:]):
        raise WrongPassword("the key password does not open the key in the JKS store")
    return key


def _mask(data: bytes, secret: bytes, salt: bytes) -> bytes:
    stream = bytearray()
    block = salt
    while len(stream) < len(data):
        block = hashlib.sha1(secret + block).digest()
        stream += block
    return (int.from_bytes(data) ^ int.from_bytes(stream[: len(data)])).to_bytes(len(data))
