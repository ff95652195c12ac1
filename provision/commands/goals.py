"""Goals that commands store. The loop does the rest, in this run or a later one."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from provision.engine.run import Run
from provision.engine.snapshot import DAY
from provision.engine.steps import CLUSTER, MakeRoot
from provision.kerberos.execute.enctype_probe import EnctypeProbe
from provision.kerberos.rotation import next_hop, rotating
from provision.model.desired import Desired, TlsSettings
from provision.model.errors import ProvisionError, UsageError
from provision.model.ssh_target import SshTarget
from provision.model.value import replace
from provision.removal.execute import revoke
from provision.removal.plan import revocation
from provision.report.wording import naming
from provision.state.records import Records
from provision.state.schema import HostRecord, Revocation


def matching(patterns: Sequence[str], principals: Iterable[str]) -> list[str]:
    """Only principals that the inventory names or once named are offered, so no glob can reach krbtgt."""
    names = list(principals)
    found: dict[str, None] = {} if patterns else dict.fromkeys(names)
    for pattern in patterns:
        hits = [n for n in names if fnmatchcase(n if "@" in pattern else n.rpartition("@")[0], pattern)]
        if not hits:
            raise UsageError(f"No principal matches {pattern!r}. `provision principals` lists them.")
        found |= dict.fromkeys(hits)
    return list(found)


def principals_to_rotate(
    desired: Desired, patterns: Sequence[str], hosts: Collection[str] | None
) -> list[str]:
    names = matching(patterns, desired.holders)
    if hosts is None:
        return names
    held = {name for host in hosts for name in desired.hosts[host].principals}
    if not (names := [name for name in names if name in held]):
        raise UsageError("Those hosts hold no such principal. `provision principals` lists the holders.")
    return names


def rotatable(run: Run, names: Iterable[str], older_than: int | None, *, insist: bool) -> list[str]:
    """A found principal is left alone. That is a failure if it was asked for, and else just a note."""
    if not run.kdc.abilities.rekeys:
        raise ProvisionError("This back end cannot change keys. Ask the KDC's owner for new keytabs.")
    records, now = run.records.principals, run.clock.now()
    existing = [name for name in names if name in records and not records[name].released]
    due = [name for name in existing if older_than is None or now - records[name].keyed_at > older_than]
    found = [name for name in due if not records[name].owned]
    reason = "provision did not create it, and rotates it only after `provision adopt`"
    if insist or len(found) == len(due):
        run.report.failures.update(dict.fromkeys(found, reason))
    elif found:
        run.report.notes.append(f"Left alone: {naming(found)} ({reason}).")
    return [name for name in due if records[name].owned]


def adopt(records: Records, names: Collection[str]) -> None:
    with records.transaction():
        for name in names:
            records.principals[name] = replace(records.principals[name], owned=True, unconfirmed=False)
        records.note("adopt principal", names)


def check_rotation(run: Run, probe: EnctypeProbe, names: Collection[str], *, allow_gap: bool) -> None:
    """Refuses, before anything changes, a rotation that could not be finished safely."""
    snapshot = run.snapshot()
    fresh = [
        name for name in names if name in snapshot.kdc and snapshot.state.principals[name].staged is None
    ]
    routes = probe.routes(
        [next_hop(snapshot, name, snapshot.kdc[name]) for name in fresh], names if allow_gap else ()
    )
    if refused := {
        name: route.obstacle for name, route in routes.items() if route.obstacle and not route.passing
    }:
        raise ProvisionError(f"{naming(refused)}: {next(iter(refused.values()))}. Nothing was changed.")


def rotate_keys(records: Records, names: Collection[str], *, compromised: bool, allow_gap: bool) -> None:
    with records.transaction():
        for name in names:
            record = records.principals[name]
            if record.rotation and not compromised:
                # Asking again finishes the rotation under way, and does not queue another.
                goal = replace(record.rotation, allow_gap=allow_gap or record.rotation.allow_gap)
                records.principals[name] = replace(record, rotation=goal)
            else:
                records.principals[name] = rotating(record, urgent=compromised, allow_gap=allow_gap)
        records.note("ask to rotate compromised key" if compromised else "ask to rotate key", names)


def rotate_certificates(records: Records, names: Collection[str]) -> None:
    names = [name for name in names if (host := records.hosts.get(name)) and (host.leaf or host.next_leaf)]
    with records.transaction():
        for name in names:
            records.hosts[name] = replace(records.hosts[name], reissue=True)
        records.note("ask to rotate certificate", names)


def rotate_passwords(run: Run, names: Collection[str]) -> None:
    """A host that is away is not left to a later run, by when its daemons may be up again."""
    records, failures = run.records, run.report.failures
    for name in set(names).difference(run.facts):
        cause = failures.get(name, "it is offline").rstrip(".")
        failures[name] = f"{cause}. It keeps its passwords until you run `provision rotate passwords` again"
    names = [name for name in names if name in run.facts and name in records.hosts]
    with records.transaction():
        for name in names:
            records.hosts[name] = replace(records.hosts[name], passwords={})
        records.note("ask to change store passwords", names)


def rotate_shared_secrets(records: Records) -> None:
    with records.transaction():
        records.note("ask to change shared secret", list(records.secrets))
        records.secrets.clear()


def _check_has_issuer(run: Run) -> TlsSettings:
    tls = run.desired.tls
    if tls is None or not tls.has_issuer:
        raise UsageError(
            "This inventory's certificates have no issuer of ours. Use `provision rotate certs`."
        )
    return tls


def rotate_issuer(run: Run, *, compromised: bool) -> None:
    _check_has_issuer(run)
    records = run.records
    with records.transaction():
        urgent = compromised or records.cluster.urgent_trust
        records.cluster = replace(records.cluster, replace_issuer=True, urgent_trust=urgent)
        if compromised:
            records.requests.clear()  # A key that waits for the company's signature is stolen too.
        records.note("ask to replace the issuer")


def rotate_root(run: Run, overlap_days: int, *, compromised: bool) -> None:
    from provision.pki.execute.certificates import TrustExecutor

    tls = _check_has_issuer(run)
    if tls.signed_by != "own-root":
        raise UsageError("The root is your company's. Leave out --root to replace the issuer.")
    records, now = run.records, run.clock.now()
    with records.transaction():
        # A root that has signed nothing yet gives way, or it would take over again on its own date.
        begun = tuple(root for root in records.cluster.roots if root.signs_from <= now)
        records.cluster = replace(
            records.cluster, roots=begun, urgent_trust=compromised or records.cluster.urgent_trust
        )
        TrustExecutor(run, tls).execute([MakeRoot(CLUSTER, None, now + overlap_days * DAY)])
        records.note("publish a new root certificate")


def drop_inherited_trust(records: Records) -> None:
    with records.transaction():
        records.cluster = replace(records.cluster, drop_inherited=True)
        records.note("ask to drop inherited trust")


def giving_up_everything(run: Run, names: Collection[str], before: Desired) -> list[Revocation]:
    records = run.records
    for name in names:
        if name not in records.hosts and records.cluster.realm:
            # We never reached it, but it may hold the keys that were there before us.
            found = [
                p
                for p in before.hosts[name].principals
                if p in records.principals and not records.principals[p].owned
            ]
            records.hosts[name] = HostRecord(before.hosts[name].access, tuple(found))
    return [revocation(run.desired, records.state, name, None) for name in names if name in records.hosts]


def to_remove(run: Run, names: Collection[str], before: Desired, *, compromised: bool) -> list[Revocation]:
    """A removal that is under way is left to finish, unless the host has turned out to be stolen."""
    records = run.records
    begun = {
        each.host: replace(each, paths=())
        for each in records.revocations.values()
        if each.leaves and each.host in names
        if each.host not in records.hosts or records.hosts[each.host].tombstone
    }
    fresh = [name for name in names if name not in begun]
    if unknown := [name for name in fresh if name not in before.hosts and name not in records.hosts]:
        remedy = " If it was removed earlier, run `provision rotate keys --compromised`." * compromised
        raise UsageError(
            f"{unknown[0]} is in neither the inventory nor the state. Nothing was changed.{remedy}"
        )
    return [*giving_up_everything(run, fresh, before), *(begun.values() if compromised else ())]


def remove_hosts(run: Run, revocations: Iterable[Revocation], *, compromised: bool) -> None:
    records = run.records
    with records.transaction():
        for each in revocations:
            records.hosts.setdefault(each.host, HostRecord(SshTarget(each.host)))
            revoke(run, each, compromised=compromised)


def replace_hosts(run: Run, revocations: Iterable[Revocation], *, compromised: bool) -> None:
    """The old machine gives up everything, and the new one starts with a clean record."""
    records = run.records
    with records.transaction():
        for each in revocations:
            revoke(run, replace(each, leaves=False), compromised=compromised)
            records.hosts[each.host] = HostRecord(run.access(each.host))
            records.forget_deployments(each.host)
            records.note("replace host", [each.host])
