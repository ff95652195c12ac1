"""Stores the goal of dropping issuers. Later waves move their hosts."""

from collections.abc import Iterable

from provision.model.value import replace
from provision.state.records import Records


def retire(records: Records, names: Iterable[str], *, urgent: bool) -> None:
    """These, and the issuer that signs for every host, if there is one."""
    for name in list(names):
        if (anchor := records.anchors.get(name)) and anchor.pooled:
            records.anchors[name] = replace(anchor, retiring=True)
    cluster = records.cluster
    records.cluster = replace(cluster, replace_issuer=True, urgent_trust=urgent or cluster.urgent_trust)
