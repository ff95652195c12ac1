"""The stored schema as text, a line for each key. `python -m tests.state.stored_schema` pins today's."""

import ast
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import inspect

import provision
from provision.state.database import FORMAT_VERSION, empty_state
from provision.state.records import Records

PIN = Path(__file__).with_name(f"format-{FORMAT_VERSION}") / "schema.txt"


class Field(NamedTuple):
    path: str  # The table, and the stored keys that lead here.
    attribute: str  # `Struct.name` in the source; `-` for a table.
    type: str
    default: str  # What a record that lacks the key means.


def tables():
    """The record type of each table: those of `Records`, and those that any other module opens."""
    state = empty_state()
    Records(state)
    found = {kind: table._decoder.type for kind, table in state._tables.items()}
    root = Path(provision.__file__).parent
    for file in sorted(set(root.rglob("*.py")) - {root / "state/records.py"}):
        if ".table(" in (text := file.read_text()):
            module = import_module(".".join(file.relative_to(root.parent).with_suffix("").parts))
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "table":
                    kind, record_type = (eval(ast.unparse(each), vars(module)) for each in node.args[:2])
                    found[kind] = record_type
    return found


def fields():
    return [
        field
        for kind, record_type in sorted(tables().items())
        for field in _fields(kind, "-", inspect.type_info(record_type), "required")
    ]


def _fields(path, attribute, node, default):
    yield Field(path, attribute, _describe(node), default)
    for struct in _structs(node):
        for each in struct.fields:
            value = each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory()
            default = "required" if each.required else msgspec.json.encode(value).decode()
            name = f"{struct.cls.__name__}.{each.name}"
            yield from _fields(f"{path}.{each.encode_name}", name, each.type, default)


def _parts(node):
    single = [getattr(node, name) for name in ("key_type", "value_type", "item_type") if hasattr(node, name)]
    return [*single, *getattr(node, "item_types", ()), *getattr(node, "types", ())]


def _structs(node):
    if isinstance(node, inspect.StructType):
        return [] if node.array_like else [node]
    return [struct for part in _parts(node) for struct in _structs(part)]


def _describe(node):
    if isinstance(node, inspect.LiteralType):
        return "|".join(map(repr, node.values))
    if isinstance(node, inspect.StructType) and node.array_like:
        return f"[{','.join(_describe(each.type) for each in node.fields)}]"
    parts = ",".join(map(_describe, _parts(node)))
    return type(node).__name__.removesuffix("Type").lower() + (f"({parts})" if parts else "")


def as_text(listed):
    return "".join(f"{'  '.join(field)}\n" for field in listed)


def from_text(text):
    return [Field(*line.split("  ", 3)) for line in text.splitlines()]


def paths_in(path, value, schema):
    """The stored keys that a decoded record uses. `schema` has a Field for each path."""
    yield path
    if isinstance(value, dict) and "dict(" in schema[path].type:
        value = [each for item in value.values() for each in (item if isinstance(item, list) else [item])]
    for record in value if isinstance(value, list) else [value]:
        for key, inner in record.items() if isinstance(record, dict) else ():
            yield from paths_in(f"{path}.{key}", inner, schema)


def used_by(rows, schema):
    """The tables and `Struct.name`s for which these rows hold a value."""
    paths = {path for kind, _, body in rows for path in paths_in(kind, msgspec.msgpack.decode(body), schema)}
    return {name_of(schema[path]) for path in paths}


def name_of(field):
    return field.path if field.attribute == "-" else field.attribute


if __name__ == "__main__":
    PIN.parent.mkdir(exist_ok=True)
    PIN.write_text(as_text(fields()))
