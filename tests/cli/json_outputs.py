"""Holding `--json` outputs against their schemas."""

import json

import jsonschema


def check(printed, schema):
    """Strictly: a key that the schema lacks is a fault too."""
    schema = json.loads(schema)
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False
    jsonschema.validate(value := json.loads(printed), schema)
    return value


def promises(name, schema):
    """What a program may rely on: a line for each key, with its types, and whether it can be left out."""
    schema = json.loads(schema)

    def walk(path, node, note=""):
        nodes = node.get("anyOf", [node])
        nodes = [
            schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each for each in nodes
        ]
        yield f"{path} {'|'.join(sorted({each.get('type', 'string') for each in nodes}))}{note}"
        for each in nodes:
            for key, inner in each.get("properties", {}).items():
                yield from walk(f"{path}.{key}", inner, "" if key in each["required"] else " optional")
            for inner in each.get("items"), each.get("additionalProperties"):
                if inner:
                    yield from walk(f"{path}[]", inner)

    return list(walk(name, schema))
