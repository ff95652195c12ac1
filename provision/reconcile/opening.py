"""A run's first look at the KDC and the hosts, and its refusal if the state does not fit them."""

from collections.abc import Callable

from provision.model.errors import ProvisionError
from provision.model.value import replace
from provision.reconcile import goals
from provision.reconcile.planning import guards, takeover
from provision.reconcile.planning.common import Common
from provision.reconcile.planning.files import HostFiles
from provision.reconcile.planning.keys import deletion
from provision.reconcile.session import Session
from provision.reconcile.steps import (
    DeletePrincipal,
    Step,
)

STOLEN = (
    "it was removed as stolen, and is never contacted. Take it out of the inventory or, for new hardware, "
    "run `provision node replace`"
)
DELETED = (
    "the backup has it, but the KDC no longer has its principals, so it is not contacted. If it was removed, "
    "run `provision node remove HOST --compromised`; if not, `provision node replace HOST`"
)


def look(session: Session, execute: Callable[[list[Step]], None] | None, *, expect_changes: bool) -> None:
    """Agreed deletions go to `execute` at once: a stolen key must not wait for slow hosts."""
    if session.scope.resume_settings:
        goals.set_rolled_back(session, False)
    names = _hosts_to_ask(session)
    answers = session.ask_hosts(names, whole=expect_changes)
    session.principals = session.principals_in_scope()
    session.ask_kdc(session.principals)
    if session.principals:
        _check_same_kdc(session)
    if execute:
        world = session.world()
        due = (deletion(world, name) for name in session.principals)
        execute([step for step in due if isinstance(step, DeletePrincipal)])
    session.hear(answers, len(names))
    if session.scope.recover and (found := guards.unknown_certificates(session.world())):
        goals.forget_trust(session, found)
    _look_at_other_stores(session)
    for name, reason in guards.check_hosts(session.world()).items():
        session.fail(name, reason)


def _check_same_kdc(session: Session) -> None:
    try:
        guards.check_same_kdc(session.world(), session.kdc.identity)
    except ProvisionError:
        if not session.scope.new_realm:
            raise
        goals.forget_realm(session)


def _hosts_to_ask(session: Session) -> list[str]:
    records = session.records.hosts
    names, deleted = [], _deleted_since_the_backup(session)
    for name in session.hosts_in_scope():
        departure = records[name].departure if name in records else None
        if departure and departure.compromised:
            session.fail(name, STOLEN)
        elif name in deleted:
            session.fail(name, DELETED.replace("HOST", name))
        else:
            names.append(name)
    if session.scope.whole:
        gone = {
            name: record.departure for name, record in records.items() if name not in session.desired.hosts
        }
        names += [
            name
            for name, departure in gone.items()
            if departure and not departure.compromised and session.delivery(name).files
        ]
    return names


def _deleted_since_the_backup(session: Session) -> set[str]:
    """A stolen host that an old inventory still lists must not be given new keys."""
    records = session.records
    if not records.cluster.restored or session.scope.new_realm:
        return set()
    holders = session.desired.holders

    def is_its_alone(name: str, host: str) -> bool:
        record = records.principals.get(name)
        return bool(record and record.owned and record.keys) and holders.get(name) == (host,)

    given = ((host, record.principals) for host, record in records.hosts.items())
    own = {host: [name for name in names if is_its_alone(name, host)] for host, names in given}
    present = session.kdc.observe([name for names in own.values() for name in names]).keys()
    deleted = {host for host, names in own.items() if names and present.isdisjoint(names)}
    if not deleted:
        records.cluster = replace(records.cluster, restored=False)
    return deleted


def _look_at_other_stores(session: Session) -> None:
    world = session.world()
    if "tls" not in session.scope.parts:
        return
    common, paths = Common(world), {}
    for name in [name for name in session.facts if name in session.desired.hosts]:
        try:
            paths[name] = takeover.stores_elsewhere(
                HostFiles(world, common, name), session.desired.hosts[name]
            )
        except ProvisionError as error:
            session.fail(name, str(error))
    for name, others in paths.items():
        if others:
            session.hear(session.ask_hosts([name], also=others), 1)
