"""Whose a principal is, when a run set out to create it and never heard the answer.

Someone else may have made it since. In doubt it counts as theirs: `adopt` undoes that mistake, and nothing
undoes a rekey or a deletion.
"""

from functools import cached_property

from provision.model.kerberos import KdcEntry
from provision.model.ledger import PrincipalRecord
from provision.model.value import replace
from provision.reconcile.planning.key_matching import is_current
from provision.reconcile.planning.keytabs import held_keys
from provision.reconcile.planning.wording import naming
from provision.reconcile.steps import Next, Remember, Wait
from provision.reconcile.world import World


def is_of_a_host(world: World, principal: str) -> bool:
    instance = principal.rpartition("@")[0].partition("/")[2]
    return instance in world.desired.hosts or instance in world.ledger.hosts


class Claims:
    def __init__(self, world: World) -> None:
        self.world = world

    def settle(self, name: str, record: PrincipalRecord) -> Next:
        world, entry = self.world, self.world.kdc.get(name)
        ours = Remember(name, "", replace(record, unconfirmed=False))
        if entry is None:
            return ours if record.released else None
        # Another inventory could make a name like `etl` just as we would, but not our hosts' own with it.
        if not (self._looks_like_ours(name, entry) and (is_of_a_host(world, name) or self._batch_arrived)):
            theirs = PrincipalRecord(owned=False, released=record.released)
            return Remember(name, "treat as found, since an interrupted run may not have made it", theirs)
        holders = world.desired.holders.get(name, ()) if entry.keys[0].secret is None else ()
        if unseen := [host for host in holders if host not in world.facts and not world.is_offline(host)]:
            return Wait(name, f"it needs a new key, once {naming(unseen)} can show that this one is unused")
        return ours

    def _looks_like_ours(self, name: str, entry: KdcEntry) -> bool:
        world = self.world
        keytabs = held_keys(world, name) if name in world.desired.holders else []
        if any(is_current(entry, keys) for keys in keytabs):
            return False  # We deliver no key before it is on record.
        as_created = [(1, enctype) for enctype in sorted(world.desired.kdc.enctypes)]
        labels = sorted((key.kvno, key.enctype) for key in entry.keys)
        return labels == as_created or not world.abilities.picks_enctypes

    @cached_property
    def _batch_arrived(self) -> bool:
        world, records = self.world, self.world.ledger.principals
        batch = [name for name in world.principals if name in records and records[name].unconfirmed]
        is_whole = all(name in world.kdc and self._looks_like_ours(name, world.kdc[name]) for name in batch)
        return is_whole and any(is_of_a_host(world, name) for name in batch)
