"""Hadoop's auth_to_local: which user each principal acts as."""

import re
from collections.abc import Iterable

from provision.inventory.hadoop import Hadoop

# ASCII only, as lowering the case of some other letters would spell a service's name.
_PERSON = "[A-Za-z0-9._-]+"
_PARTS = (1, 2)


def name_rules(section: Hadoop, services: Iterable[tuple[str, str]], reserved: Iterable[str]) -> str:
    """From each service's principal and user. The first rule that applies wins.

    A blank line marks the place for the rules that a host already has.
    """
    services, reserved = list(services), sorted({"root", *reserved})
    first = [*section.name_rules, *filter(None, (_service_rule(*service) for service in services))]
    last = []
    for realm, trust in section.trusts.items():
        # Whoever can create an account there must not become a service, or the superuser, here.
        names = "|".join(f"{_any_case(user)}@{_literal(realm)}" for user in reserved)
        first += [f"RULE:[{parts}:$1@$0]({names})s/.*/nobody/" for parts in _PARTS]
        last.append(f"RULE:[1:$1@$0]({_PERSON}@{_literal(realm)})s/@.*//{'/L' if trust.lower_case else ''}")
    last += [rule for principal, _ in services for rule in realm_rules(principal.rpartition("@")[2])]
    return "\n\n".join("\n".join(dict.fromkeys(rules)) for rules in (first, [*last, "DEFAULT"]))


def realm_rules(realm: str) -> list[str]:
    """DEFAULT does the same, but only on a host whose krb5.conf has this realm as its default."""
    return [f"RULE:[{parts}:$1@$0](.*@{_literal(realm)})s/@.*//" for parts in _PARTS]


def _service_rule(principal: str, user: str) -> str | None:
    name, _, realm = principal.partition("@")
    service, *host = name.split("/")
    if service == user:  # The realm's own rules do that.
        return None
    return f"RULE:[{1 + len(host)}:$1@$0]({_literal(service)}@{_literal(realm)})s/.*/{user}/"


def _literal(name: str) -> str:
    return name.replace(".", r"\.")


def _any_case(name: str) -> str:
    return re.sub("[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", _literal(name))
