"""Never a second realm or CA by accident: notices a lost or stale state, and a different KDC."""

from collections.abc import Iterator
from contextlib import suppress

from keystore.fingerprint import fingerprint
from provision.model.desired import Desired, Host
from provision.model.errors import HostError, ProvisionError
from provision.model.files import (
    KEY_PASSWORD,
    KEYSTORE_PASSWORD,
    TRUSTSTORE_PASSWORD,
    File,
    KeystoreFile,
    KeytabFile,
    TruststoreFile,
)
from provision.model.kerberos import Key
from provision.model.ledger import ClusterRecord
from provision.model.observed import FileFacts
from provision.reconcile.planning import takeover
from provision.reconcile.planning.common import Common
from provision.reconcile.planning.files import HostFiles, is_as_we_left_it
from provision.reconcile.planning.hosts import managed_files
from provision.reconcile.planning.key_matching import is_current, known_keys, shares_a_key
from provision.reconcile.planning.keytabs import entries_of, key_of
from provision.reconcile.planning.stores import is_known_anchor, made_by_provision, opened
from provision.reconcile.planning.wording import naming
from provision.reconcile.world import World

NEW_REALM = "If this KDC is meant to start afresh, and every keytab to be replaced, pass --new-realm."
LOST_STATE = (
    "The state is lost or out of date. Bring back the newest with `provision restore FILE`; if there is "
    "none, `provision apply --recover` takes over what the hosts hold."
)


def check_realm_name(desired: Desired, cluster: ClusterRecord) -> None:
    if cluster.realm not in ("", desired.kdc.realm):
        raise ProvisionError(
            f"This state belongs to the realm {cluster.realm}, and the inventory says {desired.kdc.realm}. "
            "Nothing was changed. Correct `realm`, or give the new realm a `state` of its own."
        )


def check_same_kdc(world: World, identity: str) -> None:
    """By the keys on record. A changed back end must know them all; an unchanged one, at least some."""
    records = world.ledger.principals
    known = {
        name: known_keys(records[name])
        for name in world.principals
        if name in records and records[name].keys and not records[name].released
    }
    before = world.ledger.cluster.kdc_identity
    if before in ("", identity):
        return _check_related(world, known, "the state")
    if strangers := [
        n for n, keys in known.items() if not (n in world.kdc and is_current(world.kdc[n], keys))
    ]:
        raise ProvisionError(
            f"The back end changed from {before} to {identity}, which does not have the keys in use for "
            f"{naming(strangers)}. Nothing was changed. Put the `kdc` section back, or load the realm into "
            f"this KDC first (`provision kdc export`). {NEW_REALM}"
        )
    return None


def _check_related(world: World, known: dict[str, tuple[Key, ...]], source: str) -> None:
    def is_related(name: str, keys: tuple[Key, ...]) -> bool:
        entry = world.kdc.get(name)
        rekeyed = entry is not None and entry.keys[0].kvno > max(key.kvno for key in keys)
        return entry is not None and (rekeyed or shares_a_key(entry, keys))

    if known and not any(is_related(name, keys) for name, keys in known.items()):
        raise ProvisionError(
            f"The KDC has none of the keys in {source} ({naming(known)}), so it is not the one that this "
            f"cluster uses. Nothing was changed. Check the `kdc` section, and where you run this. {NEW_REALM}"
        )


def check_hosts(world: World) -> dict[str, str]:
    """By what the hosts hold. Returns those to leave alone; raises if the state itself is in doubt."""
    common = Common(world)
    hosts = [world.desired.hosts[name] for name in world.facts if name in world.desired.hosts]
    held = {host.name: _unfamiliar_keys(HostFiles(world, common, host.name), host) for host in hosts}
    is_first_contact = not world.ledger.cluster.kdc_identity and not world.scope.new_realm
    if is_first_contact and world.abilities.creates and not world.abilities.is_ours:
        _check_related(
            world, {n: keys for each in held.values() for n, keys in each.items()}, "the hosts' keytabs"
        )
    if world.scope.recover:
        return {}
    evidence = {}
    for host in hosts:
        files = HostFiles(world, common, host.name)
        stores = [
            f"{path} holds a certificate from another provision state"
            for path, _ in _unknown_trust(files, host)
        ]
        found = [*_keys_ahead(world, held[host.name]), *stores]
        if found:
            evidence[host.name] = found[0]
    known = [host.name for host in hosts if world.delivery(host.name).files or not world.ledger.cluster.realm]
    doubtful = [name for name in known if name in evidence]
    # If most hosts agree with the state, the fault is the odd one's.
    if doubtful and (2 * len(doubtful) >= len(known) or not world.ledger.cluster.realm):
        other_kdc = " If another KDC made these keys, name it under `kdc`." if world.abilities.is_ours else ""
        raise ProvisionError(
            f"Refusing to replace what works on {naming(doubtful)}: {evidence[doubtful[0]]}. No host "
            f"was changed. {LOST_STATE}{other_kdc}"
        )
    return {
        name: f"{found}. If that is left over, delete the file. Otherwise: {LOST_STATE}"
        for name, found in evidence.items()
    }


def _unfamiliar_keys(files: HostFiles, host: Host) -> dict[str, tuple[Key, ...]]:
    found: dict[str, list[Key]] = {}
    for file in managed_files(files.world, host):
        facts = files.facts.get(file.path)
        if isinstance(file, KeytabFile) and not is_as_we_left_it(facts, files.delivery.files.get(file.path)):
            for entry in entries_of(facts) or ():
                if entry.principal in file.principals:
                    found.setdefault(entry.principal, []).append(key_of(entry))
    return {name: tuple(keys) for name, keys in found.items()}


def _keys_ahead(world: World, held: dict[str, tuple[Key, ...]]) -> Iterator[str]:
    """A real KDC has the last word on keys. A realm that lives in the state is only as good as the state."""
    if not world.abilities.is_ours or world.scope.new_realm:
        return
    for name, keys in held.items():
        record = world.ledger.principals.get(name)
        if record and (record.released or not record.keys):
            continue
        known = {key.secret for key in known_keys(record)} if record else set()
        newest = max(keys, key=lambda key: key.kvno)
        if newest.secret not in known and (record is None or newest.kvno > record.kvno):
            yield f"a keytab holds a key for {name} (kvno {newest.kvno}) that this state does not know"


def unknown_certificates(world: World) -> set[bytes]:
    common, hosts = Common(world), world.desired.hosts
    found = (
        _unknown_trust(HostFiles(world, common, name), hosts[name]) for name in world.facts if name in hosts
    )
    return {certificate for each in found for _, chain in each for certificate in chain}


def _unknown_trust(files: HostFiles, host: Host) -> Iterator[tuple[str, tuple[bytes, ...]]]:
    for file in managed_files(files.world, host):
        facts = files.facts.get(file.path)
        if facts is None or not isinstance(file, KeystoreFile | TruststoreFile):
            continue
        if is_as_we_left_it(facts, files.delivery.files.get(file.path)):
            continue
        if files.delivery.approved.get(file.path) == facts.digest:
            continue
        for chain in _chains_in(files, host, file, facts):
            names = [fingerprint(certificate) for certificate in chain]
            known = any(n in files.common.trusted or is_known_anchor(files.world.ledger, n) for n in names)
            if not known and made_by_provision(chain[:1]):
                yield file.path, chain


def _chains_in(files: HostFiles, host: Host, file: File, facts: FileFacts) -> list[tuple[bytes, ...]]:
    passwords = files.passwords
    with suppress(HostError):  # The planner reports it.
        passwords = passwords | takeover.passwords_in_use(files, host)
    if isinstance(file, KeystoreFile):
        found = opened(facts, passwords.get(KEYSTORE_PASSWORD), passwords.get(KEY_PASSWORD))
    else:
        found = opened(facts, passwords.get(TRUSTSTORE_PASSWORD))
    if file.path in files.delivery.files and not found.unlocked:
        return []  # A store of ours that fails its own check is damaged, and shows nothing.
    return found.chains if isinstance(file, KeystoreFile) else [(each,) for each in found.trusted]
