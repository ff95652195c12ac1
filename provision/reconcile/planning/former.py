"""Certificates that a host has given up, and what still vouches for them."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from keystore.fingerprint import fingerprint
from provision.model.desired import Desired
from provision.model.ledger import Delivery, Ledger, Voucher
from provision.reconcile.planning.stores import described, is_signed_by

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


def found_certificates(ledger: Ledger, host: str) -> list[str]:
    """Its own from before our time, which the others may trust though it was never taken over."""
    owners = host, ledger.deliveries.get(host, Delivery()).found_leaf
    return [
        name
        for name, anchor in ledger.anchors.items()
        if anchor.kind == "inherited" and belongs_to(anchor.certificate, owners)
    ]


def vouchers(desired: Desired, ledger: Ledger, host: str) -> tuple[Voucher, ...]:
    """CAs that are not ours to replace, under which the other hosts go on accepting it."""
    record, delivery = ledger.hosts[host], ledger.deliveries.get(host, Delivery())
    chains = [leaf.chain for leaf in (record.leaf, record.next_leaf) if leaf]
    chains += [delivery.found_chain] if delivery.found_chain else []
    # A host that we never looked at may have a certificate from any CA that was there.
    was_seen = any(file.part == "tls" for file in delivery.files.values())
    is_unknown = not delivery.found_chain and (bool(delivery.found_leaf) or not was_seen)
    found = []
    for certificate, authority, is_inherited in _kept_authorities(desired, ledger, host):
        leaves = [described(chain[0]) for chain in chains if _leads_to(chain, certificate)]
        if ends := [leaf.not_after for leaf in leaves if leaf]:
            found.append(Voucher(authority.fingerprint, authority.subject, max(ends)))
        elif is_unknown and is_inherited and authority.is_ca:
            found.append(
                Voucher(authority.fingerprint, authority.subject, authority.not_after, is_sure=False)
            )
    return tuple(found)


def _leads_to(chain: tuple[bytes, ...], anchor: bytes) -> bool:
    return any(each == anchor or is_signed_by(each, anchor) for each in chain)


def _kept_authorities(
    desired: Desired, ledger: Ledger, host: str
) -> Iterator[tuple[bytes, "Certificate", bool]]:
    inherited = {
        name for name, each in ledger.anchors.items() if each.kind == "inherited" and not each.orphan
    }
    if inherited:
        others = (delivery for other, delivery in ledger.deliveries.items() if other != host)
        inherited &= {name for delivery in others for name in delivery.inherited}
        inherited -= set(found_certificates(ledger, host))
    kept = [
        each.certificate
        for name, each in ledger.anchors.items()
        if each.kind == "company" or name in inherited
    ]
    for certificate in dict.fromkeys([*kept, *(desired.tls.roots if desired.tls else ())]):
        if authority := described(certificate):
            yield certificate, authority, fingerprint(certificate) in inherited
