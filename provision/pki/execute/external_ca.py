"""Certificates from a company's CA: by `tls.sign_command`, or by requests and answers in a folder."""

from collections.abc import Sequence
from pathlib import Path

from keystore import certificates, paths, pem
from keystore.credential import Credential
from keystore.describing import describe, key_matches
from keystore.errors import KeystoreError
from keystore.keys import new_key
from provision.engine.run import Run
from provision.engine.steps import NextStep
from provision.inventory.source import read_limited
from provision.model.desired import TlsSettings
from provision.model.errors import UsageError
from provision.model.observed import MOST_SKEW_SECONDS
from provision.model.value import Secret
from provision.pki import answers
from provision.pki.domains import names_of
from provision.pki.execute.sign_command import ISSUER, NotSigned, Request, SignCommand
from provision.pki.plan import issuer_days

ANSWER_SUFFIXES = (".pem", ".crt", ".cer", ".der", ".p7b", ".p7c")


class CompanyCA:
    def __init__(self, run: Run, tls: TlsSettings) -> None:
        self.run = run
        self.tls = tls
        self._command = SignCommand(tls)
        self._folder = Path(tls.requests)
        self._chain_in_use = self._newest_chain() if run.dry_run else ()

    def by_command(self, request: Request, key: bytes) -> Credential:
        """For a host it may run in any thread."""
        days, clock = issuer_days(self.tls) if request is ISSUER else self.tls.days, self.run.clock
        if self.run.dry_run:
            return self._stand_in(request, key, days)
        answer = self._command.answer(self._pem(request, key), request.name, days)
        try:
            returned = pem.read_certificates(answer)
            early = max(describe(each).not_before for each in returned) - clock.now()
            if 0 < early <= MOST_SKEW_SECONDS:  # The CA does not backdate, and its clock is a little ahead.
                clock.sleep(early)
            return self._accepted(request, key, returned)
        except KeystoreError as error:
            raise NotSigned(f"the answer of `tls.sign_command` was refused: {error}") from None

    def by_hand(self, request: Request) -> Credential:
        requests, file = self.run.records.requests, self._folder / f"{request.name}.csr"
        if request.name not in requests:
            requests[request.name] = Secret(new_key(request.key_kind or self.tls.key))
        key = requests[request.name].value
        try:
            if not self.run.dry_run:
                self._folder.mkdir(parents=True, exist_ok=True)
                file.write_bytes(self._pem(request, key))
            if credential := self._answered(request, key):
                return credential
        except OSError as error:
            raise NotSigned(f"cannot use {error.filename}: {error.strerror}") from None
        answer = file.with_suffix(".pem")
        raise NotSigned(NextStep(f"have {file} signed, and save the answer with its chain as {answer}"))

    def close(self, request: Request) -> None:
        """Forgets a request that was left for a person, once its subject has a certificate."""
        if self.run.records.requests.pop(request.name, None) and not self.run.dry_run:
            (self._folder / f"{request.name}.csr").unlink(missing_ok=True)

    def check_constraints(self, credential: Credential) -> None:
        """For a certificate from our issuer, whose names the CAs above may limit."""
        try:
            if paths.constrains_names(credential.chain[1:]):
                paths.check_server(credential.chain, self.run.clock.now())
        except KeystoreError as error:
            raise NotSigned(
                f"{error}. Correct its names, or get another issuer with `provision rotate ca`"
            ) from None

    def _answered(self, request: Request, key: bytes) -> Credential | None:
        """All the files of that name are one answer: a CA may give the certificate and its chain apart."""
        files = (self._folder / f"{request.name}{suffix}" for suffix in ANSWER_SUFFIXES)
        returned, unreadable = {}, []
        for file in filter(Path.exists, files):
            try:
                returned[file] = pem.read_certificates(read_limited(file))
            except (KeystoreError, UsageError) as error:
                unreadable.append(f"{file}: {error}")
        ours = [file for file, found in returned.items() if any(key_matches(key, each) for each in found)]
        try:
            if ours:
                return self._accepted(request, key, [each for found in returned.values() for each in found])
        except KeystoreError as error:
            unreadable.append(f"{ours[0]} was refused: {error}")
        if unreadable:
            raise NotSigned(". ".join(unreadable))
        return None

    def _accepted(self, request: Request, key: bytes, returned: list[bytes]) -> Credential:
        now, names = self.run.clock.now(), [*request.dns_names, *request.addresses]
        credential = answers.accepted(key, [*returned, *self.tls.roots], names, now)
        if request is ISSUER:
            answers.check_issuer(credential, self._names_to_serve(), now)
        return credential

    def _names_to_serve(self) -> list[tuple[Sequence[str], Sequence[str]]]:
        """Those in use, so that one new host outside the CA's limits does not hold up all the others."""
        hosts, records = [h for h in self.run.desired.hosts.values() if names_of(h)], self.run.records.hosts
        leaves = [
            describe(leaf.chain[0]) for h in hosts if h.name in records and (leaf := records[h.name].leaf)
        ]
        return [(each.dns_names, each.ip_addresses) for each in leaves] or [((h.name,), ()) for h in hosts]

    def _pem(self, request: Request, key: bytes) -> bytes:
        name = f"{self.run.desired.kdc.realm} issuer" if request is ISSUER else request.name
        return certificates.make_request(
            key, name, request.dns_names, request.addresses, request is ISSUER, self.tls.subject
        )

    def _newest_chain(self) -> tuple[bytes, ...]:
        anchors, hosts = self.run.records.anchors, self.run.records.hosts.values()
        leaves = [
            leaf for host in hosts for leaf in (host.leaf, host.next_leaf) if leaf and leaf.anchor in anchors
        ]
        signed = [leaf for leaf in leaves if anchors[leaf.anchor].kind == "company"]
        return max(signed, key=lambda leaf: leaf.issued_at).chain[1:] if signed else ()

    def _stand_in(self, request: Request, key: bytes, days: int) -> Credential:
        """What a preview takes the answer to be: as asked for, and from the same CA as the last."""
        now = self.run.clock.now()
        root = certificates.make_root("preview", new_key("ec-p256"), now, days)
        if request is ISSUER:
            return Credential(
                key, (*certificates.make_issuer("preview", key, root, now, days).chain, *root.chain)
            )
        leaf, *chain = (
            certificates.Signer(root).issue(key, request.dns_names, request.addresses, now, days).chain
        )
        return Credential(key, (leaf, *(self._chain_in_use or chain)))
