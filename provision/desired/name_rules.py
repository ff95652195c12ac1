"""Hadoop's auth_to_local: which user each principal acts as. The first rule that applies wins."""

import re
from collections.abc import Iterable, Sequence

from provision.inventory.hadoop import Hadoop
from provision.model.conventions import HOST_LABEL, Conventions
from provision.model.principal import Principal
from provision.model.value import Value

NOBODY = "nobody"
# ASCII only, as lowering the case of some other letters would spell a service's name.
_PERSON = "[A-Za-z0-9._-]+"
_PARTS = (1, 2)


class Service(Value, frozen=True):
    principal: str  # With `_HOST`, if each host has its own.
    user: str
    is_contested: bool = False  # Another cluster in the realm may give its own hosts the same service name.


class Fence(Value, frozen=True):
    """What keeps the realm's other clusters from acting as a named cluster's services."""

    conventions: Conventions
    names: tuple[str, ...]  # The first parts of principals that must not get through.


def own_rules(realm: str, services: Iterable[Service], fence: Fence | None) -> list[str]:
    """Each service acts as its user, and behind a fence nobody else does."""
    domains, neighbours = (fence.conventions.domains, fence.conventions.neighbours) if fence else ((), ())
    rules = [_rule("2:$1/$2", map(_literal, neighbours), NOBODY)] if neighbours else []
    rules += [_service_rule(service, domains) for service in services]
    if fence:
        names = [_literal(f"{name}@{realm}") for name in fence.names]
        rules += [_rule(f"{parts}:$1", names, NOBODY) for parts in _PARTS]
    return list(dict.fromkeys(rules))


def realm_rules(realm: str) -> list[str]:
    """DEFAULT does the same, but only on a host whose krb5.conf has this realm as its default."""
    return [f"RULE:[{parts}:$1@$0](.*@{_literal(realm)})s/@.*//" for parts in _PARTS]


def name_rules(
    section: Hadoop, realm: str, services: Sequence[Service], fence: Fence | None, reserved: Iterable[str]
) -> str:
    """The whole value, in the three parts of a list that is merged with the rules that a host already has."""
    # The realm's own rules map these, unless a host's come first. Left out elsewhere, they cost no restart.
    implied = (
        [] if fence else [each for each in services if Principal.of(each.principal).primary == each.user]
    )
    own = own_rules(realm, [each for each in services if each not in implied], fence)
    first, last, reserved = [*section.name_rules, *own], [], sorted({"root", *reserved})
    for other, trust in section.trusts.items():
        # Whoever can create an account there must not become a service, or the superuser, here.
        names = [f"{_any_case(user)}@{_literal(other)}" for user in reserved]
        first += [_rule(f"{parts}:$1", names, NOBODY) for parts in _PARTS]
        last.append(f"RULE:[1:$1@$0]({_PERSON}@{_literal(other)})s/@.*//{'/L' if trust.lower_case else ''}")
    last += [*realm_rules(realm), "DEFAULT"]
    return "\n\n".join(
        "\n".join(dict.fromkeys(rules)) for rules in (first, own_rules(realm, implied, None), last)
    )


def host_rule(host: str, realm: str) -> str:
    """The rule under which every principal of one host has no power."""
    return _rule("2:$2", [_literal(f"{host}@{realm}")], NOBODY)


def _service_rule(service: Service, domains: Iterable[str]) -> str:
    name, instance, realm = map(_literal, Principal.of(service.principal))
    if not service.is_contested:
        return _rule(f"{2 if instance else 1}:$1", [f"{name}@{realm}"], service.user)
    # Daemons read the rules only at start-up, so a list of hosts would cost a restart for each new one.
    in_domains = [HOST_LABEL + _literal(domain and f".{domain}") for domain in domains]
    hosts = in_domains if in_domains and instance == "_HOST" else [instance]
    return _rule("2:$1/$2", [f"{name}/{host}@{realm}" for host in hosts], service.user)


def _rule(form: str, patterns: Iterable[str], user: str) -> str:
    """Hadoop allows no brackets inside a pattern, so each choice is spelt out."""
    return f"RULE:[{form}@$0]({'|'.join(patterns)})s/.*/{user}/"


def _literal(name: str) -> str:
    return name.replace(".", r"\.")


def _any_case(name: str) -> str:
    return re.sub("[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", _literal(name))
