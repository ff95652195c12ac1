"""A JSON object, such as Solr's security.json. A key is one of its members, and the value is JSON text."""

import json
from collections.abc import Mapping

from provision.formats.errors import FormatError


def read(text: str) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in _members(text).items()}


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    before = _members(text)
    after = before | {key: _parsed(value, f"the value of {key}") for key, value in changes.items() if value}
    after = {key: value for key, value in after.items() if changes.get(key, True)}
    return text if after == before else json.dumps(after, indent=2) + "\n"


def _members(text: str) -> dict[str, object]:
    members = _parsed(text.strip() or "{}", "it")
    if not isinstance(members, dict):
        raise FormatError("it is not a JSON object")
    return members


def _parsed(text: str, what: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise FormatError(f"{what} is not plain JSON") from None
