"""The first look of a run that adds hosts. It spares the others a login where nothing changes for them."""

from collections.abc import Collection
from itertools import islice

from provision.model.desired import Desired
from provision.model.value import replace
from provision.reconcile.loop import Loop
from provision.reconcile.planning.stores import has_issuer
from provision.reconcile.session import Session

WITNESSES = 3  # Hosts in service, which would show a stale state or the wrong KDC.


def look(loop: Loop, new: Collection[str], before: Desired) -> None:
    session, whole = loop.session, loop.session.scope
    if new and (witnesses := _witnesses(session, new, before)):
        session.scope = replace(whole, limit=frozenset([*new, *witnesses]))
        loop.look()
        plan = loop.plan()
        is_plain = not any(change.asks or change.host in witnesses for change in plan.changes)
        if is_plain and not (plan.waits or session.report.failures):
            return
        session.scope = whole
    loop.look()


def _witnesses(session: Session, new: Collection[str], before: Desired) -> list[str]:
    """None if the addition may concern the other hosts."""
    desired, records = session.desired, session.records
    if records.unfinished or records.cluster.restored or (desired.tls and not has_issuer(desired.tls)):
        return []
    if any(name in records.hosts for name in new):
        return []
    others = [host for host in before.hosts.values() if not host.offline]
    if any(host.name not in records.deliveries or host != desired.hosts[host.name] for host in others):
        return []
    keyed = (host.name for host in others if (record := records.hosts.get(host.name)) and record.principals)
    return list(islice(keyed, WITNESSES))
