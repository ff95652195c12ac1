"""Puts the planners together."""

from collections.abc import Set

from provision.model.errors import HostError
from provision.model.files import KeytabFile, SecretFile, carries_trust
from provision.reconcile.planning.common import Common
from provision.reconcile.planning.gap import narrow_the_gap
from provision.reconcile.planning.hosts import HostPlan, plan_departure, plan_host
from provision.reconcile.planning.keys import KeyPlanner
from provision.reconcile.planning.trust import TrustPlanner
from provision.reconcile.planning.withdrawals import withdrawals
from provision.reconcile.steps import MakeSecret, Plan, Step, Wait
from provision.reconcile.world import World


def plan_wave(world: World) -> Plan:
    plan = Plan()
    _plan_hosts(world, plan)
    if world.scope.whole:
        plan.withdrawals.extend(withdrawals(world.desired, world.ledger))
    writes = [(change.host, change.file) for change in plan.changes if change.action == "write"]
    behind = {(host, p) for host, file in writes if isinstance(file, KeytabFile) for p in file.principals}
    distrustful = {host for host, file in writes if file and carries_trust(file)}
    found = _plan_secrets(world, behind, distrustful)
    found = narrow_the_gap(world, found, plan.changes)
    secrets = dict.fromkeys(file.secret for _, file in writes if isinstance(file, SecretFile))
    found += [MakeSecret(name, "make shared secret") for name in secrets if name not in world.ledger.secrets]
    plan.steps.extend(each for each in found if isinstance(each, Step))
    plan.waits.extend(each for each in found if isinstance(each, Wait))
    return plan


def follow_ups(world: World) -> list[Step]:
    """The steps that are safe even if no host's files are up to date, which spares comparing them all."""
    return [each for each in _plan_secrets(world, None, set(world.facts)) if isinstance(each, Step)]


def _plan_secrets(
    world: World, behind: Set[tuple[str, str]] | None, distrustful: Set[str]
) -> list[Step | Wait | None]:
    found: list[Step | Wait | None] = []
    if "keytabs" in world.scope.parts:
        found += map(KeyPlanner(world, behind).next_step, world.principals)
    if "tls" in world.scope.parts and world.desired.tls:
        found += TrustPlanner(world, world.desired.tls, distrustful).plan()
    return found


def _plan_hosts(world: World, plan: Plan) -> None:
    common = Common(world)
    plans: list[HostPlan] = []
    for name in world.facts:
        if name in world.desired.hosts:
            try:
                plans.append(plan_host(world, common, world.desired.hosts[name]))
            except HostError as error:
                plan.problems[name] = str(error)
            for role in world.delivery(name).pending_hooks:
                plan.hooks.setdefault(role, []).append(name)
    if world.scope.whole:
        for name, record in world.ledger.hosts.items():
            if record.departure and name not in world.desired.hosts:
                plans.append(plan_departure(world, name, record))
    for host_plan in plans:
        plan.steps.extend(host_plan.steps)
        plan.changes.extend(host_plan.changes)
