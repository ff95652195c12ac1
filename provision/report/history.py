"""The history's old and new values for keys and certificates. A file's are its diff."""

from provision.engine.run import Run
from provision.engine.steps import DropAnchors, PromoteLeaf, PurgeKeys, Step, SwitchKeys
from provision.report.wording import moment, naming


def values_of(run: Run, step: Step) -> str:
    """Asked before the step is carried out. Like steps give like text, so that an event stays short."""
    if isinstance(step, SwitchKeys) and (entry := run.entries.get(step.subject)):
        return f"~ kvno = {entry.keys[0].kvno + 1}, was {entry.keys[0].kvno}"
    if isinstance(step, PurgeKeys):
        return f"- keys below kvno {step.oldest_kept}"
    if isinstance(step, DropAnchors):
        return f"- trust in {naming([name[:16] for name in step.anchors])}"
    if isinstance(step, PromoteLeaf) and (host := run.records.hosts[step.subject]).leaf and host.next_leaf:
        return f"~ expiry = {moment(host.next_leaf.expires_at)}, was {moment(host.leaf.expires_at)}"
    return ""
