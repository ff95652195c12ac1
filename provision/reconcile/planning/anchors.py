"""What truststores hold.

Every certificate has an anchor: its issuer or, if pinned, itself. It is served only once every host trusts
that anchor, and an anchor is dropped only once no host serves under it. Renewing, changing the issuer or the
trust mode, removing a node and taking over a cluster all follow from these two rules.
"""

from collections.abc import Iterator, Set
from functools import cached_property

from keystore.fingerprint import fingerprint
from provision.model.desired import TlsSettings
from provision.model.files import carries_leaf, carries_trust
from provision.model.ledger import Anchor
from provision.reconcile.planning.stores import has_issuer, is_signed_by
from provision.reconcile.planning.wording import naming, undelivered
from provision.reconcile.steps import CLUSTER, CheckPorts, DropAnchors, SpreadAnchors, Step, Wait
from provision.reconcile.world import DAY, World

LAST_CALL = 0.02  # With this much of a certificate's life left, its successor waits for no host that is down.


class AnchorPlanner:
    def __init__(self, world: World, tls: TlsSettings, distrustful: Set[str]) -> None:
        self.world = world
        self.tls = tls
        self.distrustful = distrustful  # Hosts whose truststores are not yet as they should be.
        self.cluster = world.ledger.cluster
        self.anchors = world.ledger.anchors

    def spread(self) -> Iterator[Step | Wait]:
        world = self.world
        unspread = [
            name for name, each in self.anchors.items() if not each.spread and each.kind != "inherited"
        ]
        if not unspread:
            return
        if not world.delivered and len(unspread) < len(self.anchors):
            yield undelivered(CLUSTER)
            return
        taking_over = any(anchor.kind == "inherited" for anchor in self.anchors.values())
        judges = [host for host in self._active if self._has_truststore(host, taking_over)]
        if self._is_last_call():
            judges = [host for host in judges if not world.is_down(host)]
        newest = max(self.anchors[name].generation for name in unspread)
        behind = [h for h in judges if h in self.distrustful or world.delivery(h).trusts_through < newest]
        times = [world.delivery(host).trusting_since + self.tls.reload_seconds for host in judges]
        if behind:
            yield Wait(CLUSTER, f"new certificates wait until they are trusted by {naming(behind)}")
        elif times and world.now < max(times):
            yield Wait(CLUSTER, "daemons are reloading their truststores", max(times))
        else:
            yield SpreadAnchors(CLUSTER, "", tuple(unspread))

    def drop(self) -> Iterator[Step | Wait]:
        world, spare = self.world, self._spare()
        if not spare:
            return
        users = {name: self._users_of(name, anchor) for name, anchor in spare.items()}
        if laggards := {host for hosts in users.values() for host in hosts}:
            yield Wait(CLUSTER, f"old certificates stay trusted until {naming(laggards)} can be moved")
        unused = {name: anchor for name, anchor in spare.items() if not users[name]}
        if not unused:
            return
        last_moved = max((world.delivery(host).serving_since for host in self._servers), default=0)
        reloaded = last_moved + self.tls.reload_seconds
        with_ports = tuple(h for h in self._servers if h in world.facts and world.desired.hosts[h].tls_ports)
        if not world.delivered:
            yield undelivered(CLUSTER)
        elif world.now < reloaded:
            yield Wait(CLUSTER, "daemons are reloading their keystores", reloaded)
        elif world.served is None and with_ports:
            yield CheckPorts(CLUSTER, "check that no daemon serves an old certificate", with_ports)
        else:
            yield from self._drop_unserved(unused, patience=reloaded + self.tls.reload_seconds)

    @cached_property
    def _active(self) -> list[str]:
        world, urgent = self.world, self.cluster.urgent_trust
        return [h for h in world.members() if not world.is_offline(h) and not (urgent and world.is_down(h))]

    @cached_property
    def _servers(self) -> list[str]:
        hosts = self.world.desired.hosts
        return [host for host in self._active if host in hosts and any(map(carries_leaf, hosts[host].files))]

    @cached_property
    def _not_taken_over(self) -> list[str]:
        world = self.world
        return [host for host in self._servers if not world.delivery(host).serving or host not in world.facts]

    def _is_last_call(self) -> bool:
        records = (self.world.ledger.hosts.get(host) for host in self.world.facts)
        soon = self.world.now + self.tls.days * DAY * LAST_CALL
        return any(record and record.leaf and record.leaf.expires_at < soon for record in records)

    def _has_truststore(self, host: str, taking_over: bool) -> bool:
        world = self.world
        if world.delivery(host).trusts_through:
            return True
        if host not in world.facts or host not in world.desired.hosts:
            return taking_over or any(file.part == "tls" for file in world.delivery(host).files.values())
        present = world.facts[host].files
        return any(carries_trust(file) and file.path in present for file in world.desired.hosts[host].files)

    def _spare(self) -> dict[str, Anchor]:
        """Those that are on their way out."""
        world, records = self.world, self.world.ledger.hosts
        members = [host for host in world.members() if host in records]
        wanted = {self.cluster.issuer} if has_issuer(self.tls) else set()
        for host in members:
            held = {leaf.anchor for leaf in (records[host].leaf, records[host].next_leaf) if leaf}
            held |= {world.delivery(host).serving} if held else set()
            wanted |= {name for name in held if name in self.anchors and self.anchors[name].kind != "issuer"}
        old_leaves = {world.delivery(host).found_leaf for host in members}

        def stays(name: str, anchor: Anchor) -> bool:
            if anchor.kind != "inherited":
                return name in wanted
            # A CA that was trusted before our time may vouch for more than this cluster.
            return not (name in old_leaves or anchor.orphan or self.cluster.drop_inherited)

        return {name: anchor for name, anchor in self.anchors.items() if not stays(name, anchor)}

    def _users_of(self, name: str, anchor: Anchor) -> list[str]:
        world, records = self.world, self.world.ledger.hosts
        if anchor.kind == "pinned":
            return []  # Its host would have kept it from being spare.
        if anchor.kind == "inherited":
            return self._not_taken_over
        return [
            host
            for host in self._active
            if host in records and (leaf := records[host].leaf) is not None
            if name in (leaf.anchor, world.delivery(host).serving) or host not in world.facts
        ]

    def _drop_unserved(self, unused: dict[str, Anchor], patience: float) -> Iterator[Step | Wait]:
        in_use: set[str] = set()
        until = self.world.now + 1 if self.world.now < patience else None
        for host, ports in (self.world.served or {}).items():
            for port, certificate in ports.items():
                if under := self._anchors_of(host, certificate, unused):
                    # With a certificate stolen, a daemon that cannot reload does not keep it trusted.
                    in_use.update(() if self.cluster.urgent_trust else under)
                    yield Wait(
                        host, f"port {port} still serves the old certificate; restart that daemon", until
                    )
        if droppable := tuple(name for name in unused if name not in in_use):
            yield DropAnchors(CLUSTER, "stop trusting old certificates", droppable)

    def _anchors_of(self, host: str, certificate: bytes, among: dict[str, Anchor]) -> list[str]:
        served, leaf = fingerprint(certificate), self.world.ledger.hosts[host].leaf
        if leaf and served == leaf.fingerprint:
            return []
        if served in among:
            return [served]
        signers = {name: each.certificate for name, each in among.items() if each.kind != "pinned"}
        return [name for name, signer in signers.items() if is_signed_by(certificate, signer)]
