"""Certificates from a company's CA: a request goes into a folder, and the answer is picked up there."""

from collections.abc import Sequence
from pathlib import Path

from keystore import certificates, pem
from keystore.credential import Credential
from keystore.describing import describe, issued_by, key_matches
from keystore.errors import KeystoreError
from keystore.keys import new_key
from provision.engine.run import Run
from provision.model.desired import TlsSettings
from provision.model.errors import ProvisionError
from provision.model.value import Secret

ANSWER_SUFFIXES = (".pem", ".crt", ".cer", ".p7b")


class NotSigned(ProvisionError):
    pass


def signed(
    run: Run,
    tls: TlsSettings,
    name: str,
    dns_names: Sequence[str] = (),
    addresses: Sequence[str] = (),
) -> Credential:
    """With no names, asks for an issuer. The caller deletes the request once it has stored the result."""
    folder, requests = Path(tls.requests), run.records.requests
    if name not in requests:
        requests[name] = Secret(new_key(tls.key))
    key, request = requests[name].value, folder / f"{name}.csr"
    try:
        for answer in (folder / f"{name}{suffix}" for suffix in ANSWER_SUFFIXES):
            returned = pem.read_certificates(answer.read_bytes()) if answer.exists() else []
            if ours := next((each for each in returned if key_matches(key, each)), None):
                _check(answer, ours, {*dns_names, *addresses}, run.clock.now())
                chain = _chain(answer, ours, [*returned, *tls.roots])
                request.unlink(missing_ok=True)
                return Credential(key, chain)
        folder.mkdir(parents=True, exist_ok=True)
        subject = dns_names[0] if dns_names else f"{run.desired.kdc.realm} issuer"
        request.write_bytes(certificates.make_request(key, subject, dns_names, addresses, not dns_names))
    except KeystoreError as error:
        raise NotSigned(f"{answer}: {error}") from None
    except OSError as error:
        raise NotSigned(f"cannot use {error.filename}: {error.strerror}") from None
    raise NotSigned(f"have {request} signed, and save the answer with its chain as {name}.pem beside it")


def _check(answer: Path, certificate: bytes, names: set[str], now: float) -> None:
    found = describe(certificate)
    if missing := names - {*map(str.lower, found.dns_names), *found.ip_addresses}:
        raise NotSigned(f"{answer} lacks the names {', '.join(sorted(missing))}")
    if not names and not found.is_ca:
        raise NotSigned(f"{answer} is not a CA certificate; ask for a subordinate CA")
    if not found.not_before <= now < found.not_after:
        raise NotSigned(f"{answer} has expired, or is not valid yet")


def _chain(answer: Path, certificate: bytes, others: list[bytes]) -> tuple[bytes, ...]:
    chain = [certificate]
    while signer := next((c for c in others if c not in chain and issued_by(chain[-1], c)), None):
        chain.append(signer)
    if len(chain) == 1:
        raise NotSigned(f"{answer} comes without its CA's certificate; append it")
    return tuple(chain)
