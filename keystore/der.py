"""The little DER that JKS and PKCS12 need. Whatever is malformed raises ValueError."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

INTEGER = 0x02
OCTETS = 0x04
OID = 0x06
BMP_STRING = 0x1E
SEQUENCE = 0x30
SET = 0x31
EXPLICIT = 0xA0
NULL = b"\x05\x00"

MAX_ITEMS = 500_000  # In one sequence. Each takes two bytes in a file, and fifty times that in memory.


class Node(NamedTuple):
    tag: int
    body: bytes

    def items(self) -> list["Node"]:
        return _read_all(self.body)

    def number(self) -> int:
        return int.from_bytes(self.body)

    def encoded(self) -> bytes:
        return write(self.tag, self.body)


def read(data: bytes) -> Node:
    (node,) = _read_all(data)
    return node


def write(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    if len(body) < 0x80:
        return bytes((tag, len(body))) + body
    size = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes((tag, 0x80 | len(size))) + size + body


def sequence(*parts: bytes) -> bytes:
    return write(SEQUENCE, *parts)


def octets(value: bytes) -> bytes:
    return write(OCTETS, value)


def integer(value: int) -> bytes:
    return write(INTEGER, value.to_bytes(value.bit_length() // 8 + 1))


def oid(dotted: str) -> bytes:
    first, second, *rest = map(int, dotted.split("."))
    body = bytearray()
    for arc in (40 * first + second, *rest):
        shifts = range((arc.bit_length() - 1) // 7 * 7, 0, -7)
        body += bytes(0x80 | arc >> shift & 0x7F for shift in shifts) + bytes((arc & 0x7F,))
    return write(OID, bytes(body))


def certificate_fields(certificate: bytes) -> list[Node]:
    """Serial, signature algorithm, issuer, validity, subject and the rest, left unparsed."""
    signed, _algorithm, _signature = read(certificate).items()
    fields = signed.items()
    return fields[1:] if fields and fields[0].tag == EXPLICIT else fields


@lru_cache(maxsize=20_000)  # Every host's truststore has the same certificates.
def start_of_validity(certificate: bytes) -> int:
    _serial, _algorithm, _issuer, validity, *_ = certificate_fields(certificate)
    start, _end = validity.items()
    text = start.body.decode()
    if len(text) <= len("YYMMDDhhmmssZ"):
        text = ("19" if text >= "50" else "20") + text
    return int(datetime.fromisoformat(f"{text[:8]}T{text[8:12]}").replace(tzinfo=UTC).timestamp())


def _read_all(data: bytes) -> list[Node]:
    nodes: list[Node] = []
    position = 0
    while position < len(data):
        tag, size = data[position : position + 2]
        position += 2
        if size & 0x80:
            width = size & 0x7F
            if not 1 <= width <= 4:
                raise ValueError("not a DER length")
            size = int.from_bytes(data[position : position + width])
            position += width
        if position + size > len(data) or tag == 0:
            raise ValueError("cut short")
        if len(nodes) == MAX_ITEMS:
            raise ValueError("too many items")
        nodes.append(Node(tag, data[position : position + size]))
        position += size
    return nodes
