"""The gap in a rotation on a KDC that picks its own keys: logins fail from the rekey until the install.

So principals are rekeyed for a few hosts at a time, and the next batch waits until those have their keytabs.
"""

from collections.abc import Sequence

from provision.engine.snapshot import Snapshot
from provision.engine.steps import FileChange, Next, SwitchKeys
from provision.model.files import KeytabFile

BATCH_HOSTS = 5


def narrow_the_gap(snapshot: Snapshot, found: list[Next], changes: Sequence[FileChange]) -> list[Next]:
    """Leaves out the rekeys that have to wait for a later wave."""
    records = snapshot.state.principals
    rekeys = [
        step.subject
        for step in found
        if isinstance(step, SwitchKeys) and (staged := records[step.subject].staged) and staged.gap
    ]
    if not rekeys:
        return found
    # An interrupted run may have left some rekeyed, with no key on record. Those are locked out already.
    batch = {name for name in rekeys if snapshot.kdc[name].keys[0].kvno > records[name].kvno}
    if not (batch or _is_open(changes)):
        batch = _next_batch(snapshot, rekeys)
    later = set(rekeys) - batch
    return [step for step in found if not (isinstance(step, SwitchKeys) and step.subject in later)]


def _is_open(changes: Sequence[FileChange]) -> bool:
    held = {change.host for change in changes if change.needs_consent and change.part == "keytabs"}
    return any(isinstance(each.file, KeytabFile) and each.ready and each.host not in held for each in changes)


def _next_batch(snapshot: Snapshot, principals: list[str]) -> set[str]:
    hosts: set[str] = set()
    batch: set[str] = set()
    for name in sorted(
        principals, key=lambda name: (len(snapshot.desired.holders[name]), snapshot.desired.holders[name])
    ):
        holders = hosts.union(snapshot.desired.holders[name])
        if batch and len(holders) > BATCH_HOSTS:
            break
        hosts = holders
        batch.add(name)
    return batch
