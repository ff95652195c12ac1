"""Each principal's next step, from its creation to its deletion."""

from collections.abc import Set

from provision.model.ledger import PrincipalRecord
from provision.model.value import replace
from provision.reconcile.planning.claims import Claims
from provision.reconcile.planning.key_following import follow, is_unmoved, restore
from provision.reconcile.planning.key_matching import is_current, known_keys, shares_a_key
from provision.reconcile.planning.key_rotation import SETTLE_SECONDS, RotationPlanner
from provision.reconcile.steps import (
    CreatePrincipal,
    DeletePrincipal,
    Next,
    Remember,
    Wait,
)
from provision.reconcile.world import World

UNDO_SECONDS = 60


def deletion(world: World, name: str) -> Next:
    record, entry = world.ledger.principals.get(name), world.kdc.get(name)
    if record is None or record.unconfirmed or not (record.released and record.owned):
        return None
    if record.deleted_at is None:
        return DeletePrincipal(name, "delete principal")
    # A principal of the same name with other keys is somebody's new one.
    if entry and (shares_a_key(entry, known_keys(record)) or not record.keys):
        is_proved = bool(record.keys) and entry.keys[0].secret is not None
        if is_proved or world.now < record.deleted_at + UNDO_SECONDS:
            return DeletePrincipal(name, "delete principal again, as the KDC brought it back")
        if name not in world.desired.holders:
            return Wait(name, "it is on the KDC again; unless someone has made it anew, delete it there")
    if not world.abilities.is_ours and world.kdc_seen_at < record.deleted_at + SETTLE_SECONDS:
        return Wait(name, "checking that the deletion holds", record.deleted_at + SETTLE_SECONDS)
    return None


class KeyPlanner:
    def __init__(self, world: World, behind: Set[tuple[str, str]] | None) -> None:
        self.world = world
        self._claims = Claims(world)
        self._rotations = RotationPlanner(world, behind)

    def next_step(self, name: str) -> Next:
        world = self.world
        record, entry = world.ledger.principals.get(name), world.kdc.get(name)
        if record and record.unconfirmed and (step := self._claims.settle(name, record)):
            return step
        if step := deletion(world, name):
            return step
        if name not in world.desired.holders:
            return None
        if record and record.released:
            if not record.owned:
                return Remember(name, "", replace(record, released=False))
            record = None
        if world.scope.recover and world.abilities.is_ours and (step := restore(world, name, record, entry)):
            return step
        if entry is None:
            return self._create(name, record)
        if record is None:
            return follow(world, name, PrincipalRecord(owned=False), entry)
        if record.hop and is_current(entry, record.hop.keys):
            return self._rotations.confirm(name, record, record.hop, entry)
        if not record.keys or not is_unmoved(world, record, entry):
            return follow(world, name, record, entry)
        return self._rotations.retire(name, record, entry) or self._rotations.rotate(name, record, entry)

    def _create(self, name: str, record: PrincipalRecord | None) -> Next:
        if not any(host in self.world.facts for host in self.world.desired.holders[name]):
            return None
        if not self.world.abilities.creates:
            return CreatePrincipal(name, "request principal")
        is_lost = record is not None and bool(record.keys)
        return CreatePrincipal(
            name, "create principal again, as the KDC lost it" if is_lost else "create principal"
        )
