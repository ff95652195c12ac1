"""A playbook's setting, with its facts filled in."""

from collections.abc import Mapping

from provision.desired.facts import Facts, fill
from provision.inventory.playbooks import SettingSpec
from provision.model.files import Setting
from provision.model.risks import Match
from provision.model.value import replace


def settings_of(specs: Mapping[str, str | SettingSpec], facts: Facts) -> dict[str, Setting]:
    return {fill(key, facts): setting_of(spec, facts) for key, spec in specs.items()}


def setting_of(spec: str | SettingSpec, facts: Facts) -> Setting:
    if isinstance(spec, str):
        return Setting(fill(spec, facts))
    is_acl = spec.users is not None or spec.groups is not None
    value = _acl(spec, facts) if is_acl else fill(spec.value, facts)
    replaces = tuple(fill(each, facts) for each in spec.replaces)
    return Setting(value, spec.password or spec.secret, spec.final, spec.merge, spec.separator, replaces)


def match_of(match: Match, facts: Facts) -> Match:
    def filled(words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(fill(each, facts) for each in words)

    return replace(match, key=fill(match.key, facts), has=filled(match.has), is_not=filled(match.is_not))


def _acl(spec: SettingSpec, facts: Facts) -> str:
    """Users, one space, groups. The space stays even alone, as an empty value would count as unset."""

    def names(templates: tuple[str, ...] | None) -> list[str]:
        filled = (name for each in templates or () for name in fill(each, facts).split(","))
        return list(dict.fromkeys(filter(None, filled)))

    users = names(spec.users)
    return "*" if "*" in users else f"{','.join(users)} {','.join(names(spec.groups))}"
