"""Notices a daemon that never loaded a renewed certificate, while there is still time to restart it."""

from collections.abc import Iterator

from provision.model.desired import TlsSettings
from provision.model.ledger import Delivery, Leaf
from provision.model.value import replace
from provision.reconcile.planning.stores import described
from provision.reconcile.planning.wording import moment
from provision.reconcile.steps import CLUSTER, CheckPorts, Step, Wait
from provision.reconcile.world import DAY, World

OVERDUE = 1 / 6  # Of a certificate's life left. Renewal is at a third, and waits for no daemon.


def with_oldest_leaf(world: World, host: str, delivery: Delivery, installed: Leaf) -> Delivery:
    is_reloaded = host in (world.served or {}) and not _stale_ports(world, host, installed)
    is_current = is_reloaded or not 0 < delivery.oldest_leaf_ends < installed.expires_at
    ends = installed.expires_at if is_current else delivery.oldest_leaf_ends
    return delivery if ends == delivery.oldest_leaf_ends else replace(delivery, oldest_leaf_ends=ends)


def check_reloads(world: World, tls: TlsSettings) -> Iterator[Step | Wait]:
    soon, due = world.now + tls.days * DAY * OVERDUE, {}
    for host in world.facts:
        ends = world.delivery(host).oldest_leaf_ends
        if 0 < ends < soon and host in world.desired.hosts and world.desired.hosts[host].tls_ports:
            leaf = world.ledger.hosts[host].leaf
            if leaf and ends < leaf.expires_at and world.now > leaf.issued_at + 2 * tls.reload_seconds:
                due[host] = leaf
    if due and world.served is None:
        yield CheckPorts(CLUSTER, "", tuple(due))
    for host, leaf in due.items():
        for port, ends in _stale_ports(world, host, leaf).items():
            yield Wait(
                host, f"port {port} still serves a certificate that ends {moment(ends)}; restart that daemon"
            )


def _stale_ports(world: World, host: str, leaf: Leaf) -> dict[int, float]:
    """Each with the end of its certificate. A service with a certificate of its own is not our business."""
    is_company = world.desired.tls is not None and world.desired.tls.signed_by == "company"
    oldest = world.delivery(host).oldest_leaf_ends
    return {
        port: found.not_after
        for port, certificate in (world.served or {}).get(host, {}).items()
        if (found := described(certificate)) and (found.is_ours or is_company)
        if oldest <= found.not_after < leaf.expires_at
    }
