"""Steps that make and drop certificates. They change only the state; files follow in a later wave."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from keystore import certificates
from keystore.certificates import Signer
from keystore.credential import Credential
from keystore.describing import describe
from keystore.fingerprint import fingerprint
from keystore.keys import new_key
from provision.engine.run import Run
from provision.engine.steps import (
    CLUSTER,
    CloseTrustGoals,
    DropAnchors,
    InheritTrust,
    IssueLeaf,
    MakeIssuer,
    MakeRoot,
    MarkDistributed,
    PromoteLeaf,
    Step,
)
from provision.model.desired import Host, TlsSettings
from provision.model.value import Secret, replace
from provision.pki.certificates import made_by_provision, revoking
from provision.pki.execute.external_ca import NotSigned, signed
from provision.pki.plan import issuer_days, root_days, signing_root
from provision.state.schema import Anchor, Leaf, Root

ISSUER_REQUEST = "issuer"
Sign = Callable[[bytes, Sequence[str], Sequence[str], float, int], Credential]


class TrustExecutor:
    def __init__(self, run: Run, tls: TlsSettings) -> None:
        self.run = run
        self.records = run.records
        self.tls = tls
        self.now = run.clock.now()
        self.unsigned: dict[str, str] = {}  # The subjects that wait for a company CA, and what to do.
        self._signers: dict[str, Signer] = {}
        self._credentials: dict[str, Future[Credential]] = {}

    @contextmanager
    def executing(self, steps: Sequence[Step]) -> Iterator[None]:
        """Makes hosts' keys and certificates meanwhile, and carries the steps out at the end."""
        # The search for RSA's primes releases the GIL; little else here does.
        threads = ThreadPoolExecutor(os.cpu_count() if self.tls.key.startswith("rsa") else 1)
        try:
            for step in steps:
                if isinstance(step, IssueLeaf) and (sign := self._signing(step.issuer)):
                    host = self.run.desired.hosts[step.subject]
                    self._credentials[host.name] = threads.submit(self._new_credential, host, sign)
            yield
            self.execute(steps)
        finally:
            threads.shutdown(cancel_futures=True)

    def execute(self, steps: Sequence[Step]) -> None:
        with self.records.transaction():
            for step in steps:
                try:
                    self._execute(step)
                except NotSigned as error:
                    self.unsigned[step.subject] = str(error)

    def _signing(self, issuer: str | None) -> Sign | None:
        """None where a company CA has to act first."""
        if issuer is None:
            return certificates.self_signed if self.tls.trust == "pinned" else None
        if not issuer and CLUSTER in self.unsigned:
            return None
        return self._signer(issuer or self.records.cluster.issuer).issue

    def _new_key(self) -> bytes:
        return new_key("ec-p256" if self.run.dry_run else self.tls.key)  # RSA's are slow to find.

    def _new_credential(self, host: Host, sign: Sign) -> Credential:
        key = self._new_key()
        return sign(key, host.dns_names, host.ip_addresses, self.now, self.tls.days)

    def _execute(self, step: Step) -> None:
        records = self.records
        match step:
            case MakeRoot():
                self._make_root(step.signs_from)
            case MakeIssuer():
                self._make_issuer()
            case IssueLeaf():
                self._issue(self.run.desired.hosts[step.subject], step.issuer)
            case PromoteLeaf():
                host = records.hosts[step.subject]
                records.hosts[step.subject] = replace(host, leaf=host.next_leaf, next_leaf=None)
            case InheritTrust():
                self._inherit(step.subject, step.certificates)
            case MarkDistributed():
                for name in step.anchors:
                    records.anchors[name] = replace(records.anchors[name], distributed=True)
            case DropAnchors():
                self._drop(step.anchors)
            case CloseTrustGoals():
                records.cluster = replace(records.cluster, urgent_trust=False, drop_inherited=False)

    def _name(self, role: str) -> str:
        return f"{self.run.desired.kdc.realm} {role}"

    def _make_root(self, signs_from: float) -> None:
        key = self._new_key()
        (made,) = certificates.make_root(self._name("root"), key, self.now, root_days(self.tls)).chain
        root = Root(made, fingerprint(made), Secret(key), signs_from, describe(made).not_after)
        self.records.cluster = replace(self.records.cluster, roots=(*self.records.cluster.roots, root))

    def _make_issuer(self) -> None:
        root = signing_root(self.records.cluster, self.now) if self.tls.signed_by == "own-root" else None
        if root:
            key, signer = self._new_key(), Credential(root.key.value, (root.certificate,))
            issuer = certificates.make_issuer(
                self._name("issuer"), key, signer, self.now, issuer_days(self.tls)
            )
        else:
            issuer = signed(self.run, self.tls, ISSUER_REQUEST)
            del self.records.requests[ISSUER_REQUEST]
        made, *chain = issuer.chain
        anchor = Anchor(made, "issuer", describe(made).not_after, key=Secret(issuer.key), chain=tuple(chain))
        name = self._add(replace(anchor, root=root.fingerprint if root else ""))
        self.records.cluster = replace(self.records.cluster, issuer=name, replace_issuer=False)

    def _add(self, anchor: Anchor) -> str:
        name, known = fingerprint(anchor.certificate), self.records.anchors
        if name not in known or known[name].kind == "inherited":
            cluster = self.records.cluster
            self.records.cluster = replace(cluster, generation=cluster.generation + 1)
            known[name] = replace(anchor, generation=cluster.generation + 1)
        return name

    def _issue(self, host: Host, issuer: str | None) -> None:
        if issuer is not None:
            anchor = issuer or self.records.cluster.issuer
            if not issuer and CLUSTER in self.unsigned:
                raise NotSigned(f"its certificate waits for the issuer of {CLUSTER}")
            credential = self._credentials.pop(host.name).result()
        else:
            is_pinned = self.tls.trust == "pinned"
            if is_pinned:
                credential = self._credentials.pop(host.name).result()
            else:
                credential = signed(self.run, self.tls, host.name, host.dns_names, host.ip_addresses)
                del self.records.requests[host.name]
            top = credential.chain[-1]
            anchor = self._add(Anchor(top, "pinned" if is_pinned else "company", describe(top).not_after))
        leaf = Leaf(
            key=Secret(credential.key),
            chain=credential.chain,
            fingerprint=fingerprint(credential.chain[0]),
            anchor=anchor,
            names=(*host.dns_names, *host.ip_addresses),
            key_kind=self.tls.key,
            issued_at=self.now,
            expires_at=describe(credential.chain[0]).not_after,
        )
        self.records.hosts[host.name] = replace(self.records.hosts[host.name], next_leaf=leaf, reissue=False)

    def _signer(self, name: str) -> Signer:
        if name not in self._signers:
            issuer = self.records.anchors[name]
            assert issuer.key is not None
            self._signers[name] = Signer(Credential(issuer.key.value, (issuer.certificate, *issuer.chain)))
        return self._signers[name]

    def _inherit(self, host: str, found: tuple[bytes, ...]) -> None:
        names = [fingerprint(certificate) for certificate in found]
        for name, certificate in zip(names, found, strict=True):
            if name not in self.records.anchors:
                orphan = bool(made_by_provision([certificate]))
                self.records.anchors[name] = Anchor(certificate, "inherited", 0, orphan=orphan)
        # Here is a host that may lack our anchors, whatever was true of the others.
        for name, anchor in self.records.anchors.items():
            if anchor.distributed:
                self.records.anchors[name] = replace(anchor, distributed=False)
        deployment = self.run.deployment(host)
        self.records.deployments[host] = replace(
            deployment, inherited=tuple(sorted({*deployment.inherited, *names}))
        )

    def _drop(self, names: tuple[str, ...]) -> None:
        records = self.records
        issuers = []
        for name in names:
            anchor = records.anchors.pop(name)
            if anchor.kind != "inherited":
                records.former_anchors[name] = self.now
            if anchor.root or anchor.orphan:
                issuers.append(anchor.certificate)
        signing = signing_root(records.cluster, self.now)
        in_use = {anchor.root for anchor in records.anchors.values()}
        kept = [
            r
            for r in revoking(records.cluster.roots, issuers, self.now)
            if r.fingerprint in in_use or (signing and r.signs_from >= signing.signs_from)
        ]
        records.cluster = replace(records.cluster, roots=tuple(kept))
