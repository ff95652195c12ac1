"""The gap in a rotation on a KDC that picks its own keys: logins fail from the rekey until the install.

So principals are rekeyed for a few hosts at a time, and the next batch waits until those have their keytabs.
"""

from collections.abc import Sequence

from provision.model.files import KeytabFile
from provision.reconcile.steps import FileChange, Next, SwitchKeys
from provision.reconcile.world import World

BATCH_HOSTS = 5


def narrow_the_gap(world: World, found: list[Next], changes: Sequence[FileChange]) -> list[Next]:
    """Leaves out the rekeys that have to wait for a later wave."""
    records = world.ledger.principals
    rekeys = [
        step.subject
        for step in found
        if isinstance(step, SwitchKeys) and (hop := records[step.subject].hop) and hop.gap
    ]
    if not rekeys:
        return found
    # An interrupted run may have left some rekeyed, with no key on record. Those are locked out already.
    batch = {name for name in rekeys if world.kdc[name].keys[0].kvno > records[name].kvno}
    if not (batch or _is_open(changes)):
        batch = _next_batch(world, rekeys)
    later = set(rekeys) - batch
    return [step for step in found if not (isinstance(step, SwitchKeys) and step.subject in later)]


def _is_open(changes: Sequence[FileChange]) -> bool:
    held = {change.host for change in changes if change.asks and change.part == "keytabs"}
    return any(isinstance(each.file, KeytabFile) and each.ready and each.host not in held for each in changes)


def _next_batch(world: World, principals: list[str]) -> set[str]:
    hosts: set[str] = set()
    batch: set[str] = set()
    for name in sorted(
        principals, key=lambda name: (len(world.desired.holders[name]), world.desired.holders[name])
    ):
        holders = hosts.union(world.desired.holders[name])
        if batch and len(holders) > BATCH_HOSTS:
            break
        hosts = holders
        batch.add(name)
    return batch
