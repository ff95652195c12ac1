"""Certificates that a host has given up, and what still vouches for them."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from keystore.fingerprint import fingerprint
from provision.model.desired import Desired
from provision.pki.certificates import described, is_signed_by
from provision.state.schema import Deployment, ExternalCA, StateView

if TYPE_CHECKING:
    from keystore.describing import Certificate


def belongs_to(certificate: bytes, owners: Collection[str]) -> bool:
    """By the name that it bears, or by its fingerprint."""
    found = described(certificate)
    if found is None:
        return False
    common_names = (part[3:] for part in found.subject.lower().split(",") if part.startswith("cn="))
    return any(
        name in owners for name in (found.fingerprint, *map(str.lower, found.dns_names), *common_names)
    )


def found_certificates(state: StateView, host: str) -> list[str]:
    """Its own from before our time, which the others may trust though it was never taken over."""
    owners = host, state.deployments.get(host, Deployment()).found_leaf
    return [
        name
        for name, anchor in state.anchors.items()
        if anchor.kind == "inherited" and belongs_to(anchor.certificate, owners)
    ]


def external_cas(desired: Desired, state: StateView, host: str) -> tuple[ExternalCA, ...]:
    """CAs that are not ours to replace, under which the other hosts go on accepting it."""
    record, deployment = state.hosts[host], state.deployments.get(host, Deployment())
    chains = [leaf.chain for leaf in (record.leaf, record.next_leaf) if leaf]
    chains += [deployment.found_chain] if deployment.found_chain else []
    # A host that we never looked at may have a certificate from any CA that was there.
    was_seen = any(file.part == "tls" for file in deployment.files.values())
    is_unknown = not deployment.found_chain and (bool(deployment.found_leaf) or not was_seen)
    found = []
    for certificate, authority, is_inherited in _kept_authorities(desired, state, host):
        leaves = [described(chain[0]) for chain in chains if _leads_to(chain, certificate)]
        if ends := [leaf.not_after for leaf in leaves if leaf]:
            found.append(ExternalCA(authority.fingerprint, authority.subject, max(ends)))
        elif is_unknown and is_inherited and authority.is_ca:
            found.append(
                ExternalCA(authority.fingerprint, authority.subject, authority.not_after, is_sure=False)
            )
    return tuple(found)


def _leads_to(chain: tuple[bytes, ...], anchor: bytes) -> bool:
    return any(each == anchor or is_signed_by(each, anchor) for each in chain)


def _kept_authorities(
    desired: Desired, state: StateView, host: str
) -> Iterator[tuple[bytes, "Certificate", bool]]:
    inherited = {name for name, each in state.anchors.items() if each.kind == "inherited" and not each.orphan}
    if inherited:
        others = (deployment for other, deployment in state.deployments.items() if other != host)
        inherited &= {name for deployment in others for name in deployment.inherited}
        inherited -= set(found_certificates(state, host))
    kept = [
        each.certificate
        for name, each in state.anchors.items()
        if each.kind == "company" or name in inherited
    ]
    for certificate in dict.fromkeys([*kept, *(desired.tls.roots if desired.tls else ())]):
        if authority := described(certificate):
            yield certificate, authority, fingerprint(certificate) in inherited
