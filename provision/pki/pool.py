"""The pool of issuers: which of them signs for a host, which have to go, and how many to make.

Java never checks revocation, so distrusting a host means dropping its issuer. Hosts are therefore spread
over several issuers, and truststores also hold spares. When an issuer goes, only its hosts move, and they
move to the oldest spare, which even a process that read its truststore long ago knows.

An issuer that is not pooled signs for every host. That is the one from a company's CA, which would have to
sign and revoke each spare. It is also the one from a release before 0.4.0, which stays until something
replaces it, as the processes that were started under that release know no other.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property

from keystore.der import start_of_validity
from provision.engine.clocks import is_confirmed
from provision.engine.reasons import Reason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import CLUSTER, MakeIssuer
from provision.model.desired import TlsSettings
from provision.model.observed import MOST_SKEW_SECONDS
from provision.pki.roots import signing_root
from provision.state.schema import Anchor, ClusterRecord, Leaf, Root

IN_USE = 16
POOL_SIZE = 3 * IN_USE  # The spares last for as many removals as are in use, and then for a `rotate ca`.
MARGIN = 90 * DAY  # For a new issuer to reach every host, or a new root every outside client.
NOTICE = 180 * DAY  # Issuers that age have their successors in truststores so long before they go.


def is_asked_to_go(cluster: ClusterRecord, name: str, issuer: Anchor) -> bool:
    return issuer.retiring or (not issuer.pooled and (name != cluster.issuer or cluster.replace_issuer))


def generation_needed(snapshot: Snapshot) -> int:
    """A process whose truststore is older has to restart: it lacks an anchor in use, or has few spares."""
    anchors, tls = snapshot.state.anchors.values(), snapshot.desired.tls
    reserve = Pool(snapshot, tls).reserve() if tls else ()
    return max((each.generation for each in (*reserve, *(a for a in anchors if not a.spare))), default=0)


class Pool:
    def __init__(self, snapshot: Snapshot, tls: TlsSettings) -> None:
        self.snapshot = snapshot
        self.tls = tls
        state = snapshot.state
        self.root = signing_root(state, snapshot.now) if tls.has_own_root else None
        # The one that signs, and the one that is only published so far.
        self._roots = [
            root for root in state.cluster.roots if self.root and root in (self.root, state.cluster.roots[-1])
        ]
        issuers = (each for each in state.anchors.items() if each[1].kind == "issuer")
        self._issuers = dict(sorted(issuers, key=lambda each: each[1].generation))
        self.kept = {name: each for name, each in self._issuers.items() if self._stays(name, each)}
        signer = self.root.fingerprint if self.root else ""
        self._usable = [name for name, each in self.kept.items() if each.root == signer]
        self._trusted = {name for name, each in self._issuers.items() if each.distributed}

    def top_up(self) -> Iterator[MakeIssuer]:
        if not self.root:
            if not self._usable:
                yield MakeIssuer(CLUSTER, self._why_none_is_usable())
            return
        scope = self.snapshot.scope
        has_pool = any(each.pooled for each in self._issuers.values())
        if self._usable and not has_pool and self._roots == [self.root]:
            if scope.whole:  # It changes every truststore, and so may run every `on_change` command.
                yield MakeIssuer(CLUSTER, Reason.START_POOL, POOL_SIZE)
            return
        for root in self._roots if scope.limit is None or not self._usable else ():
            count = len(self._lasting(root))
            # An issuer is replaced as it is dropped. So truststores change only once, and an old state that
            # finds the new spare in them knows that it is old.
            retiring = sum(each.retiring and each.root == root.fingerprint for each in self._issuers.values())
            if (missing := POOL_SIZE - count - (retiring if count >= IN_USE else 0)) > 0:
                reason = Reason.ADD_SPARES if count else Reason.CREATE_POOL
                yield MakeIssuer(CLUSTER, reason, missing, is_for_next_root=root != self.root)

    def awaited(self) -> list[str]:
        """The spare for which the hosts of a retiring issuer wait, if they have nowhere else to go."""
        return self._usable[:1] if self._trusted.isdisjoint(self._usable) else []

    def reserve(self) -> Iterator[Anchor]:
        """The spares that every process should know: enough for a `rotate ca`."""
        for root in self._roots:
            yield from [each for each in self._lasting(root) if each.spare][:IN_USE]

    def not_valid_yet(self) -> list[Anchor]:
        """Those that we made and that stay, as no host has shown that our clock was wrong then."""
        return [each for each in self.kept.values() if each.root and self._is_early(each)]

    def count_as_trusted(self, names: Collection[str]) -> None:
        self._trusted.update(names)

    def signer_for(self, leaf: Leaf | None) -> str:
        """Ask once for each host. Empty while there is no issuer yet."""
        own = leaf.anchor if leaf else ""
        if own in self._usable:
            return own
        # Neither a renewal nor a new host waits for a rotation that has stalled.
        if self._stopgaps and self._trusted.isdisjoint(self._usable):
            return own if own in self._stopgaps and self._issuers[own].pooled else self._stopgaps[-1]
        if not self._load:
            return ""
        chosen = min(self._load, key=self._load.__getitem__)
        self._load[chosen] += 1
        return chosen

    @cached_property
    def _stopgaps(self) -> list[str]:
        return [
            name
            for name, each in self._issuers.items()
            if name in self._trusted and not each.spare and each.expires_at > self.snapshot.now
        ]

    @cached_property
    def _load(self) -> dict[str, int]:
        """The issuers that may take a host, oldest first, and how many hosts each has."""
        issuers = self._issuers
        names = [name for name in self._usable if name in self._trusted] or self._usable
        names = [name for name in names if not issuers[name].pooled] or names
        leaves = (record.next_leaf or record.leaf for record in self.snapshot.state.hosts.values())
        hosts = Counter(leaf.anchor for leaf in leaves if leaf)
        return {name: hosts[name] for name in sorted(names, key=lambda name: issuers[name].spare)[:IN_USE]}

    def _stays(self, name: str, issuer: Anchor) -> bool:
        snapshot = self.snapshot
        if not self.tls.has_issuer or is_asked_to_go(snapshot.state.cluster, name, issuer):
            return False
        if not self.root:
            return not issuer.root and not self._is_ending(issuer, None)
        root = next((each for each in self._roots if each.fingerprint == issuer.root), None)
        if root is None or self._is_ending(issuer, root):
            return False
        return not (self._is_early(issuer) and self._is_clock_confirmed)

    def _is_early(self, issuer: Anchor) -> bool:
        now = self.snapshot.now
        return issuer.issued_at > now and is_in_the_future(issuer.certificate, now)

    @cached_property
    def _is_clock_confirmed(self) -> bool:
        return is_confirmed(self.snapshot.facts)

    def _is_ending(self, issuer: Anchor, root: Root | None, notice: float = 0) -> bool:
        left = issuer.expires_at - self.snapshot.now
        if root is None:  # A company may give our issuer a short life; a leaf then simply ends with it.
            return left < min(MARGIN, (issuer.expires_at - issuer.issued_at) / 3)
        return left < MARGIN + self.tls.days * DAY + notice and issuer.expires_at < root.expires_at

    def _lasting(self, root: Root) -> list[Anchor]:
        ours = (each for each in self.kept.values() if each.pooled and each.root == root.fingerprint)
        return [each for each in ours if not self._is_ending(each, root, NOTICE)]

    def _why_none_is_usable(self) -> Reason:
        cluster = self.snapshot.state.cluster
        if not self._issuers:
            return Reason.CREATE_ISSUER
        last = self._issuers.get(cluster.issuer)
        is_unwanted = last is None or last.root or is_asked_to_go(cluster, cluster.issuer, last)
        return Reason.REPLACE_ISSUER if is_unwanted else Reason.RENEW_ISSUER


def is_in_the_future(certificate: bytes, now: float) -> bool:
    return start_of_validity(certificate) > now + MOST_SKEW_SECONDS
