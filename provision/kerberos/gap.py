"""The gap in a rotation on a KDC that picks its own keys: logins fail from the rekey until the install.

So principals are rekeyed for a few hosts at a time, and the next batch waits until those have their keytabs.
"""

from collections.abc import Sequence

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import FileChange, Next, SwitchKeys, Wait
from provision.model.files import KeytabFile

BATCH_HOSTS = 5


def narrow_the_gap(
    snapshot: Snapshot, found: list[Next], changes: Sequence[FileChange]
) -> tuple[list[Next], list[list[str]]]:
    """The steps without the rekeys that have to wait their turn, and those rekeys in batches."""
    records = snapshot.state.principals
    # An interrupted run may have left some rekeyed, with no key on record. Those are locked out already.
    rekeys = {
        step.subject: snapshot.kdc[step.subject].keys[0].kvno > records[step.subject].kvno
        for step in found
        if isinstance(step, SwitchKeys) and (staged := records[step.subject].staged) and staged.gap
    }
    if not (later := {name for name, is_locked_out in rekeys.items() if not is_locked_out}):
        return found, []
    held = set()
    if len(stranded := _stranded(snapshot)) >= BATCH_HOSTS:  # Whatever failed there may fail everywhere.
        held = {name for name in later if not ((goal := records[name].rotation) and goal.urgent)}
    batches = _batches(snapshot, later - held)
    if len(batches) == 1 and len(later) == len(rekeys) and not _is_open(changes):
        later.difference_update(batches.pop())
    kept = [step for step in found if not (isinstance(step, SwitchKeys) and step.subject in later)]
    return [*kept, *(Wait(name, WaitReason.GAP_TOO_WIDE, names=stranded) for name in sorted(held))], batches


def _stranded(snapshot: Snapshot) -> tuple[str, ...]:
    """Hosts that have failed, with a keytab on its way to them."""
    return tuple(
        host
        for host in snapshot.scope.limit or snapshot.desired.hosts
        if host not in snapshot.facts and not snapshot.is_offline(host)
        if any(
            file.kind == "keytab" and file.pending_digest for file in snapshot.deployment(host).files.values()
        )
    )


def _is_open(changes: Sequence[FileChange]) -> bool:
    held = {change.host for change in changes if change.needs_consent and change.part == "keytabs"}
    return any(isinstance(each.file, KeytabFile) and each.ready and each.host not in held for each in changes)


def _batches(snapshot: Snapshot, principals: set[str]) -> list[list[str]]:
    """Shared keys go last, so a host that cannot be written to has shown that by then, and holds them up."""
    holders = snapshot.desired.holders
    hosts: set[str] = set()
    batches: list[list[str]] = []
    for name in sorted(principals, key=lambda name: (len(holders[name]), holders[name], name)):
        hosts.update(holders[name])
        if not batches or len(hosts) > BATCH_HOSTS:
            hosts = set(holders[name])
            batches.append([])
        batches[-1].append(name)
    return batches
