"""Keeps `kdc serve` and `kdc export` from putting a restored file realm to use before the hosts are heard."""

from provision.commands.command import Command
from provision.commands.project import Project
from provision.commands.runner import runner_for
from provision.engine.loop import Loop
from provision.engine.outcome import Operator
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
