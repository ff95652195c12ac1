"""Fills a struct from a YAML file. Unlike `msgspec.convert` it knows lines, and reports every fault."""

import math
import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from msgspec import inspect as types

from provision.inventory.nodes import Node, space_hint
from provision.inventory.source import Place, Source, suggest

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MAPPINGS = (types.StructType, types.DictType)


def read(source: Source, struct: type[T]) -> T:
    result: T = _Reader(source).value(source.root, _shape_of(struct), ())
    source.check()
    return result


class _Shape:
    """What a type makes of text, of a list and of a mapping. Worked out once, as every host repeats it."""

    def __init__(self, kind: types.Type) -> None:
        members = kind.types if isinstance(kind, types.UnionType) else (kind,)
        bare = list(map(_bare, members))
        self.first = members[0]  # Nothing at all is read as this one, and a mismatch names it.
        self.scalars = list(filter(None, map(_scalar_reader, bare)))
        self.takes_null = any(isinstance(each, types.NoneType) for each in bare)
        self.mapping = next((each for each in bare if isinstance(each, _MAPPINGS)), None)
        self.item = next((_Shape(e.item_type) for e in bare if isinstance(e, types.VarTupleType)), None)
        self.fields = {field.encode_name: field for field in getattr(self.mapping, "fields", ())}
        self.required = [key for key, field in self.fields.items() if field.required]
        self.of_field = cache(lambda key: _Shape(self.fields[key].type))

    @cached_property
    def pair(self) -> "tuple[_Shape, _Shape]":
        assert isinstance(self.mapping, types.DictType)
        return _Shape(self.mapping.key_type), _Shape(self.mapping.value_type)


_shape_of: Callable[[type], _Shape] = cache(lambda struct: _Shape(types.type_info(struct)))


class _Reader:
    """After a fault it carries on, to find the next. What it returns is then of no use."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._faults = 0

    def value(self, node: Node, shape: _Shape, place: Place) -> Any:
        content = node.value
        if content is None or content == "":
            return None if content is None and shape.takes_null else self._nothing(node, shape, place)
        if isinstance(content, str):
            for scalar in shape.scalars:
                if (found := scalar(content)) is not None:
                    return found
        elif isinstance(content, list):
            if item := shape.item:
                return tuple([self.value(each, item, (*place, at)) for at, each in enumerate(content)])
        elif isinstance(shape.mapping, types.StructType):
            return self._struct(content, shape, shape.mapping.cls, place)
        elif shape.mapping:
            return self._dict(content, *shape.pair, place)
        return self._reject(place, _mismatch(node, shape.first))

    def _nothing(self, node: Node, shape: _Shape, place: Place) -> Any:
        first = _bare(shape.first)
        if isinstance(first, _MAPPINGS):
            return self.value(Node({}, node.line), shape, place)
        if isinstance(first, types.VarTupleType):
            return ()
        if node.value == "" and isinstance(first, types.StrType) and shape.scalars[0]("") is not None:
            return ""
        return self._reject(place, _mismatch(node, shape.first))

    def _dict(self, entries: dict[str, Node], keys: _Shape, values: _Shape, place: Place) -> dict[str, Any]:
        for key, node in entries.items():
            self.value(Node(key, node.line), keys, (*place, key))
        return {key: self.value(node, values, (*place, key)) for key, node in entries.items()}

    def _struct(self, entries: dict[str, Node], shape: _Shape, struct: type, place: Place) -> Any:
        faults, fields, values = self._faults, shape.fields, {}
        for key, node in entries.items():
            if key in fields:
                values[fields[key].name] = self.value(node, shape.of_field(key), (*place, key))
            else:
                self._reject((*place, key), f"unknown key{suggest(key, fields)}")
        for key in shape.required:
            if key not in entries and len(values) == len(entries):  # Else it may only be misspelt.
                return self._reject(place, f"`{key}:` is missing")
        try:
            return struct(**values) if self._faults == faults else None
        except ValueError as error:
            return self._reject(place, str(error))

    def _reject(self, place: Place, cause: str) -> Any:
        self._faults += 1
        self._source.complain(place, cause)


def _bare(kind: types.Type) -> types.Type:
    return kind.type if isinstance(kind, types.Metadata) else kind


def _scalar_reader(kind: types.Type) -> Callable[[str], object] | None:
    """The reader gives None for text that does not fit."""
    if isinstance(kind, types.StrType):
        return partial(_text, re.compile(kind.pattern or "(?s).*"))
    if isinstance(kind, types.BoolType):
        return lambda text: _BOOLEANS.get(text.lower())
    if isinstance(kind, types.LiteralType):
        choices = {str(choice).lower(): choice for choice in kind.values}
        return lambda text: choices.get(text.lower())
    if isinstance(kind, types.IntType | types.FloatType):
        return partial(_number, kind=kind)
    return None


def _text(pattern: re.Pattern[str], text: str) -> str | None:
    return text if pattern.fullmatch(text) and (text.isprintable() or not _UNPRINTABLE.search(text)) else None


def _number(text: str, kind: types.IntType | types.FloatType) -> float | None:
    try:
        number = int(text) if isinstance(kind, types.IntType) else float(text)
    except ValueError:
        return None
    lowest, highest = (0 if kind.ge is None else kind.ge), (math.inf if kind.le is None else kind.le)
    return number if lowest <= number <= highest and number != math.inf else None


def _mismatch(node: Node, kind: types.Type) -> str:
    bare = _bare(kind)
    if isinstance(node.value, str) and isinstance(bare, types.LiteralType):
        return f"{node.value[:80]!r} is not known{suggest(node.value, map(str, bare.values))}"
    if isinstance(node.value, list | dict):
        found = "a list" if isinstance(node.value, list) else "`key: value` pairs"
    else:
        found = repr(node.value[:80]) if node.value else "nothing"
    return f"expected {_expectation(kind)}, but found {found}{space_hint(node)}"


def _expectation(kind: types.Type) -> str:
    if isinstance(kind, types.Metadata) and "description" in (kind.extra_json_schema or {}):
        return str((kind.extra_json_schema or {})["description"])
    bare = _bare(kind)
    if isinstance(bare, types.IntType | types.FloatType):
        noun = "a whole number" if isinstance(bare, types.IntType) else "a number"
        return f"{noun} from {bare.ge or 0}" + (" up" if bare.le is None else f" to {bare.le}")
    if isinstance(bare, types.VarTupleType):
        return "a list, such as [a, b]"
    if isinstance(bare, types.BoolType):
        return "true or false"
    return "`key: value` pairs" if isinstance(bare, _MAPPINGS) else "plain text"
