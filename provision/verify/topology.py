"""Which role calls which, as the playbooks say."""

from provision.model.desired import Desired, Host
from provision.verify.survey import Survey


def masters(desired: Desired) -> tuple[str, ...]:
    return tuple(name for name, role in desired.roles.items() if role.is_master)


def job_runners(desired: Desired) -> tuple[str, ...]:
    return tuple(name for name, role in desired.roles.items() if role.runs_jobs)


def is_master(desired: Desired, host: Host) -> bool:
    return any(desired.roles[role].is_master for role in host.roles)


def runs_jobs(desired: Desired, host: Host) -> bool:
    return any(desired.roles[role].runs_jobs for role in host.roles)


def server_roles(desired: Desired) -> frozenset[str]:
    return frozenset(masters(desired)).union(*(role.calls for role in desired.roles.values()))


def servers_of(survey: Survey, host: Host) -> list[Host]:
    """Those that its daemons call, and the masters, which any host's users call."""
    called = (each for role in host.roles for each in survey.desired.roles[role].calls)
    return survey.with_role(*masters(survey.desired), *called)
