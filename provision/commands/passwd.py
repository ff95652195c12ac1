"""passwd."""

from collections.abc import Callable

from provision.commands.command import OnKdc
from provision.commands.principals import qualified
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.snapshot import Scope
from provision.kdc.contract import check_replicas
from provision.kerberos.execute.principals import set_password
from provision.kerberos.neighbours import name_of
from provision.kerberos.ownership import is_a_neighbours
from provision.model.desired import Desired
from provision.model.errors import ProvisionError, UsageError
from provision.model.files import KeytabFile
from provision.model.principal import Principal
from provision.model.value import Secret


class SetPassword(OnKdc, frozen=True, kw_only=True):
    principal: str
    must_change: bool = False
    read_password: Callable[[str], str]  # From a prompt. Nobody types one for a change that is then refused.

    def scope_in(self, project: Project) -> Scope:
        if (name := qualified(project.desired, self.principal)) in project.desired.holders:
            raise UsageError(
                f"Keytabs hold {name}, and a password would break them. Use `provision rotate keys`."
            )
        return super().scope_in(project)

    def start(self, loop: Loop, project: Project) -> None:
        run, name = loop.run, qualified(project.desired, self.principal)
        entry = run.kdc.observe([name]).get(name)
        if entry and entry.mark and is_a_neighbours(run.snapshot(), entry.mark):
            raise ProvisionError(f"{name} belongs to {name_of(entry.mark)}. Nothing was changed.")
        risks = [f"{name} exists. Its present password and keytabs will stop working."] if entry else []
        if (user := Principal.of(name).primary).lower() in _service_users(project.desired):
            risks.append(f"Whoever has this password acts as the service {user}, with all its rights.")
        if run.dry_run:
            run.report.notes.extend(
                [f"Would {'change the password of' if entry else 'create'} {name}.", *risks]
            )
            return
        if risks:
            loop.consent.require(" ".join(risks), at_once=True)
        set_password(
            run,
            name,
            Secret(self.read_password(f"Password for {name}").encode()),
            must_change=self.must_change,
        )
        check_replicas(run.kdc)
        run.report.notes.append(
            f"Done, but {name} is {entry.locked}, and cannot log in."
            if entry and entry.locked
            else f"Done. Try it with: kinit {name}"
        )


def _service_users(desired: Desired) -> set[str]:
    """Name rules go by a principal's first part: a service's name, or that of its account."""
    files = (file for host in desired.hosts.values() for file in host.files)
    owners = {file.owner for file in files if isinstance(file, KeytabFile) and file.roles}
    return {
        name.lower()
        for name in (
            "root",
            *desired.service_users,
            *owners,
            *(Principal.of(each).primary for each in desired.holders),
        )
    }
