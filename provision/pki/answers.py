"""Judges what a company's CA has answered, before it replaces anything."""

from collections.abc import Collection, Sequence

from keystore import paths
from keystore.certificates import Signer
from keystore.credential import Credential
from keystore.describing import describe, key_matches
from keystore.errors import KeystoreError
from keystore.keys import new_key


def accepted(key: bytes, returned: Sequence[bytes], names: Collection[str], now: float) -> Credential:
    """The key with a chain that Java and OpenSSL accept. With no `names` it is to be an issuer."""
    faults = []
    ours = [each for each in dict.fromkeys(returned) if key_matches(key, each)]
    for certificate in sorted(ours, key=lambda each: -describe(each).not_after):
        try:
            _check_holder(certificate, names)
            path = paths.best_path(certificate, list(dict.fromkeys(returned)), now)
            if names:
                paths.check_server(path, now)
            return Credential(key, path)
        except KeystoreError as error:
            faults.append(error)
    raise faults[0] if faults else KeystoreError("it holds no certificate for the key in the request")


def check_issuer(
    issuer: Credential, hosts: Sequence[tuple[Sequence[str], Sequence[str]]], now: float
) -> None:
    """By a trial certificate for each host's DNS names and addresses; one will do if no CA limits names."""
    signer, key = Signer(issuer), new_key("ec-p256")
    for dns_names, addresses in hosts if paths.constrains_names(issuer.chain) else hosts[:1]:
        paths.check_server(signer.issue(key, dns_names, addresses, now, 1).chain, now)


def _check_holder(certificate: bytes, names: Collection[str]) -> None:
    found = describe(certificate)
    if missing := set(names) - {*map(str.lower, found.dns_names), *found.ip_addresses}:
        raise KeystoreError(f"it lacks the names {', '.join(sorted(missing))}")
    if not names and not found.is_ca:
        raise KeystoreError("it is not a CA certificate; ask for a subordinate CA")
    if names and found.is_ca:
        raise KeystoreError("it is a CA certificate, with which this host could pose as any other")
