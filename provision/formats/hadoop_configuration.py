"""The settings in effect, as Hadoop's `Configuration` works them out from several files."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import lru_cache
from posixpath import dirname, join, normpath
from typing import NamedTuple
from urllib.parse import unquote
from xml.parsers import expat

from provision.formats.errors import FormatError
from provision.formats.text import MAX_DEPTH
from provision.formats.xml_scan import MAX_ELEMENTS, parse_xml

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_ENVIRONMENT = re.compile(r"env\.(.+?)(?:(:?-)(.*))?", re.DOTALL)
_MOST_SUBSTITUTIONS = 20
_MOST_INCLUDES = 64
_LONGEST_VALUE = 1 << 20
_FIELDS = ("name", "value", "final")


class _Property(NamedTuple):
    name: str
    value: str | None
    final: bool


class _Include(NamedTuple):
    href: str
    fallback: "list[_Property | _Include] | None" = None
    is_entity: bool = False


class Configuration(Mapping[str, str]):
    """Values have their `${variables}` filled in, and a deprecated name gives its successor's value."""

    def __init__(
        self,
        deprecated: Mapping[str, tuple[str, ...]] | None = None,
        properties: Mapping[str, str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.sources: dict[str, str] = {}  # The file that gave each key its value.
        self.final: set[str] = set()
        self._raw: dict[str, str] = {}
        self._successors = {old: new for new, olds in (deprecated or {}).items() for old in olds}
        self._properties, self._environment = properties or {}, environment or {}
        self._includes = 0

    def copy(self) -> "Configuration":
        twin = copy(self)
        twin.sources, twin.final, twin._raw = dict(self.sources), set(self.final), dict(self._raw)
        return twin

    def put(self, key: str, value: str | None, source: str, *, final: bool = False) -> None:
        key = self._successors.get(key, key)
        if value is not None and key not in self.final:
            self._raw[key], self.sources[key] = value, source
        if final:
            self.final.add(key)

    def load(self, path: str, read: Callable[[str], bytes | None], classpath: str) -> None:
        """`read` gives None for an absent file. Includes are local files: nothing is fetched."""

        def take(items: list[_Property | _Include], source: str) -> None:
            for item in items:
                if isinstance(item, _Property):
                    self.put(item.name, item.value, source, final=item.final)
                    continue
                self._includes += 1
                if self._includes > _MOST_INCLUDES:
                    raise FormatError(f"more than {_MOST_INCLUDES} includes, or a loop of them")
                places = _places(
                    item.href, [dirname(source)] if item.is_entity else [classpath, dirname(path)]
                )
                found = next(((each, text) for each in places if (text := read(each)) is not None), None)
                if found:
                    take(_items(_wrapped(found[1]) if item.is_entity else found[1]), found[0])
                elif item.fallback is not None:
                    take(item.fallback, source)
                else:
                    raise FormatError(f"it includes {item.href}, which is not a file on this host")

        take(_items(read(path) or b"<configuration/>"), path)

    def __getitem__(self, key: str) -> str:
        value = self._raw[self._successors.get(key, key)]
        for _ in range(_MOST_SUBSTITUTIONS):
            found = _VARIABLE.search(value)
            filling = self._variable(found[1]) if found else None
            if not found or filling is None or found[0] in filling or len(value) > _LONGEST_VALUE:
                break
            value = value[: found.start()] + filling + value[found.end() :]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def _variable(self, name: str) -> str | None:
        if found := _ENVIRONMENT.fullmatch(name):
            variable, operator, default = found.groups()
            value = self._environment.get(variable)
            if operator and (value is None or (operator == ":-" and not value)):
                value = default
        else:
            value = self._properties.get(name)
        return self._raw.get(self._successors.get(name, name)) if value is None else value


def _places(href: str, folders: list[str]) -> list[str]:
    if href.startswith("file:"):
        href = unquote(re.sub(r"^file:(//[^/]*)?", "", href))
    elif "://" in href:
        raise FormatError(f"it includes {href}, and only local files are read")
    return [normpath(join(folder, href)) for folder in folders]


def _wrapped(fragment: bytes) -> bytes:
    return b"<configuration>" + re.sub(rb"^<\?xml[^>]*>", b"", fragment) + b"</configuration>"


@lru_cache(maxsize=64)  # Like hosts have the same files.
def _items(content: bytes) -> list[_Property | _Include]:
    return _Parser(content).lists[0]


class _Parser:
    def __init__(self, content: bytes) -> None:
        self.lists: list[list[_Property | _Include]] = [[]]  # The file's, then each open fallback's.
        self._fields: dict[str, str] = {}
        self._characters: list[str] = []
        self._elements = 0
        self._references = content.count(b"&")
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._characters.append
        parser.EntityDeclHandler = self._declared
        parser.ExternalEntityRefHandler = self._external
        parse_xml(parser, content)

    def _declared(self, _name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        if value and ("&" in value or len(value) * self._references > _LONGEST_VALUE):
            raise FormatError("its entities are nested, or too long to expand")

    def _external(self, _context: str | None, _base: str | None, system: str | None, *_: object) -> int:
        self.lists[-1].append(_Include(system or "", is_entity=True))
        return 1

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        if self._elements > MAX_ELEMENTS or len(self.lists) > MAX_DEPTH:
            raise FormatError("it is too large, or too deeply nested, for a settings file")
        self._characters.clear()
        name, items = tag.rpartition(":")[2], self.lists[-1]
        if name == "property":
            self._fields = {field: attributes[field] for field in _FIELDS if field in attributes}
        elif name == "include" and "href" in attributes:
            items.append(_Include(attributes["href"]))
        elif name == "fallback":
            self.lists.append([])
            if items and isinstance(items[-1], _Include):
                items[-1] = items[-1]._replace(fallback=self.lists[-1])

    def _end(self, tag: str) -> None:
        name, fields = tag.rpartition(":")[2], self._fields
        if name in _FIELDS and (self._characters or name == "final"):
            fields[name] = "".join(self._characters)
        elif name == "property" and "name" in fields:
            is_final = fields.get("final") == "true"
            self.lists[-1].append(_Property(fields["name"].strip(), fields.get("value"), is_final))
        elif name == "fallback":
            self.lists.pop()
