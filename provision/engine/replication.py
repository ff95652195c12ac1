"""A directory tells its other servers of a new principal in its own time. Until then, logins there fail."""

from collections.abc import Mapping

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import Wait
from provision.model.kerberos import KdcEntry
from provision.state.schema import PrincipalRecord

WATCH_SECONDS = 4 * 3600  # Sites may replicate hours apart. After this, only `verify` asks each server.


def recent(records: Mapping[str, PrincipalRecord], entries: Mapping[str, KdcEntry], now: float) -> list[str]:
    """Our new principals that every server should offer a login to."""
    return [
        name
        for name, entry in entries.items()
        if (record := records.get(name)) and record.owned and now < record.keyed_at + WATCH_SECONDS
        if not (record.released or entry.locked or entry.fault or entry.must_change_password)
    ]


def wait(snapshot: Snapshot, name: str, record: PrincipalRecord) -> Wait | None:
    if name not in snapshot.lagging:
        return None
    is_patient = snapshot.now < record.keyed_at + snapshot.desired.kdc.replication_seconds
    until = snapshot.now + 1 if is_patient else None
    return Wait(name, WaitReason.NOT_REPLICATED, until, detail=snapshot.lagging[name])
