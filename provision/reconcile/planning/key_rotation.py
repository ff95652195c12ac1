"""A key rotation: two hops, by way of an enctype that the principal does not hold.

Each hop stages keys in the keytabs, switches the KDC, and is confirmed once every KDC shows it. Where a
principal stands is read from the KDC and the hosts, so any step may be repeated or undone.
"""

from collections import defaultdict
from collections.abc import Mapping, Set
from functools import cached_property

from keystore import enctypes
from provision.model.files import KeytabFile
from provision.model.kerberos import KdcEntry, Key
from provision.model.ledger import Hop, PrincipalRecord, Rotation
from provision.model.value import replace
from provision.reconcile.planning.key_matching import known_keys
from provision.reconcile.planning.wording import naming, undelivered
from provision.reconcile.steps import (
    Next,
    PurgeKeys,
    Remember,
    RestoreAttributes,
    StageKeys,
    SwitchKeys,
    Wait,
)
from provision.reconcile.world import DAY, World

BRIDGES = (enctypes.AES128_SHA1, enctypes.AES256_SHA2, enctypes.AES128_SHA2, enctypes.AES256_SHA1)
CLOCK_SKEW = 300
# A KDC that is answering a pre-authenticated login writes the entry back, and can undo our change.
SETTLE_SECONDS = 1.0


def rotating(record: PrincipalRecord, *, urgent: bool = False, allow_gap: bool = False) -> PrincipalRecord:
    """With the goal of replacing every key that a host has seen so far, staged ones included."""
    before = record.rotation or Rotation(0)
    beyond = max((key.kvno for key in known_keys(record)), default=0)
    urgent = urgent or before.urgent
    return replace(
        record, rotation=Rotation(beyond, urgent, allow_gap or urgent or before.allow_gap, before.found)
    )


def next_hop(world: World, name: str, entry: KdcEntry) -> StageKeys:
    held, target = {key.enctype for key in entry.current}, set(world.desired.kdc.enctypes)
    if not (world.abilities.predictable and world.abilities.picks_enctypes):
        return StageKeys(name, "rotate key")
    if held.isdisjoint(target):
        return StageKeys(name, "rotate key", direct=True)
    return StageKeys(name, "rotate key", tuple(b for b in BRIDGES if b not in held | target))


def moved_to(
    world: World, record: PrincipalRecord, keys: tuple[Key, ...], entry: KdcEntry
) -> PrincipalRecord:
    kvno, now = keys[0].kvno, world.now
    earlier = tuple(due for due in record.retirements if due[1] < kvno)
    return replace(
        record,
        keys=keys + tuple(key for key in record.keys if key.kvno < kvno),
        keyed_at=now,
        hop=None,
        retirements=(*earlier, (now + (entry.max_life or DAY) + CLOCK_SKEW, kvno)),
        oldest_kvno=min(record.oldest_kvno, kvno),
    )


def _in_stray_keytabs(world: World, host: str) -> set[str]:
    """Principals at a path that the inventory has left, and which its daemons may still be using."""
    files = world.desired.hosts[host].files
    kept = {(file.path, name) for file in files if isinstance(file, KeytabFile) for name in file.principals}
    return {
        name
        for path, file in world.delivery(host).files.items()
        if file.kind == "keytab" and not file.clean_up
        for name in file.ours
        if (path, name) not in kept
    }


class RotationPlanner:
    def __init__(self, world: World, behind: Set[tuple[str, str]] | None) -> None:
        self.world = world
        self.behind = behind  # Host and principal, where the keytab is not yet right; None if unknown.

    @cached_property
    def lingering(self) -> Mapping[str, set[str]]:
        """Holders that the inventory dropped, without consent so far. They must not be stranded."""
        found, holders = defaultdict(set), self.world.desired.holders
        wanted = {name: set(holders[name]) for name in self.world.principals if name in holders}
        for host, record in self.world.ledger.hosts.items():
            names = [name for name in record.principals if name in wanted]
            is_holder = any(host in wanted[name] for name in names)
            strays = _in_stray_keytabs(self.world, host) if is_holder else set()
            for name in names:
                if host not in wanted[name] or name in strays:
                    found[name].add(host)
        return found

    def confirm(self, name: str, record: PrincipalRecord, hop: Hop, entry: KdcEntry) -> Next:
        world = self.world
        if hop.switched_at is None:
            return Remember(name, "", replace(record, hop=replace(hop, switched_at=world.now)))
        # In a gap, logins fail until the keytabs follow, so nothing is worth waiting for.
        if not hop.gap:
            if entry.requires_preauth and world.kdc_seen_at < hop.switched_at + SETTLE_SECONDS:
                return Wait(name, "checking that the new key holds", hop.switched_at + SETTLE_SECONDS)
            if name in world.lagging:
                patient = world.now < hop.switched_at + world.desired.kdc.replication_seconds
                reason = f"rotation waits for a KDC: {world.lagging[name]}"
                return Wait(name, reason, world.now + 1 if patient else None)
        return Remember(name, "", moved_to(world, record, hop.keys, entry))

    def retire(self, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
        now = self.world.now
        if due := [kvno for at, kvno in record.retirements if at <= now]:
            kept = replace(
                record,
                keys=tuple(key for key in record.keys if key.kvno >= max(due)),
                retirements=tuple(r for r in record.retirements if r[1] > max(due)),
                oldest_kvno=max(due),
            )
            return Remember(name, "drop old keys", kept)
        if record.owned and entry.keys[-1].kvno < record.oldest_kvno:
            return PurgeKeys(name, "drop old keys from the KDC", record.oldest_kvno)
        return None

    def rotate(self, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
        world, rotation = self.world, record.rotation
        if not record.owned:
            return None
        if rotation is None:
            limit = world.desired.kdc.max_key_age
            aged = limit is not None and world.now - record.keyed_at > limit and world.abilities.rekeys
            return Remember(name, "rotate key past `kdc.max_key_age`", rotating(record)) if aged else None
        if record.hop is None and self._is_met(rotation, record):
            return self._finish(name, record, rotation, entry)
        holders = [*world.desired.holders[name], *self.lingering.get(name, ())]
        active = [host for host in holders if not world.is_offline(host)]
        if not active and not rotation.urgent:
            return None
        if awaited := [host for host in active if self._holds_up(host, name, record, rotation)]:
            return Wait(name, f"rotation waits for {naming(awaited)}")
        if record.hop is None:
            return next_hop(world, name, entry)
        return SwitchKeys(name, "switch the KDC to the new key") if world.delivered else undelivered(name)

    def _is_met(self, rotation: Rotation, record: PrincipalRecord) -> bool:
        on_target = {key.enctype for key in record.current} == set(self.world.desired.kdc.enctypes)
        return record.kvno > rotation.beyond and (on_target or not self.world.abilities.picks_enctypes)

    def _holds_up(self, host: str, name: str, record: PrincipalRecord, rotation: Rotation) -> bool:
        if host in self.lingering.get(name, ()) or self.world.is_down(host):
            return not rotation.urgent
        if host not in self.world.facts:
            return True
        is_behind = self.behind is None or (host, name) in self.behind
        return record.hop is not None and (is_behind or bool(self.world.delivery(host).pending_hooks))

    def _finish(self, name: str, record: PrincipalRecord, rotation: Rotation, entry: KdcEntry) -> Next:
        if rotation.found is not None and entry.attributes != rotation.found:
            return RestoreAttributes(
                name, "put back its password expiry and session enctypes", rotation.found
            )
        retirements = ((self.world.now, record.kvno),) if rotation.urgent else record.retirements
        return Remember(name, "finish key rotation", replace(record, rotation=None, retirements=retirements))
