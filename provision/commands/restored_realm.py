"""For the commands outside the loop: a restored state is not put to use before the hosts are heard."""

from contextlib import suppress

from provision.commands.command import Command
from provision.commands.project import Project
from provision.commands.runner import runner_for
from provision.engine.loop import Loop
from provision.engine.outcome import Operator
from provision.model.errors import ProvisionError
from provision.recovery.execute import doubts
from provision.state.records import Records


class _Observe(Command, frozen=True):
    def start(self, loop: Loop, project: Project) -> None:
        loop.observe()


def check_realm_is_current(project: Project, operator: Operator) -> None:
    """Voids the keys of hosts that turn out to be stolen, and refuses if any other key is out of date."""
    with project.state(write=False) as state:
        records = Records(state)
        is_in_doubt = bool((records.cluster.restored or records.doubts) and records.deployments)
    if is_in_doubt and project.desired.kdc.backend == "file":
        with runner_for(project, _Observe(later=True), operator, write=True) as runner:
            runner.carry_out()


def hosts_to_avoid(project: Project, operator: Operator) -> dict[str, str]:
    """Those that were removed and are still in the inventory, each with the reason. It changes nothing."""

    def found_in(records: Records) -> dict[str, str]:
        return {name: why for name in project.desired.hosts if (why := doubts.why_avoided(records, name))}

    avoided: dict[str, str] = {}
    with suppress(ProvisionError):  # With no state to read, there is nothing to go by.
        with project.state(write=False) as state:
            avoided, is_restored = found_in(Records(state)), Records(state).cluster.restored
        if is_restored:
            with runner_for(project, Command(), operator, write=False) as runner:
                run = runner.preview_loop().run
                with suppress(ProvisionError):
                    doubts.before_contact(run)
                avoided = found_in(run.records)
    return avoided
