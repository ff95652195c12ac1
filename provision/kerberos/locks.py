"""Principals that an administrator has locked. A run leaves the lock alone, and does not call itself done."""

from collections.abc import Iterator

from provision.engine.reasons import WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import Wait
from provision.model.kerberos import KdcEntry
from provision.model.principal import Principal


def waits(snapshot: Snapshot) -> Iterator[Wait]:
    for name, entry in snapshot.kdc.items():
        if (lock := _lock(snapshot, name, entry)) and name in snapshot.desired.holders:
            yield Wait(name, WaitReason.DISABLED, detail=lock)
        elif entry.fault and name in snapshot.desired.holders:
            yield Wait(name, WaitReason.FAULT, detail=entry.fault)


def _lock(snapshot: Snapshot, name: str, entry: KdcEntry) -> str:
    if entry.no_service and _is_a_service(snapshot, name):
        return entry.locked or entry.no_service
    return entry.locked or entry.no_keytab_login or "its password has expired" * entry.must_change_password


def _is_a_service(snapshot: Snapshot, name: str) -> bool:
    """Nobody asks for a ticket to a headless user, such as `etl` or `etl/batch`."""
    instance = Principal.of(name).instance
    return "." in instance or instance in snapshot.desired.hosts
