"""Whose a principal is, when a run set out to create it and never heard the answer.

Someone else may have made it since. In doubt it counts as theirs: `adopt` undoes that mistake, and nothing
undoes a rekey or a deletion.
"""

from functools import cached_property

from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import Next, SaveRecord, Wait
from provision.files.keytab import held_keys
from provision.kerberos.key_matching import is_current
from provision.model.kerberos import KdcEntry
from provision.model.value import replace
from provision.state.schema import PrincipalRecord


def is_of_a_host(snapshot: Snapshot, principal: str) -> bool:
    instance = principal.rpartition("@")[0].partition("/")[2]
    return instance in snapshot.desired.hosts or instance in snapshot.state.hosts


class Ownership:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def settle(self, name: str, record: PrincipalRecord) -> Next:
        snapshot, entry = self.snapshot, self.snapshot.kdc.get(name)
        ours = SaveRecord(name, None, replace(record, unconfirmed=False))
        if entry is None:
            return ours if record.released else None
        # Another inventory could make a name like `etl` just as we would, but not our hosts' own with it.
        if not (self._looks_like_ours(name, entry) and (is_of_a_host(snapshot, name) or self._batch_arrived)):
            theirs = PrincipalRecord(owned=False, released=record.released)
            return SaveRecord(name, Reason.NOT_SURELY_OURS, theirs)
        holders = snapshot.desired.holders.get(name, ()) if entry.keys[0].secret is None else ()
        if unseen := [
            host for host in holders if host not in snapshot.facts and not snapshot.is_offline(host)
        ]:
            return Wait(name, WaitReason.HOLDERS_UNSEEN, names=tuple(unseen))
        return ours

    def _looks_like_ours(self, name: str, entry: KdcEntry) -> bool:
        snapshot = self.snapshot
        keytabs = held_keys(snapshot, name) if name in snapshot.desired.holders else []
        if any(is_current(entry, keys) for keys in keytabs):
            return False  # We deliver no key before it is on record.
        as_created = [(1, enctype) for enctype in sorted(snapshot.desired.kdc.enctypes)]
        labels = sorted((key.kvno, key.enctype) for key in entry.keys)
        return labels == as_created or not snapshot.abilities.picks_enctypes

    @cached_property
    def _batch_arrived(self) -> bool:
        snapshot, records = self.snapshot, self.snapshot.state.principals
        batch = [name for name in snapshot.principals if name in records and records[name].unconfirmed]
        is_whole = all(
            name in snapshot.kdc and self._looks_like_ours(name, snapshot.kdc[name]) for name in batch
        )
        return is_whole and any(is_of_a_host(snapshot, name) for name in batch)
