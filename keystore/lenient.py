"""Certificates that bend DER's rules. Java and OpenSSL read them, and `cryptography` only once tidied."""

import re

from keystore import der

_UTF8, _PRINTABLE, _TELETEX = 0x0C, 0x13, 0x14
_CONSTRUCTED = 0x20
_DEEPEST = 12
_FALSE, _NULL = der.Node(0x01, b"\0"), der.read(der.NULL)
_ECDSA_SIGNATURES = der.read(der.oid("1.2.840.10045.4")).body
_UNPRINTABLE = re.compile(rb"[^A-Za-z0-9 '()+,./:=?-]")


def tidied(certificate: bytes) -> bytes:
    """A copy that says the same in strict DER. It is only for reading, as its signature no longer fits."""
    return _tidied(der.read(certificate), _DEEPEST)


def _tidied(node: der.Node, depth: int) -> bytes:
    if node.tag in (_PRINTABLE, _TELETEX) and _UNPRINTABLE.search(node.body):
        return der.write(_UTF8, node.body.decode("latin-1").encode())
    is_extension = node.tag == der.OCTETS and node.body[:1] == bytes([der.SEQUENCE])
    if not depth or not (node.tag & _CONSTRUCTED or is_extension):
        return node.encoded()
    try:
        items = [item for item in node.items() if item != _FALSE]  # A default, which DER leaves out.
    except ValueError:
        return node.encoded()
    if items[1:] == [_NULL] and items[0].tag == der.OID and items[0].body.startswith(_ECDSA_SIGNATURES):
        del items[1]
    return der.write(node.tag, *(_tidied(item, depth - 1) for item in items))
