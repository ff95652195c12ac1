"""Which files a role reads: those that Hadoop's daemons share, or copies for its account alone."""

from collections.abc import Set as AbstractSet

from provision.desired.context import Context
from provision.desired.facts import flag
from provision.desired.placement import Placement
from provision.inventory.playbooks import Rule, copy_name


class ServiceFiles:
    """For one kind of host. An `account` of None stands for the shared files."""

    def __init__(self, context: Context, placement: Placement) -> None:
        self._context = context
        self._library = context.library
        self._placement = placement
        self._shared = [name for name, file in self._library.files.items() if file.shared_by]
        chosen = placement.get("shared_files")
        is_relied_on = context.conventions.shared_files or any(map(placement.overrides, self._shared))
        self._all_get_shared = bool(is_relied_on or placement.get("pem") if chosen is None else chosen)
        # On a cluster from before the copies, only our settings would name them, and it has none of those.
        self._has_no_copies = (
            chosen is None and context.conventions.shared_files and not context.facts["hadoop"]
        )

    def account(self, role: str, rule: Rule) -> str | None:
        """A rule for clients writes Hadoop's own settings, whichever service's host it is on."""
        if self._has_no_copies:
            return None
        own = (each for each in self._library.with_included(role) if self._library.roles[each].identities)
        return self._library.accounts.get(role) if not rule.roles or set(own) & set(rule.roles) else None

    def _wishes(self, role: str) -> AbstractSet[object]:
        return {self._library.roles[each].keystore for each in self._library.with_included(role)} - {False}

    def wants_keystore(self, role: str) -> bool:
        if self._wishes(role) == {"optional"}:
            return bool(self._placement.get("pem") or self._context.tls_ports(role))
        return bool(self._wishes(role))

    def gets_shared(self, role: str) -> bool:
        """Whether its host has the shared keystore on its account."""
        if role not in self._library.accounts:
            return self.wants_keystore(role)
        return self._all_get_shared or True in self._wishes(role)

    def file(self, name: str, account: str | None) -> str:
        return copy_name(account, name) if account and name in self._shared else name

    def keytab(self, identity: str, role: str, account: str | None) -> str:
        """A service needs no copy of a shared keytab if its own has the same principals."""
        logins, library = self._context.logins, self._library
        wanted = logins[identity]
        its = (
            logins[each] for name in library.with_included(role) for each in library.roles[name].identities
        )
        if account and wanted.keytab in self._shared:
            own = (each.keytab for each in its if set(wanted.principals) <= set(each.principals))
            return self.file(next(own, wanted.keytab), account)
        return wanted.keytab

    def facts(self, role: str) -> dict[str, str]:
        """Those that differ in the rules for a service."""
        account, path = self._library.accounts[role], self._placement.path
        facts = {"keystore": flag(self.wants_keystore(role))}
        for name in self._shared:
            facts[f"path.{name}"] = path(self.file(name, account))
            facts[f"name.{name}"] = facts[f"path.{name}"].rpartition("/")[2]
        return facts | {
            f"{each}.keytab": path(self.keytab(each, role, account)) for each in self._context.logins
        }
