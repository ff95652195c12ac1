"""Notices a daemon that never loaded a renewed certificate, while there is still time to restart it."""

from collections.abc import Iterator

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import CLUSTER, CheckPorts, Step, Wait
from provision.model.desired import TlsSettings
from provision.model.value import replace
from provision.pki.certificates import described
from provision.state.schema import Deployment, Leaf

OVERDUE = 1 / 6  # Of a certificate's life left. Renewal is at a third, and waits for no daemon.


def with_oldest_leaf(snapshot: Snapshot, host: str, deployment: Deployment, installed: Leaf) -> Deployment:
    is_reloaded = host in (snapshot.served or {}) and not _stale_ports(snapshot, host, installed)
    is_current = is_reloaded or not 0 < deployment.oldest_leaf_ends < installed.expires_at
    ends = installed.expires_at if is_current else deployment.oldest_leaf_ends
    return deployment if ends == deployment.oldest_leaf_ends else replace(deployment, oldest_leaf_ends=ends)


def check_reloads(snapshot: Snapshot, tls: TlsSettings) -> Iterator[Step | Wait]:
    soon, due = snapshot.now + tls.days * DAY * OVERDUE, {}
    for host in snapshot.facts:
        ends = snapshot.deployment(host).oldest_leaf_ends
        if 0 < ends < soon and host in snapshot.desired.hosts and snapshot.tls_ports(host):
            leaf = snapshot.state.hosts[host].leaf
            if leaf and ends < leaf.expires_at and snapshot.now > leaf.issued_at + 2 * tls.reload_seconds:
                due[host] = leaf
    if due and snapshot.served is None:
        yield CheckPorts(CLUSTER, None, tuple(due))
    for host, leaf in due.items():
        for port, ends in _stale_ports(snapshot, host, leaf).items():
            yield Wait(host, WaitReason.EXPIRING_CERTIFICATE_ON_PORT, detail=str(port), when=ends)


def _stale_ports(snapshot: Snapshot, host: str, leaf: Leaf) -> dict[int, float]:
    """Each with the end of its certificate. A service with a certificate of its own is not our business."""
    is_company = snapshot.desired.tls is not None and snapshot.desired.tls.signed_by == "company"
    oldest = snapshot.deployment(host).oldest_leaf_ends
    return {
        port: found.not_after
        for port, certificate in (snapshot.served or {}).get(host, {}).items()
        if (found := described(certificate)) and (found.is_ours or is_company)
        if oldest <= found.not_after < leaf.expires_at
    }
