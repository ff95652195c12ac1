"""One host's next steps: its records, its passwords, and its files."""

from collections.abc import Iterator

from keystore.fingerprint import fingerprint
from provision.model.desired import Host
from provision.model.errors import HostError
from provision.model.files import File, KeytabFile, SecretFile, carries_leaf, carries_trust
from provision.model.ledger import Delivery, FileRecord, HostRecord
from provision.model.value import Value, replace
from provision.reconcile.planning import takeover
from provision.reconcile.planning.common import Common
from provision.reconcile.planning.comparing import compare
from provision.reconcile.planning.files import HostFiles, access_wanted, is_as_we_left_it, is_unread
from provision.reconcile.planning.reloading import with_oldest_leaf
from provision.reconcile.steps import FileChange, ForgetHost, InheritTrust, MakePasswords, Remember, Step
from provision.reconcile.world import World


class HostPlan(Value, frozen=True):
    steps: list[Step]
    changes: list[FileChange]


def principals_of(host: Host) -> list[str]:
    return [name for file in host.files if isinstance(file, KeytabFile) for name in file.principals]


def secrets_of(host: Host) -> list[str]:
    return [file.secret for file in host.files if isinstance(file, SecretFile)]


def is_rolled_back(world: World, host: str) -> bool:
    own = world.delivery(host).rolled_back
    return world.ledger.cluster.rolled_back if own is None else own


def managed_files(world: World, host: Host) -> list[File]:
    parts = world.scope.parts - {"settings"} if is_rolled_back(world, host.name) else world.scope.parts
    return [file for file in host.files if file.part in parts]


def plan_host(world: World, common: Common, host: Host) -> HostPlan:
    """Raises HostError if the host cannot be worked on."""
    files = HostFiles(world, common, host.name)
    managed = managed_files(world, host)
    _check_accounts(world, host.name, managed)
    steps: list[Step] = []
    record = _enrolled(world, host)
    delivery = files.delivery
    if "tls" in world.scope.parts:
        takeover.check_store_places(files, host)
        if kept := takeover.passwords_in_use(files, host):
            files.passwords = record.passwords | kept
            record = replace(record, passwords=files.passwords)
        takeover.check_has_truststore(files, host)
        if missing := [name for name in takeover.passwords_needed(host) if name not in record.passwords]:
            steps.append(MakePasswords(host.name, "", tuple(missing)))
        if certificates := takeover.trust_to_inherit(files, host):
            steps.append(InheritTrust(host.name, "keep what its truststore trusts now", tuple(certificates)))
        if not delivery.found_leaf and (chain := takeover.found_chain(files, host)):
            delivery = replace(delivery, found_leaf=fingerprint(chain[0]), found_chain=chain)
    results = {file.path: compare(files, file) for file in managed}
    changes = [result for result in results.values() if isinstance(result, FileChange)]
    if checked := {path: result for path, result in results.items() if isinstance(result, FileRecord)}:
        delivery = replace(delivery, files=delivery.files | checked)
    wanted = {file.path for file in host.files}
    # Until a store at a former path is gone, daemons may be using it.
    has_stray = any(each.part == "tls" and path not in wanted for path, each in delivery.files.items())
    if "tls" in world.scope.parts and not (delivery.pending_hooks or has_stray):
        delivery = _with_progress(files, delivery, managed, changes)
    if delivery != files.delivery:
        steps.insert(0, Remember(host.name, "", delivery))
    if record != world.ledger.hosts.get(host.name):
        steps.insert(0, Remember(host.name, "", record))
    return HostPlan(steps, changes + list(_leftovers(world, host.name, wanted)))


def plan_departure(world: World, host: str, record: HostRecord) -> HostPlan:
    changes = (
        list(_leftovers(world, host, set())) if host in world.facts and not _has_new_name(world, host) else []
    )
    if changes or (record.departure and record.departure.done):
        return HostPlan([], changes)
    return HostPlan([ForgetHost(host, "finish removal")], [])


def _has_new_name(world: World, host: str) -> bool:
    """Its files are those that we wrote for another host, so the machine is still in the cluster."""
    own = world.delivery(host).files
    strange = {
        facts.digest
        for path, facts in world.facts[host].files.items()
        if path in own and not is_as_we_left_it(facts, own[path])
    }
    others = (world.delivery(name) for name in world.desired.hosts) if strange else ()
    return any(
        record.kind == "whole" and record.digest in strange
        for other in others
        for record in other.files.values()
    )


def _check_accounts(world: World, host: str, files: list[File]) -> None:
    facts = world.facts[host]
    if not (facts.missing_users or facts.missing_groups):
        return
    for file in files:
        owner, group, _ = access_wanted(file, facts.files.get(file.path))
        if owner in facts.missing_users or group in facts.missing_groups:
            account = f"user {owner}" if owner in facts.missing_users else f"group {group}"
            raise HostError(
                f"it has no {account}, to own {file.path}. Create the account, or name another in "
                "the inventory"
            )


def _enrolled(world: World, host: Host) -> HostRecord:
    """A host is on record as a holder before it is given anything."""
    record = world.ledger.hosts.get(host.name) or HostRecord(host.access)
    return replace(
        record,
        access=host.access,
        principals=tuple(dict.fromkeys([*record.principals, *principals_of(host)])),
        secrets=tuple(dict.fromkeys([*record.secrets, *secrets_of(host)])),
        departure=None,
    )


def _with_progress(
    files: HostFiles, delivery: Delivery, managed: list[File], changes: list[FileChange]
) -> Delivery:
    world = files.world
    pending = [change.file for change in changes if change.file and change.action == "write"]
    if files.leaf and not any(map(carries_leaf, pending)):
        delivery = with_oldest_leaf(world, files.host, delivery, files.leaf)
        if delivery.serving != files.leaf.anchor:
            delivery = replace(delivery, serving=files.leaf.anchor, serving_since=world.now)
    generation = world.ledger.cluster.generation
    has_trust = any(map(carries_trust, managed)) and not any(map(carries_trust, pending))
    if has_trust and delivery.trusts_through != generation:
        delivery = replace(delivery, trusts_through=generation, trusting_since=world.now)
    return delivery


def _leftovers(world: World, host: str, wanted: set[str]) -> Iterator[FileChange]:
    rolled_back = is_rolled_back(world, host) and host in world.desired.hosts
    for path, record in world.delivery(host).files.items():
        if record.part not in world.scope.parts or record.kind == "folder":
            continue
        if rolled_back and record.part == "settings":
            summary = "put back as it was"
        elif record.clean_up and path not in wanted:
            summary = "remove our part"
        else:
            continue
        yield FileChange(
            host=host,
            path=path,
            part=record.part,
            action="remove-ours",
            summary=summary,
            record=record,
            unread=is_unread(world.facts[host].files.get(path), record),
        )
