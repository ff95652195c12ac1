"""The playbooks' risks as they apply to this cluster, and those that its inventory accepts."""

from provision.desired.context import Context
from provision.desired.facts import Facts, TemplateError, holds
from provision.desired.setting_values import match_of, setting_of
from provision.inventory.playbooks import Library, UnsafeSpec
from provision.inventory.source import suggest
from provision.model.risks import Risk, Risks, UnsafeSetting


def risks_of(context: Context) -> Risks:
    library, document = context.library, context.inventory.document
    for name in document.verify.accept.keys() - library.risks.keys():
        cause = f"the playbooks have no such risk{suggest(name, library.risks)}"
        context.inventory.source.complain(("verify", "accept", name), cause)
    groups = document.accounts.groups if document.accounts else {}
    facts = {**context.facts, "group.hadoop": groups.get("hadoop", "hadoop")}
    covers = {role: set(library.with_included(role)) for role in library.roles}
    by_name = {}
    for name, spec in library.risks.items():
        try:
            specs = [each for each in spec.settings if _applies(each, library, covers, facts)]
            settings = tuple(_unsafe(name, each, facts, library, covers) for each in specs)
        except TemplateError as error:
            raise library.source_of("risks", name).error(("risks", name), str(error)) from None
        by_name[name] = Risk(spec.effect, spec.remedy, settings)
    keytab_keys = {
        role: tuple(key for each in sorted(covered) for key in library.keytab_keys.get(each, ()))
        for role, covered in covers.items()
    }
    users = (login.user for login in context.logins.values() if login.user)
    accounts = {*library.service_accounts, *library.catalogue.accounts, *users}
    accounts |= set(context.facts["service_users"].split(","))
    named_by = {name: file.named_by for name, file in library.files.items() if file.named_by}
    return Risks(by_name, document.verify.accept, keytab_keys, frozenset(filter(None, accounts)), named_by)


def _applies(spec: UnsafeSpec, library: Library, covers: dict[str, set[str]], facts: Facts) -> bool:
    return spec.file in library.files and not covers.keys().isdisjoint(spec.roles) and holds(spec.when, facts)


def _unsafe(
    risk: str, spec: UnsafeSpec, facts: Facts, library: Library, covers: dict[str, set[str]]
) -> UnsafeSetting:
    file = library.files[spec.file]
    return UnsafeSetting(
        risk,
        match_of(spec, facts),
        tuple(match_of(each, facts) for each in spec.only_if),
        frozenset(role for role, covered in covers.items() if not covered.isdisjoint(spec.roles)),
        file.directory or "",
        spec.file,
        file.syntax,
        None if spec.close is None else setting_of(spec.close, facts).value.strip(","),
    )
