"""What clients outside the cluster should trust."""

from keystore import certificates, pem
from keystore.credential import Credential
from provision.model.errors import ProvisionError
from provision.state.records import Records

CRL_DAYS = 30


def trust_pem(records: Records) -> bytes:
    """The roots, or the hosts' own certificates if they are pinned."""
    tops = [root.certificate for root in records.cluster.roots]
    for anchor in records.anchors.values():
        if anchor.kind != "inherited" and not anchor.root:
            tops.append((anchor.certificate, *anchor.chain)[-1])
    if not tops:
        raise ProvisionError("There is no certificate yet. Run `provision apply` or `provision build` first.")
    return pem.certificates_to_pem(dict.fromkeys(tops))


def revocations_pem(records: Records, now: float) -> bytes:
    """Each root's list of retired issuers, and the empty one from each issuer that strict clients need."""
    if not records.cluster.roots:
        raise ProvisionError("Only a root of provision's own has a revocation list.")
    lists = [
        (
            Credential(root.key.value, (root.certificate,)),
            [(int(serial, 16), at) for serial, at in root.revoked],
        )
        for root in records.cluster.roots
    ]
    lists += [(Credential(a.key.value, (a.certificate,)), []) for a in records.anchors.values() if a.key]
    return b"".join(certificates.make_crl(signer, revoked, now, CRL_DAYS) for signer, revoked in lists)
