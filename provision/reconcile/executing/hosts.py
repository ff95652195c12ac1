"""Steps that change what the state says a host has."""

import secrets
from collections.abc import Iterable

from provision.model.files import KEY_PASSWORD, KEYSTORE_PASSWORD
from provision.model.ledger import Delivery, Departure, HostRecord, PrincipalRecord, Withdrawal
from provision.model.value import Secret, replace
from provision.reconcile.planning.key_rotation import rotating
from provision.reconcile.session import Session
from provision.reconcile.steps import FileChange, ForgetHost, MakePasswords, MakeSecret, Remember, Step


def execute(session: Session, step: Step) -> None:
    records, name = session.records, step.subject
    match step:
        case Remember(record=PrincipalRecord() as principal):
            records.principals[name] = principal
        case Remember(record=HostRecord() as host):
            records.hosts[name] = host
        case Remember(record=Delivery() as delivery):
            records.deliveries[name] = delivery
        case MakePasswords():
            passwords = {each: _random_text() for each in step.names} | records.hosts[name].passwords
            if KEY_PASSWORD in step.names:
                passwords[KEY_PASSWORD] = passwords[KEYSTORE_PASSWORD]  # PKCS12 has room for only one.
            records.hosts[name] = replace(records.hosts[name], passwords=passwords)
        case MakeSecret():
            records.secrets[name] = _random_text()
        case ForgetHost():
            _forget(session, name)


def _random_text() -> Secret:
    return Secret(secrets.token_hex(20).encode())


def _forget(session: Session, name: str) -> None:
    record = session.records.hosts.pop(name)
    if record.departure and record.departure.compromised:
        session.records.hosts[name] = HostRecord(
            record.access, departure=Departure(compromised=True, done=True)
        )
    session.records.forget_deliveries(name)
    session.facts.pop(name, None)


def approve_files(session: Session, changes: Iterable[FileChange]) -> None:
    for change in changes:
        delivery, digest = session.delivery(change.host), session.facts[change.host].files[change.path].digest
        session.records.deliveries[change.host] = replace(
            delivery, approved=delivery.approved | {change.path: digest}
        )


def withdraw(session: Session, withdrawal: Withdrawal, *, compromised: bool = False) -> None:
    """Stores the goals from which later waves delete, rotate, distrust and wipe."""
    records, name = session.records, withdrawal.host
    lost = {*withdrawal.deleted, *withdrawal.rotated, *withdrawal.not_ours} & records.principals.keys()
    for principal in lost:
        known = records.principals[principal]
        if principal in session.desired.holders:
            records.principals[principal] = rotating(known, urgent=compromised)
        else:
            records.principals[principal] = replace(known, released=True, rotation=None)
    for secret in withdrawal.secrets:
        records.secrets.pop(secret, None)
    host = records.hosts[name]
    stolen = compromised or bool(host.departure and host.departure.compromised)
    host = replace(
        host,
        principals=tuple(principal for principal in host.principals if principal not in lost),
        secrets=tuple(secret for secret in host.secrets if secret not in withdrawal.secrets),
        departure=Departure(stolen) if withdrawal.leaves else None,
    )
    delivery = session.delivery(name)
    if withdrawal.certificate_ends is not None:
        host, delivery = replace(host, leaf=None, next_leaf=None), replace(delivery, serving="")
        urgent = compromised or records.cluster.urgent_trust
        records.cluster = replace(records.cluster, replace_issuer=True, urgent_trust=urgent)
    if withdrawal.leaves or withdrawal.anchors:
        disowned = filter(None, (*records.cluster.disowned, name, delivery.found_leaf))
        records.cluster = replace(records.cluster, disowned=tuple(dict.fromkeys(disowned)))
    for anchor in withdrawal.anchors:
        if anchor in records.anchors and records.anchors[anchor].kind == "inherited":
            records.anchors[anchor] = replace(records.anchors[anchor], orphan=True)
    records.hosts[name] = host
    leaving = {path: replace(delivery.files[path], clean_up=True) for path in withdrawal.paths}
    records.deliveries[name] = replace(delivery, files=delivery.files | leaving)
    what = (
        "remove stolen host" if compromised else "remove host" if withdrawal.leaves else "take keys off host"
    )
    records.note(what, [name])
    records.withdrawals[f"{len(records.history):09} {name}"] = withdrawal
    session.report.withdrawals.append(withdrawal)
