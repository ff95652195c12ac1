"""Read the values that a product would use from its settings file, and change some of them in place."""

from collections.abc import Collection, Mapping
from typing import Protocol

from provision.formats import (
    allocations,
    cfg,
    hadoop_xml,
    ini,
    jaas,
    json_object,
    knox_master,
    krb5,
    properties,
    shell,
)
from provision.formats.errors import FormatError

__all__ = ["SYNTAXES", "FormatError", "edit", "read"]

MAX_BYTES = 4 << 20
MAX_LINES = 100_000

# A byte that is not UTF-8 is read as a lone surrogate, which the state and JSON cannot hold. In a value it
# becomes a private-use character, so that putting the value back restores the byte.
_STORABLE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_ORIGINAL = {private: surrogate for surrogate, private in _STORABLE.items()}


class _TextSyntax(Protocol):
    def read(self, text: str) -> dict[str, str]: ...

    def edit(self, text: str, changes: Mapping[str, str | None]) -> str: ...


_TEXT_SYNTAXES: dict[str, _TextSyntax] = {
    "properties": properties,
    "cfg": cfg,
    "krb5": krb5,
    "jaas": jaas,
    "json": json_object,
    "shell": shell,
    "ini": ini,
    "knox-master": knox_master,
}
SYNTAXES = ("xml", "allocations", *_TEXT_SYNTAXES)


def read(syntax: str, content: bytes) -> dict[str, str]:
    _check(syntax, content)
    if syntax == "xml":
        return hadoop_xml.read(content)
    if syntax == "allocations":
        return allocations.read(content)
    values = _TEXT_SYNTAXES[syntax].read(content.decode(_encoding(syntax), "surrogateescape"))
    return {key: value if value.isascii() else value.translate(_STORABLE) for key, value in values.items()}


def edit(
    syntax: str, content: bytes | None, changes: Mapping[str, str | None], final: Collection[str] = ()
) -> bytes:
    """None removes a key. Bytes that need no change are kept, so an equal result means nothing to do."""
    content = content or b""
    _check(syntax, content)
    if syntax == "xml":
        edited = hadoop_xml.edit(content, changes, final)
    elif syntax == "allocations":
        edited = allocations.edit(content, changes)
    else:
        edited = _edit_text(syntax, content, changes)
    _check(syntax, edited)
    return edited


def _edit_text(syntax: str, content: bytes, changes: Mapping[str, str | None]) -> bytes:
    encoding = _encoding(syntax)
    if encoding == "utf-8":
        changes = {key: value and value.translate(_ORIGINAL) for key, value in changes.items()}
    text = _TEXT_SYNTAXES[syntax].edit(content.decode(encoding, "surrogateescape"), changes)
    return text.encode(encoding, "surrogateescape")


def _encoding(syntax: str) -> str:
    return "latin-1" if syntax == "properties" else "utf-8"


def _check(syntax: str, content: bytes) -> None:
    if syntax not in SYNTAXES:
        raise FormatError(f"unknown syntax {syntax!r}; choose from {', '.join(SYNTAXES)}")
    if len(content) > MAX_BYTES:
        raise FormatError(f"larger than {MAX_BYTES >> 20} MB, the limit for a settings file")
    if max(content.count(b"\n"), content.count(b"\r")) > MAX_LINES:
        raise FormatError(f"more than {MAX_LINES:,} lines, the limit for a settings file")
    if b"\0" in content:
        raise FormatError("it holds zero bytes; if it is UTF-16 text, save it as UTF-8")
