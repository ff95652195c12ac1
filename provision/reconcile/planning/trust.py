"""Which roots, issuers and host certificates to make, and when to serve them."""

from collections.abc import Iterator, Set

from provision.model.desired import Host, TlsSettings
from provision.model.files import carries_leaf
from provision.model.ledger import ClusterRecord, HostRecord, Leaf, Root
from provision.reconcile.planning.anchors import AnchorPlanner
from provision.reconcile.planning.reloading import check_reloads
from provision.reconcile.planning.stores import has_issuer, may_serve
from provision.reconcile.steps import (
    CLUSTER,
    CloseTrustGoals,
    IssueLeaf,
    MakeIssuer,
    MakeRoot,
    PromoteLeaf,
    Step,
    Wait,
)
from provision.reconcile.world import DAY, World

MARGIN = 90 * DAY  # For a new issuer to reach every host, or a new root every outside client.


def issuer_days(tls: TlsSettings) -> int:
    return max(5 * 365, 2 * tls.days + 365)


def root_days(tls: TlsSettings) -> int:
    return 4 * issuer_days(tls)


def signing_root(cluster: ClusterRecord, now: float) -> Root | None:
    return next((root for root in reversed(cluster.roots) if root.signs_from <= now), None)


class TrustPlanner:
    def __init__(self, world: World, tls: TlsSettings, distrustful: Set[str]) -> None:
        self.world = world
        self.tls = tls
        self.truststores = AnchorPlanner(world, tls, distrustful)
        self.cluster = world.ledger.cluster
        self.anchors = world.ledger.anchors

    def plan(self) -> Iterator[Step | Wait]:
        world = self.world
        hosts = [world.desired.hosts[name] for name in world.facts if name in world.desired.hosts]
        if not hosts:
            return
        authority = list(self._authority()) if has_issuer(self.tls) else []
        yield from authority
        signer = self._signer(bool(authority)) if has_issuer(self.tls) else None
        leaves = [step for host in hosts if (step := self._leaf(host, signer))]
        yield from leaves
        spreading = list(self.truststores.spread())
        yield from spreading
        if world.scope.limit is None and not authority:
            drops = list(self.truststores.drop())
            yield from drops or check_reloads(world, self.tls)
            has_goal = self.cluster.urgent_trust or self.cluster.drop_inherited
            if has_goal and not (drops or leaves or spreading):
                yield CloseTrustGoals(CLUSTER, "")

    def _authority(self) -> Iterator[Step]:
        now, cluster = self.world.now, self.cluster
        issuer, root = self.anchors.get(cluster.issuer), signing_root(cluster, now)
        own_root = self.tls.signed_by == "own-root"
        if own_root and (root is None or root.expires_at < now + MARGIN):
            yield MakeRoot(CLUSTER, "create a root certificate", now)
            yield MakeIssuer(CLUSTER, "create an issuer")
            return
        if own_root and cluster.roots[-1].expires_at < now + issuer_days(self.tls) * DAY + MARGIN:
            yield MakeRoot(CLUSTER, "publish the next root certificate", now + MARGIN)
        if issuer is None:
            yield MakeIssuer(CLUSTER, "create an issuer")
        elif cluster.replace_issuer or issuer.root != (root.fingerprint if own_root and root else ""):
            yield MakeIssuer(CLUSTER, "replace the issuer")
        # A company may give our issuer a short life; a leaf then simply ends with it.
        elif issuer.expires_at < now + MARGIN + (self.tls.days * DAY if own_root else 0):
            yield MakeIssuer(CLUSTER, "renew the issuer")

    def _signer(self, is_being_replaced: bool) -> str:
        """The newest issuer that every host trusts, so that a new node need not wait for a rotation."""
        trusted = [
            (anchor.generation, name)
            for name, anchor in self.anchors.items()
            if anchor.kind == "issuer" and anchor.spread and anchor.expires_at > self.world.now
        ]
        return max(trusted)[1] if trusted else "" if is_being_replaced else self.cluster.issuer

    def _leaf(self, host: Host, signer: str | None) -> Step | None:
        if not any(map(carries_leaf, host.files)):
            return None
        record = self.world.ledger.hosts.get(host.name) or HostRecord(host.access)
        newest = record.next_leaf or record.leaf
        reason = "as asked" if record.reissue else self._why_not(newest, host, signer)
        if reason is not None:
            return IssueLeaf(host.name, f"issue certificate {reason}".strip(), signer)
        if record.next_leaf and may_serve(self.world, host.name, record.next_leaf):
            return PromoteLeaf(host.name, "serve the new certificate" if record.leaf else "")
        return None

    def _why_not(self, leaf: Leaf | None, host: Host, signer: str | None) -> str | None:
        if leaf is None:
            return ""
        anchor, now = self.anchors.get(leaf.anchor), self.world.now
        kind = "issuer" if has_issuer(self.tls) else "pinned" if self.tls.trust == "pinned" else "company"
        if anchor is None or anchor.kind != kind or (signer and leaf.anchor != signer):
            return "under the new issuer" if signer else "for the trust mode"
        if set(leaf.names) != {*host.dns_names, *host.ip_addresses}:
            return "for changed names"
        if leaf.key_kind != self.tls.key:
            return "for a changed key type"
        can_be_extended = kind != "issuer" or anchor.expires_at > leaf.expires_at
        if now > leaf.expires_at - (leaf.expires_at - leaf.issued_at) / 3 and can_be_extended:
            return "to renew it"
        if kind != "company" and leaf.expires_at - leaf.issued_at > (self.tls.days + 1) * DAY:
            return "for a shorter life"
        return None
