"""The first look of a run that adds hosts. It spares the others a login where nothing changes for them."""

from collections.abc import Collection
from itertools import islice

from provision.engine.loop import Loop
from provision.engine.run import Run
from provision.model.desired import Desired
from provision.model.value import replace

WITNESSES = 3  # Hosts in service, which would show a stale state or the wrong KDC.


def observe(loop: Loop, new: Collection[str], before: Desired) -> None:
    run, whole = loop.run, loop.run.scope
    if new and (witnesses := _witnesses(run, new, before)):
        run.scope = replace(whole, limit=frozenset([*new, *witnesses]))
        loop.observe()
        plan = loop.plan()
        is_plain = not any(change.needs_consent or change.host in witnesses for change in plan.changes)
        if is_plain and not (plan.waits or run.report.failures):
            return
        run.scope = whole
    loop.observe()


def _witnesses(run: Run, new: Collection[str], before: Desired) -> list[str]:
    """None if the addition may concern the other hosts."""
    desired, records = run.desired, run.records
    if records.unfinished or records.cluster.restored or (desired.tls and not desired.tls.has_issuer):
        return []
    if any(name in records.hosts for name in new):
        return []
    others = [host for host in before.hosts.values() if not host.offline]
    if any(host.name not in records.deployments or host != desired.hosts[host.name] for host in others):
        return []
    keyed = (host.name for host in others if (record := records.hosts.get(host.name)) and record.principals)
    return list(islice(keyed, WITNESSES))
