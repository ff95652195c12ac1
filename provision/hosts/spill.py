"""Keeps hosts' large files out of memory: in a nameless temporary file, under keys kept nowhere."""

import os
import tempfile
from functools import cached_property
from typing import IO

from provision.model.errors import HostError

MAX_SPILLED = 2 << 30


class Spill:
    def __init__(self) -> None:
        self._by_digest: dict[str, Spilled] = {}
        self._size = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(buffering=0)

    def get(self, digest: str) -> "Spilled | None":
        return self._by_digest.get(digest)

    def put(self, digest: str, content: bytes) -> "Spilled":
        if self._size + len(content) > MAX_SPILLED:
            raise HostError(
                f"its large files would take this run past the limit of {MAX_SPILLED >> 30} GiB for all "
                "hosts. Move them away, or work on fewer hosts at a time with --limit."
            )
        key = os.urandom(32)
        try:
            is_whole = os.pwrite(self._file.fileno(), _ciphered(key, content), self._size) == len(content)
        except OSError:
            is_whole = False
        if not is_whole:
            raise HostError(
                f"there is no room for its large files in {tempfile.gettempdir()} on this machine. "
                "Free some space, or set TMPDIR."
            )
        self._by_digest[digest] = Spilled(self._file, self._size, len(content), key)
        self._size += len(content)
        return self._by_digest[digest]


class Spilled:
    def __init__(self, file: IO[bytes], start: int, size: int, key: bytes) -> None:
        self._file, self._start, self._size, self._key = file, start, size, key

    @property
    def value(self) -> bytes:
        return _ciphered(self._key, os.pread(self._file.fileno(), self._size, self._start))


def _ciphered(key: bytes, data: bytes) -> bytes:
    """Either way. Each key serves one content, so the counter can start at zero."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update(data)
