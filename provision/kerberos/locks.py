"""Principals that an administrator has locked. A run leaves the lock alone, and does not call itself done."""

from collections.abc import Iterator

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import Wait


def waits(snapshot: Snapshot) -> Iterator[Wait]:
    for name, entry in snapshot.kdc.items():
        if (entry.locked or entry.must_change_password) and name in snapshot.desired.holders:
            yield Wait(name, WaitReason.DISABLED, detail=entry.locked or "its password has expired")
