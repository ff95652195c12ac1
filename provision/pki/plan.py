"""Which roots, issuers and host certificates to make, and when to serve them."""

from collections.abc import Iterator, Set

from provision.engine.reasons import Reason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import (
    CLUSTER,
    CloseTrustGoals,
    IssueLeaf,
    MakeIssuer,
    MakeRoot,
    PromoteLeaf,
    Step,
    Wait,
)
from provision.model.desired import Host, TlsSettings
from provision.model.files import carries_leaf
from provision.pki.stale_ports import check_reloads
from provision.pki.trust_anchors import AnchorPlanner
from provision.state.schema import ClusterRecord, HostRecord, Leaf, Root

MARGIN = 90 * DAY  # For a new issuer to reach every host, or a new root every outside client.


def issuer_days(tls: TlsSettings) -> int:
    return max(5 * 365, 2 * tls.days + 365)


def root_days(tls: TlsSettings) -> int:
    return 4 * issuer_days(tls)


def signing_root(cluster: ClusterRecord, now: float) -> Root | None:
    return next((root for root in reversed(cluster.roots) if root.signs_from <= now), None)


class TrustPlanner:
    def __init__(self, snapshot: Snapshot, tls: TlsSettings, distrustful: Set[str]) -> None:
        self.snapshot = snapshot
        self.tls = tls
        self.truststores = AnchorPlanner(snapshot, tls, distrustful)
        self.cluster = snapshot.state.cluster
        self.anchors = snapshot.state.anchors

    def plan(self) -> Iterator[Step | Wait]:
        snapshot = self.snapshot
        hosts = [snapshot.desired.hosts[name] for name in snapshot.facts if name in snapshot.desired.hosts]
        if not hosts:
            return
        authority = list(self._authority()) if self.tls.has_issuer else []
        yield from authority
        signer = self._signer(bool(authority)) if self.tls.has_issuer else None
        leaves = [step for host in hosts if (step := self._leaf(host, signer))]
        yield from leaves
        spreading = list(self.truststores.distributed())
        yield from spreading
        if snapshot.scope.limit is None and not authority:
            drops = list(self.truststores.drop())
            yield from drops or check_reloads(snapshot, self.tls)
            has_goal = self.cluster.urgent_trust or self.cluster.drop_inherited
            if has_goal and not (drops or leaves or spreading):
                yield CloseTrustGoals(CLUSTER, None)

    def _authority(self) -> Iterator[Step]:
        now, cluster = self.snapshot.now, self.cluster
        issuer, root = self.anchors.get(cluster.issuer), signing_root(cluster, now)
        own_root = self.tls.signed_by == "own-root"
        if own_root and (root is None or root.expires_at < now + MARGIN):
            yield MakeRoot(CLUSTER, Reason.CREATE_ROOT, now)
            yield MakeIssuer(CLUSTER, Reason.CREATE_ISSUER)
            return
        if own_root and cluster.roots[-1].expires_at < now + issuer_days(self.tls) * DAY + MARGIN:
            yield MakeRoot(CLUSTER, Reason.PUBLISH_NEXT_ROOT, now + MARGIN)
        if issuer is None:
            yield MakeIssuer(CLUSTER, Reason.CREATE_ISSUER)
        elif cluster.replace_issuer or issuer.root != (root.fingerprint if own_root and root else ""):
            yield MakeIssuer(CLUSTER, Reason.REPLACE_ISSUER)
        # A company may give our issuer a short life; a leaf then simply ends with it.
        elif issuer.expires_at < now + MARGIN + (self.tls.days * DAY if own_root else 0):
            yield MakeIssuer(CLUSTER, Reason.RENEW_ISSUER)

    def _signer(self, is_being_replaced: bool) -> str:
        """The newest issuer that every host trusts, so that a new node need not wait for a rotation."""
        trusted = [
            (anchor.generation, name)
            for name, anchor in self.anchors.items()
            if anchor.kind == "issuer" and anchor.distributed and anchor.expires_at > self.snapshot.now
        ]
        return max(trusted)[1] if trusted else "" if is_being_replaced else self.cluster.issuer

    def _leaf(self, host: Host, signer: str | None) -> Step | None:
        if not any(map(carries_leaf, host.files)):
            return None
        record = self.snapshot.state.hosts.get(host.name) or HostRecord(host.access)
        newest = record.next_leaf or record.leaf
        reason = Reason.CERTIFICATE_ASKED_FOR if record.reissue else self._why_not(newest, host, signer)
        if reason is not None:
            return IssueLeaf(host.name, reason, signer)
        if record.next_leaf and self.snapshot.may_serve(host.name, record.next_leaf):
            return PromoteLeaf(host.name, Reason.SERVE_CERTIFICATE if record.leaf else None)
        return None

    def _why_not(self, leaf: Leaf | None, host: Host, signer: str | None) -> Reason | None:
        if leaf is None:
            return Reason.FIRST_CERTIFICATE
        anchor, now = self.anchors.get(leaf.anchor), self.snapshot.now
        kind = "issuer" if self.tls.has_issuer else "pinned" if self.tls.trust == "pinned" else "company"
        if anchor is None or anchor.kind != kind or (signer and leaf.anchor != signer):
            return Reason.NEW_ISSUER if signer else Reason.NEW_TRUST_MODE
        if set(leaf.names) != {*host.dns_names, *host.ip_addresses}:
            return Reason.NEW_NAMES
        if leaf.key_kind != self.tls.key:
            return Reason.NEW_KEY_TYPE
        can_be_extended = kind != "issuer" or anchor.expires_at > leaf.expires_at
        if now > leaf.expires_at - (leaf.expires_at - leaf.issued_at) / 3 and can_be_extended:
            return Reason.RENEW_CERTIFICATE
        if kind != "company" and leaf.expires_at - leaf.issued_at > (self.tls.days + 1) * DAY:
            return Reason.SHORTER_LIFE
        return None
