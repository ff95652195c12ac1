"""Kerberos' style of ASN.1: a record is a sequence of explicitly numbered fields."""

from collections.abc import Iterable

from keystore import der

_GENERAL_STRING = 0x1B
_TAG_NUMBER = 0x1F
_LONGEST_INTEGER = 5  # Kerberos' have 32 bits, and an unsigned one may need a leading zero.

number = der.integer


def text(value: bytes) -> bytes:
    return der.write(_GENERAL_STRING, value)


def sequence(items: Iterable[bytes]) -> bytes:
    return der.sequence(*items)


def tagged(tag: int, element: bytes) -> bytes:
    return der.write(der.EXPLICIT | tag, element)


def record(values: dict[int, bytes]) -> bytes:
    return sequence(tagged(tag, value) for tag, value in values.items())


def content(element: bytes) -> bytes:
    return der.read(element).body


def integer(element: bytes, *, signed: bool = True) -> int:
    if len(digits := content(element)) > _LONGEST_INTEGER:
        raise ValueError("a number is too large")
    return int.from_bytes(digits, signed=signed)


def members(element: bytes) -> list[bytes]:
    return [member.encoded() for member in der.read(element).items()]


def fields(element: bytes) -> dict[int, bytes]:
    return {member.tag & _TAG_NUMBER: member.body for member in der.read(element).items()}
