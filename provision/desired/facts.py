"""The named texts that playbooks put in `{{ braces }}` and test under `when:`."""

import re
from collections.abc import Iterable, Mapping

from provision.inventory.source import suggest

Facts = Mapping[str, str]

# Stands for a host's name while like hosts share one set of files. No inventory text can hold it.
THIS_HOST = "\0"

_REFERENCE = re.compile(r"\{\{ *([^{} ]+) *\}\}")


class TemplateError(Exception):
    """A fault whose place in the inventory or a playbook the caller knows."""


def flag(is_on: object) -> str:
    return "true" if is_on else ""


def fill(template: str, facts: Facts) -> str:
    """One pass: braces in a fact's own text stay text."""
    if "{{" not in template:
        return template
    return _REFERENCE.sub(lambda reference: look_up(reference[1], facts), template)


def holds(conditions: Iterable[str], facts: Facts) -> bool:
    return all(_holds(condition, facts) for condition in conditions)


def look_up(name: str, facts: Facts) -> str:
    try:
        return facts[name]
    except KeyError:
        raise TemplateError(f"{name!r} is not a fact{suggest(name, facts)}") from None


def _holds(condition: str, facts: Facts) -> bool:
    name, _, choices = condition.removeprefix("not ").partition("=")
    value = look_up(name, facts)
    return (value in choices.split(",") if choices else bool(value)) != condition.startswith("not ")
