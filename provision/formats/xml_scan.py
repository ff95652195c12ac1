"""Finds the properties in a Hadoop configuration, and the bytes that each part of them occupies."""

import re
from xml.parsers import expat

import msgspec

from provision.formats.errors import FormatError
from provision.formats.text import MAX_DEPTH

MAX_ELEMENTS = 200_000

_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*+"|'[^']*+')*+>""")
_FIELDS = ("name", "value", "final")


class Element(msgspec.Struct):
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0

    @property
    def is_self_closed(self) -> bool:
        return self.inner_start == self.end


class Property(msgspec.Struct):
    element: Element
    texts: dict[str, str]  # Of name, value and final, whether given as attributes or as elements.
    fields: dict[str, Element]
    is_plain: bool  # Each field is given once, as an element.

    @property
    def name(self) -> str:
        return self.texts.get("name", "").strip(" \t\r\n")

    @property
    def value(self) -> str:
        return self.texts.get("value", "")

    @property
    def is_final(self) -> bool:
        return self.texts.get("final") == "true"


class Scan:
    """Nothing is ever fetched: an include is only noted."""

    root: Element

    def __init__(self, content: bytes) -> None:
        self.properties: list[Property] = []
        self.includes: list[Element] = []  # For each include, the child of the root that holds it.
        self._content = content
        self._open: list[Element] = []
        self._elements = 0
        self._property: Property | None = None
        self._characters: list[str] = []
        parser = self._parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters.append
        try:
            parse_xml(parser, content)
        finally:
            del self._parser  # Its handlers refer to us, and the cycle would keep 15 KB for each file.

    def _doctype(self, _name: str, system: str | None, _public: str | None, has_declarations: bool) -> None:
        if system is not None or has_declarations:
            raise self._error(
                "a DOCTYPE can declare entities, which provision never expands; use xi:include instead"
            )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        start = self._parser.CurrentByteIndex
        element = Element(start, self._end_of_tag(start))
        name = tag.rpartition(":")[2]
        if not self._open:
            if name != "configuration":
                raise self._error("not a Hadoop configuration: the outer element is not <configuration>")
            self.root = element
        self._open.append(element)
        if len(self._open) > MAX_DEPTH:
            raise self._error(f"elements are nested more than {MAX_DEPTH} deep")
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise self._error(f"more than {MAX_ELEMENTS:,} elements, the limit for a settings file")
        if name == "property":
            if self._property:
                raise self._error("a <property> inside another")
            texts = {field: attributes[field] for field in _FIELDS if field in attributes}
            self._property = Property(element, texts, {}, is_plain=not texts)
        elif name == "include":
            self.includes.append(self._open[1])
        elif name in _FIELDS:
            self._characters.clear()

    def _end(self, tag: str) -> None:
        element = self._open.pop()
        if self._content.endswith(b"/>", 0, element.inner_start):
            element.inner_end = element.end = element.inner_start
        else:
            element.inner_end = self._parser.CurrentByteIndex
            element.end = self._end_of_tag(element.inner_end)
        name = tag.rpartition(":")[2]
        if not self._property:
            return
        if name == "property":
            self.properties.append(self._property)
            self._property = None
        elif name in _FIELDS:
            if name in self._property.fields or self._open[-1] is not self._property.element:
                self._property.is_plain = False
            self._property.fields[name] = element
            if self._characters or name == "final":
                self._property.texts[name] = "".join(self._characters)

    def _end_of_tag(self, start: int) -> int:
        found = _TAG.match(self._content, start)
        if not found:
            raise self._error("a tag cannot be read; save the file as UTF-8")
        return found.end()

    def _error(self, cause: str) -> FormatError:
        return FormatError(cause, self._parser.CurrentLineNumber)


def parse_xml(parser: expat.XMLParserType, content: bytes) -> None:
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise FormatError(f"not valid XML: {expat.ErrorString(error.code)}", error.lineno) from None
    except (LookupError, ValueError):
        raise FormatError("the declared encoding cannot be read; use UTF-8", 1) from None
