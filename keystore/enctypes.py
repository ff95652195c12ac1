"""Kerberos encryption types, by number and by MIT's names."""

import os

from keystore.errors import KeystoreError

AES128_SHA1 = 17
AES256_SHA1 = 18
AES128_SHA2 = 19
AES256_SHA2 = 20

_KEY_SIZES = {AES128_SHA1: 16, AES256_SHA1: 32, AES128_SHA2: 16, AES256_SHA2: 32}
AES = frozenset(_KEY_SIZES)

# The first name is the one that `klist -e` prints.
_NAMES = {
    1: ("des-cbc-crc",),
    2: ("des-cbc-md4",),
    3: ("des-cbc-md5",),
    4: ("des-cbc-raw",),
    6: ("des3-cbc-raw",),
    8: ("des-hmac-sha1",),
    16: ("des3-cbc-sha1", "des3-hmac-sha1", "des3-cbc-sha1-kd"),
    AES128_SHA1: ("aes128-cts-hmac-sha1-96", "aes128-cts", "aes128-sha1"),
    AES256_SHA1: ("aes256-cts-hmac-sha1-96", "aes256-cts", "aes256-sha1"),
    AES128_SHA2: ("aes128-cts-hmac-sha256-128", "aes128-sha2"),
    AES256_SHA2: ("aes256-cts-hmac-sha384-192", "aes256-sha2"),
    23: ("arcfour-hmac", "rc4-hmac", "arcfour-hmac-md5"),
    24: ("arcfour-hmac-exp", "rc4-hmac-exp", "arcfour-hmac-md5-exp"),
    25: ("camellia128-cts-cmac", "camellia128-cts"),
    26: ("camellia256-cts-cmac", "camellia256-cts"),
}
NUMBERS = {name: number for number, names in _NAMES.items() for name in names}


def name_of(enctype: int) -> str:
    return _NAMES[enctype][0] if enctype in _NAMES else f"etype {enctype}"


def number_of(name: str) -> int:
    """Also takes a name as MIT's tools print it, such as `DEPRECATED:arcfour-hmac`."""
    try:
        return NUMBERS[name.lower().removeprefix("deprecated:").removeprefix("unsupported:")]
    except KeyError:
        usual = ", ".join(name_of(enctype) for enctype in sorted(AES))
        raise KeystoreError(f"unknown encryption type {name!r}; the usual ones are {usual}") from None


def key_size(enctype: int) -> int:
    if enctype not in AES:
        raise KeystoreError(f"cannot make {name_of(enctype)} keys, only AES ones")
    return _KEY_SIZES[enctype]


def random_key(enctype: int) -> bytes:
    return os.urandom(key_size(enctype))
