"""Runs the playbooks for one kind of host: a set of roles under one layout."""

from collections import ChainMap
from typing import Any, Literal

from provision.desired.context import CLIENT, Context
from provision.desired.facts import THIS_HOST, Facts, TemplateError, fill, flag, holds, look_up
from provision.desired.hadoop import section_of
from provision.desired.layers import Overrides
from provision.desired.placement import Placement
from provision.desired.principals import on_host
from provision.inventory.playbooks import Rule, SettingSpec
from provision.inventory.source import suggest
from provision.model.files import (
    KEY_PASSWORD,
    KEYSTORE_PASSWORD,
    File,
    Folder,
    KeystoreFile,
    KeytabFile,
    PemFile,
    SecretFile,
    Setting,
    SettingsFile,
    TruststoreFile,
)

Balancers = tuple[tuple[str, tuple[str, ...]], ...]  # Each name, and the roles behind it (none means all).

_PEM: dict[str, Literal["key", "chain", "trust"]] = {
    "pem-key": "key",
    "pem-chain": "chain",
    "pem-trust": "trust",
}


class RoleRenderer:
    """The files of every such host, with `_HOST` and THIS_HOST not yet filled in."""

    def __init__(
        self, context: Context, roles: tuple[str, ...], layout: Overrides, balancers: Balancers
    ) -> None:
        self._context = context
        self._library = context.library
        self.placement = Placement(context.library, layout)
        self._roles = roles
        self._balancers = balancers
        self._covers = {role: self._library.with_included(role) for role in roles or (CLIENT,)}
        self._facts = {**context.facts, **self._local_facts()}
        self._readers: dict[str, dict[str, None]] = {}  # Each file, and the roles that it is for.
        self._principals: dict[str, dict[str, None]] = {}
        self._settings: dict[str, dict[str, Setting]] = {}
        self._follow_playbooks()
        self.files = [(name, file) for name in self._readers for file in self._build(name)]
        self.tls_ports = self._tls_ports() if self._facts["tls"] else ()

    def _local_facts(self) -> dict[str, str]:
        library, placement = self._library, self.placement
        has = {role for covered in self._covers.values() for role in covered}
        facts = {
            "host": THIS_HOST,
            "keystore": flag(any(library.roles[role].keystore for role in has)),
            "pem": flag(placement.get("pem")),
            "load_balancer": flag(self._balancers),
        }
        facts |= {f"is.{role}": flag(role in has) for role in library.roles}
        facts |= {f"path.{name}": placement.path(name) for name in library.files}
        facts |= {f"name.{name}": facts[f"path.{name}"].rpartition("/")[2] for name in library.files}
        facts |= {f"directory.{name}": placement.directory(name) for name in library.directories}
        facts |= {f"group.{file.group}": placement.group(file.group) for file in library.files.values()}
        facts["executor.group"] = self._context.facts["executor.group"] or placement.group("hadoop")
        for name, login in self._context.logins.items():
            facts[f"{name}.keytab"] = facts[f"path.{login.keytab}"]
            facts[f"{name}.public"] = login.principals[0]
            facts[f"{name}.login"] = on_host(login.principals[0], THIS_HOST)
        return facts

    def _follow_playbooks(self) -> None:
        for role, covered in self._covers.items():
            for each in covered:
                for identity in self._library.roles[each].identities:
                    self._add_identity(identity, [role])
        for name, template in self._library.facts.items():
            try:
                self._facts[name] = fill(template, self._facts)
            except TemplateError as error:
                raise self._library.source_of("facts", name).error(("facts", name), str(error)) from None
        for source, at, rule in self._library.rules:
            wanted = set(rule.roles)
            readers = [role for role, has in self._covers.items() if not wanted or not wanted.isdisjoint(has)]
            try:
                for facts in self._rounds(rule) if readers else ():
                    self._follow(rule, readers, facts)
            except TemplateError as error:
                raise source.error(("rules", at), str(error)) from None

    def _rounds(self, rule: Rule) -> list[Facts]:
        lists = self._context.lists
        if rule.for_each is None:
            return [self._facts] if holds(rule.when, self._facts) else []
        if rule.for_each not in lists:
            raise TemplateError(f"{rule.for_each!r} is not a list{suggest(rule.for_each, lists)}")
        rounds = (ChainMap(dict(item), self._facts) for item in lists[rule.for_each])
        return [facts for facts in rounds if holds(rule.when, facts)]

    def _follow(self, rule: Rule, readers: list[str], facts: Facts) -> None:
        for identity in rule.identities:
            self._add_identity(identity, readers)
        for name in rule.files:
            self._add_file(name, readers)
        for name, settings in rule.settings.items():
            if self._add_file(name, readers):
                filled = {fill(key, facts): _setting(spec, facts) for key, spec in settings.items()}
                self._settings.setdefault(name, {}).update(filled)

    def _add_file(self, name: str, readers: list[str]) -> bool:
        """Each part is switched on as a whole, so that rules need not say so."""
        part = self._part(name)
        if part != "keytabs" and not self._facts["tls" if part == "tls" else "hadoop"]:
            return False
        self._readers.setdefault(name, {}).update(dict.fromkeys(readers))
        return True

    def _add_identity(self, name: str, readers: list[str]) -> None:
        login = self._context.logins[name]
        services = [each for each in login.principals if not each.startswith("host/")]
        own = login.principals if self.placement.get("host_principal", default=True) else services
        shared = [
            on_host(principal, balancer)
            for balancer, roles in self._balancers
            if not roles or not set(roles).isdisjoint(readers)
            for principal in services
        ]
        if shared:
            self._facts[f"{name}.public"] = shared[0]
        if own:
            self._add_file(login.keytab, readers)
            self._principals.setdefault(login.keytab, {}).update(dict.fromkeys((*own, *shared)))

    def _part(self, name: str) -> str:
        spec = self._library.files[name]
        if spec.kind == "keytab":
            return "keytabs"
        return spec.part or ("settings" if spec.kind in ("settings", "secret", "folder") else "tls")

    def _build(self, name: str) -> list[File]:
        spec = self._library.files[name]
        try:
            owner, group, mode = self.placement.access(name, holds_password=self._holds_password(name))
            paths = look_up(spec.paths, self._facts).split(",") if spec.paths else [self.placement.path(name)]
        except TemplateError as error:
            if place := self.placement.place_of(name, "mode"):
                raise self._context.inventory.source.error(place, str(error)) from None
            raise self._library.source_of("files", name).error(("files", name), str(error)) from None
        roles = tuple(role for role in self._readers[name] if role in self._roles)
        common = {"owner": owner, "group": group, "mode": mode, "part": self._part(name), "roles": roles}
        return [self._file(name, common | {"path": path}) for path in paths if path]

    def _file(self, name: str, common: dict[str, Any]) -> File:
        spec = self._library.files[name]
        match spec.kind:
            case "keytab":
                return KeytabFile(**common, principals=tuple(self._principals.get(name, ())))
            case "keystore":
                return KeystoreFile(**common)
            case "truststore":
                return TruststoreFile(**common)
            case "secret":
                return SecretFile(**common, secret=name)
            case "folder":
                return Folder(**common)
            case "settings":
                ours = self.placement.overrides_access(name) or self._holds_password(name)
                return SettingsFile(
                    **common,
                    syntax=spec.syntax,
                    settings=self._overridden(name),
                    keep_access=spec.keep_access and not ours,
                    key_rules=self._library.key_rules,
                )
            case _:
                return PemFile(**common, holds=_PEM[spec.kind])

    def _holds_password(self, name: str) -> bool:
        """The truststore's does not count, as every client needs it."""
        settings = self._settings.get(name, {}).values()
        return any(setting.password in (KEYSTORE_PASSWORD, KEY_PASSWORD) for setting in settings)

    def _overridden(self, name: str) -> dict[str, Setting]:
        """The inventory has the last word; its `null` leaves a key to whoever else edits the file."""
        own = section_of(self._context.inventory.document).settings.get(name, {})
        settings = self._settings.get(name, {}) | {key: Setting(value or "") for key, value in own.items()}
        return {key: setting for key, setting in settings.items() if own.get(key, "") is not None}

    def _tls_ports(self) -> tuple[int, ...]:
        roles = (role for covered in self._covers.values() for role in covered)
        return tuple(dict.fromkeys(port for role in roles for port in self._context.tls_ports(role)))


def _setting(spec: str | SettingSpec, facts: Facts) -> Setting:
    if isinstance(spec, str):
        return Setting(fill(spec, facts))
    is_acl = spec.users is not None or spec.groups is not None
    value = _acl(spec, facts) if is_acl else fill(spec.value, facts)
    replaces = tuple(fill(each, facts) for each in spec.replaces)
    return Setting(value, spec.password, spec.final, spec.merge, spec.separator, replaces)


def _acl(spec: SettingSpec, facts: Facts) -> str:
    """Users, one space, groups. The space stays even alone, as an empty value would count as unset."""

    def names(templates: tuple[str, ...] | None) -> list[str]:
        filled = (name for each in templates or () for name in fill(each, facts).split(","))
        return list(dict.fromkeys(filter(None, filled)))

    users = names(spec.users)
    return "*" if "*" in users else f"{','.join(users)} {','.join(names(spec.groups))}"
