"""The base of every frozen value, and the wrapper that keeps secrets out of output."""

from typing import Any

import msgspec
from msgspec.structs import replace

__all__ = ["EMPTY", "Secret", "Value", "replace"]

# For the fields of frozen values, which nobody changes. Hundreds of thousands of new ones add up.
# It is shared only when passed: msgspec copies an empty default for each value.
EMPTY: dict[Any, Any] = {}


class Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """None is ever part of a cycle, so the collector is spared millions of them."""


class Secret(msgspec.Struct, frozen=True, array_like=True, gc=False):
    value: bytes

    @property
    def text(self) -> str:
        return self.value.decode()

    def __repr__(self) -> str:
        return "<secret>"
