"""Steps on the KDC. The intent reaches the state first, and the result is read back by the next wave."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from keystore import enctypes
from provision.kdc.common import krbtgt_of, random_password
from provision.kdc.contract import Outcome
from provision.model.errors import KdcError
from provision.model.kerberos import Attributes, Key, Rekey
from provision.model.ledger import Hop, PrincipalRecord, Rotation
from provision.model.value import Secret, replace
from provision.reconcile.executing.bridges import Bridges, Route
from provision.reconcile.planning.claims import is_of_a_host
from provision.reconcile.planning.key_matching import known_keys
from provision.reconcile.planning.key_rotation import CLOCK_SKEW
from provision.reconcile.session import Session
from provision.reconcile.steps import (
    CreatePrincipal,
    DeletePrincipal,
    PurgeKeys,
    RestoreAttributes,
    RestorePrincipal,
    StageKeys,
    SwitchKeys,
)
from provision.reconcile.world import DAY

USUAL_RENEWABLE_LIFE = 7 * DAY
Refused = Mapping[str, str]


def create(session: Session, steps: Sequence[CreatePrincipal]) -> Refused:
    world, principals = session.world(), session.records.principals
    # Shared names go last, since after a crash they pass for ours only if the whole batch is there.
    names = sorted((step.subject for step in steps), key=lambda name: not is_of_a_host(world, name))
    if not world.abilities.creates:
        return _refusals(session.kdc.create(names, session.desired.kdc.enctypes), "not there yet")
    made = PrincipalRecord(owned=True, keyed_at=world.now)
    claim = replace(made, unconfirmed=not world.abilities.is_ours)
    with session.records.transaction():
        principals.update(dict.fromkeys(names, claim))
    try:
        outcome = session.kdc.create(names, session.desired.kdc.enctypes)
    except KdcError:
        with suppress(KdcError):  # Then a later run settles whose they are.
            for name in set(names).difference(session.kdc.observe(names)):
                del principals[name]
        raise
    with session.records.transaction():
        for name in names:
            if name in outcome.refused:
                del principals[name]  # If somebody else has just made it, it is theirs.
            elif claim.unconfirmed or name in outcome.keys:
                principals[name] = replace(made, keys=outcome.keys.get(name, ()))
    if session.desired.kdc.backend.startswith("kadmin"):
        _check_renewable(session)
    return _refusals(outcome, "the KDC would not create it")


def _check_renewable(session: Session) -> None:
    """The realm's own limit caps that of our principals. It is not ours to raise."""
    krbtgt = krbtgt_of(session.desired.kdc.realm)
    entry = session.kdc.observe([krbtgt]).get(krbtgt)
    if entry and not entry.max_renewable_life:
        session.report.notes.append(
            "This realm lets no ticket be renewed, which long-running clients need. Set "
            f"`max_renewable_life = 7d` in kdc.conf, and run in kadmin: modprinc -maxrenewlife 7d {krbtgt}"
        )


def restore(session: Session, steps: Sequence[RestorePrincipal]) -> Refused:
    with session.records.transaction():
        session.records.principals.update({step.subject: step.record for step in steps})
    session.kdc.delete([step.subject for step in steps])  # A stale state has older keys under these names.
    outcome = session.kdc.restore({step.subject: step.record.keys for step in steps})
    return _refusals(outcome, "could not be restored")


def stage(session: Session, bridges: Bridges, steps: Sequence[StageKeys]) -> Refused:
    principals = session.records.principals
    goals = {step.subject: principals[step.subject].rotation or Rotation(0) for step in steps}
    routes = bridges.routes(steps, {name for name, goal in goals.items() if goal.allow_gap})
    usable = [name for name, route in routes.items() if route.enctypes]
    # Hashing passwords is most of the work, and frees the GIL.
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        made = cores.map(lambda name: _hop(session, name, routes[name]), usable)
        hops = dict(zip(usable, made, strict=True))
    with session.records.transaction():
        for name, hop in hops.items():
            goal = replace(goals[name], found=goals[name].found or session.entries[name].attributes)
            principals[name] = replace(principals[name], hop=hop, rotation=goal)
    return {name: route.obstacle for name, route in routes.items() if route.obstacle}


def _hop(session: Session, name: str, route: Route) -> Hop:
    from keystore.string2key import default_salt, derive

    password = random_password()

    def secret(enctype: int) -> Secret | None:
        if session.kdc.abilities.is_ours:
            return Secret(enctypes.random_key(enctype))
        is_known = session.kdc.abilities.predictable and enctype in enctypes.AES
        return Secret(derive(enctype, password.value, default_salt(name))) if is_known else None

    kvno = session.entries[name].keys[0].kvno + 1
    return Hop(password, tuple(Key(kvno, e, secret(e)) for e in route.enctypes), route.gap)


def switch(session: Session, steps: Sequence[SwitchKeys]) -> Refused:
    principals = session.records.principals
    hops: dict[str, Hop] = {}
    changes = []
    for step in steps:
        name, record, entry = step.subject, principals[step.subject], session.entries[step.subject]
        assert record.hop is not None
        keys = tuple(replace(key, kvno=entry.keys[0].kvno + 1) for key in record.hop.keys)
        hops[name] = replace(record.hop, keys=keys)
        found = (record.rotation and record.rotation.found) or entry.attributes
        changes.append(Rekey(name, record.hop.password, keys, _attributes_during(session, keys, found)))
    outcome = session.kdc.rekey(changes)
    now = session.clock.now()
    with session.records.transaction():
        for name, hop in hops.items():
            if name not in outcome.refused:
                switched = replace(hop, keys=outcome.keys.get(name, hop.keys), switched_at=now)
                principals[name] = replace(principals[name], hop=switched)
    return _refusals(outcome, "the KDC would not change its key")


def _attributes_during(session: Session, keys: tuple[Key, ...], found: Attributes) -> Attributes:
    """On the bridge, an older KDC would offer session keys of the bridge's enctype alone."""
    usual, held = session.desired.kdc.enctypes, [key.enctype for key in keys]
    if set(held) <= set(usual) or not session.kdc.abilities.picks_enctypes or found.session_enctypes:
        return found
    return replace(found, session_enctypes=",".join(map(enctypes.name_of, [*usual, *held])))


def restore_attributes(session: Session, steps: Sequence[RestoreAttributes]) -> Refused:
    outcome = session.kdc.set_attributes({step.subject: step.attributes for step in steps})
    return _refusals(outcome, "the KDC would not put its attributes back")


def purge(session: Session, steps: Sequence[PurgeKeys]) -> Refused:
    outcome = session.kdc.purge({step.subject: step.oldest_kept for step in steps})
    return _refusals(outcome, "the KDC would not drop its old keys")


def delete(session: Session, steps: Sequence[DeletePrincipal]) -> Refused:
    names, principals = [step.subject for step in steps], session.records.principals
    outcome = session.kdc.delete(names)
    now = session.clock.now()
    with session.records.transaction():
        for name in names:
            if name in outcome.refused:
                continue
            entry, record = session.entries.get(name), principals[name]
            life = max(entry.max_life, entry.max_renewable_life) if entry else USUAL_RENEWABLE_LIFE
            # Its last keys tell a deletion that was undone from somebody's new principal of the same name.
            last_keys = tuple(key for key in entry.keys if key.secret) if entry else ()
            principals[name] = PrincipalRecord(
                owned=True,
                keys=last_keys or known_keys(record),
                released=True,
                deleted_at=now,
                access_ends=now + life + CLOCK_SKEW,
            )
    return _refusals(outcome, "the KDC would not delete it")


def _refusals(outcome: Outcome, what: str) -> Refused:
    return {name: f"{what}: {reason}" for name, reason in outcome.refused.items()}
