"""A key rotation: two hops, by way of an enctype that the principal does not hold.

Each hop stages keys in the keytabs, switches the KDC, and is confirmed once every KDC shows it. Where a
principal stands is read from the KDC and the hosts, so any step may be repeated or undone.
"""

from collections import defaultdict
from collections.abc import Mapping, Set
from functools import cached_property

from keystore import enctypes
from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import DAY, Snapshot
from provision.engine.steps import Next, PurgeKeys, RestoreAttributes, SaveRecord, StageKeys, SwitchKeys, Wait
from provision.kdc.common import SETTLE_SECONDS
from provision.kerberos.key_matching import known_keys
from provision.kerberos.retired_keys import all_retired, is_retired
from provision.model.files import KeytabFile
from provision.model.kerberos import KdcEntry, Key
from provision.model.value import replace
from provision.restarts.pending import unread_on
from provision.state.schema import PrincipalRecord, Rotation, StagedKeys

BRIDGES = (enctypes.AES128_SHA1, enctypes.AES256_SHA2, enctypes.AES128_SHA2, enctypes.AES256_SHA1)
CLOCK_SKEW = 300


def rotating(record: PrincipalRecord, *, urgent: bool = False, allow_gap: bool = False) -> PrincipalRecord:
    """With the goal of replacing every key that a host has seen so far, staged ones included."""
    before = record.rotation or Rotation(0)
    beyond = max((key.kvno for key in known_keys(record)), default=0)
    urgent = urgent or before.urgent
    return replace(
        record, rotation=Rotation(beyond, urgent, allow_gap or urgent or before.allow_gap, before.found)
    )


def next_hop(snapshot: Snapshot, name: str, entry: KdcEntry) -> StageKeys:
    held, target = {key.enctype for key in entry.current}, set(snapshot.desired.kdc.enctypes)
    if not (snapshot.abilities.predictable and snapshot.abilities.picks_enctypes):
        return StageKeys(name, Reason.ROTATE_KEY)
    if held.isdisjoint(target):
        return StageKeys(name, Reason.ROTATE_KEY, direct=True)
    return StageKeys(name, Reason.ROTATE_KEY, tuple(b for b in BRIDGES if b not in held | target))


def moved_to(
    snapshot: Snapshot, record: PrincipalRecord, keys: tuple[Key, ...], entry: KdcEntry
) -> PrincipalRecord:
    kvno, now = keys[0].kvno, snapshot.now
    earlier = tuple(due for due in record.retirements if due[1] < kvno)
    return replace(
        record,
        keys=keys + tuple(key for key in record.keys if key.kvno < kvno),
        keyed_at=now,
        staged=None,
        retirements=(*earlier, (now + (entry.max_life or DAY) + CLOCK_SKEW, kvno)),
        oldest_kvno=min(record.oldest_kvno, kvno),
        changed_at=entry.changed_at,
        retired=all_retired(record),
    )


def retire(snapshot: Snapshot, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
    """Old keys leave the record, and so the keytabs, and then the KDC."""
    # With no host to vouch for our clock, only a stolen key goes: its time is 0.
    now = snapshot.now if snapshot.facts or snapshot.scope.bundles else 0
    if due := [kvno for at, kvno in record.retirements if at <= now]:
        kept = replace(
            record,
            keys=tuple(key for key in record.keys if key.kvno >= max(due)),
            retirements=tuple(r for r in record.retirements if r[1] > max(due)),
            oldest_kvno=max(due),
        )
        return SaveRecord(name, Reason.DROP_OLD_KEYS, kept)
    if record.owned and entry.keys[-1].kvno < record.oldest_kvno:
        return PurgeKeys(name, Reason.PURGE_OLD_KEYS, record.oldest_kvno)
    return None


def _in_stray_keytabs(snapshot: Snapshot, host: str) -> set[str]:
    """Principals at a path that the inventory has left, and which its daemons may still be using."""
    files = snapshot.desired.hosts[host].files
    kept = {(file.path, name) for file in files if isinstance(file, KeytabFile) for name in file.principals}
    return {
        name
        for path, file in snapshot.deployment(host).files.items()
        if file.kind == "keytab" and not file.clean_up
        for name in file.ours
        if (path, name) not in kept
    }


class RotationPlanner:
    def __init__(self, snapshot: Snapshot, behind: Set[tuple[str, str]] | None) -> None:
        self.snapshot = snapshot
        self.behind = behind  # Host and principal, where the keytab is not yet right; None if unknown.

    @cached_property
    def lingering(self) -> Mapping[str, set[str]]:
        """Holders that the inventory dropped, without consent so far. They must not be stranded."""
        found, holders = defaultdict(set), self.snapshot.desired.holders
        wanted = {name: set(holders[name]) for name in self.snapshot.principals if name in holders}
        for host, record in self.snapshot.state.hosts.items():
            names = [name for name in record.principals if name in wanted]
            is_holder = any(host in wanted[name] for name in names)
            strays = _in_stray_keytabs(self.snapshot, host) if is_holder else set()
            for name in names:
                if host not in wanted[name] or name in strays:
                    found[name].add(host)
        return found

    def confirm(self, name: str, record: PrincipalRecord, staged: StagedKeys, entry: KdcEntry) -> Next:
        snapshot = self.snapshot
        if staged.switched_at is None:
            return SaveRecord(name, None, replace(record, staged=replace(staged, switched_at=snapshot.now)))
        # In a gap, logins fail until the keytabs follow, so nothing is worth waiting for.
        if not staged.gap:
            if entry.requires_preauth and snapshot.kdc_seen_at < staged.switched_at + SETTLE_SECONDS:
                return Wait(name, WaitReason.KEY_SETTLING, staged.switched_at + SETTLE_SECONDS)
            if name in snapshot.lagging:
                patient = snapshot.now < staged.switched_at + snapshot.desired.kdc.replication_seconds
                until = snapshot.now + 1 if patient else None
                return Wait(name, WaitReason.REPLICA_BEHIND, until, detail=snapshot.lagging[name])
        return SaveRecord(name, None, moved_to(snapshot, record, staged.keys, entry))

    def rotate(self, name: str, record: PrincipalRecord, entry: KdcEntry) -> Next:
        snapshot, rotation = self.snapshot, record.rotation
        if not record.owned:
            return Wait(name, WaitReason.FOUND_KEY_BACK) if is_retired(record, entry) else None
        if rotation is None:
            if is_retired(record, entry):
                return SaveRecord(name, Reason.RETIRED_KEY_BACK, rotating(record, urgent=True))
            limit = snapshot.desired.kdc.max_key_age
            aged = limit is not None and snapshot.now - record.keyed_at > limit and snapshot.abilities.rekeys
            return SaveRecord(name, Reason.KEY_TOO_OLD, rotating(record)) if aged else None
        if entry.must_change_password and not rotation.urgent:  # A new key would lift that lock.
            return None
        if record.staged is None and self._is_met(rotation, record):
            return self._finish(name, record, rotation, entry)
        holders = [*snapshot.desired.holders[name], *self.lingering.get(name, ())]
        active = [host for host in holders if not snapshot.is_offline(host)]
        if not active and not rotation.urgent:
            return None
        if awaited := [host for host in active if self._holds_up(host, name, record, rotation)]:
            return Wait(name, WaitReason.HOLDERS_BEHIND, names=tuple(awaited))
        if record.staged is None:
            return next_hop(snapshot, name, entry)
        return (
            SwitchKeys(name, Reason.SWITCH_KEY) if snapshot.delivered else Wait(name, WaitReason.UNDELIVERED)
        )

    def _is_met(self, rotation: Rotation, record: PrincipalRecord) -> bool:
        on_target = {key.enctype for key in record.current} == set(self.snapshot.desired.kdc.enctypes)
        return record.kvno > rotation.beyond and (on_target or not self.snapshot.abilities.picks_enctypes)

    def _holds_up(self, host: str, name: str, record: PrincipalRecord, rotation: Rotation) -> bool:
        if host in self.lingering.get(name, ()) or self.snapshot.is_down(host):
            return not rotation.urgent
        if host not in self.snapshot.facts:
            return True
        is_behind = self.behind is None or (host, name) in self.behind
        is_unread = self.snapshot.deployment(host).pending_hooks or unread_on(
            self.snapshot.state, host, "keytab"
        )
        return record.staged is not None and bool(is_behind or is_unread)

    def _finish(self, name: str, record: PrincipalRecord, rotation: Rotation, entry: KdcEntry) -> Next:
        if rotation.found is not None and entry.attributes != rotation.found:
            return RestoreAttributes(name, Reason.RESTORE_ATTRIBUTES, rotation.found)
        retirements = ((0.0, record.kvno),) if rotation.urgent else record.retirements
        return SaveRecord(
            name, Reason.FINISH_ROTATION, replace(record, rotation=None, retirements=retirements)
        )
