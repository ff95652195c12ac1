"""Dropping a krbtgt's old keys once no honest ticket needs them. Until then a thief can forge with them."""

from provision.kdc.common import ABSENT, DAY, NO_KEY_LEFT
from provision.kdc.contract import Kdc
from provision.model.errors import KdcError
from provision.state.records import Records
from provision.state.schema import Retirement

SUMMARY = "drop old keys"


def schedule(records: Records, kdc: Kdc, principal: str, now: float) -> float | None:
    """For the keys below its current one, if it has any. Returns when they go."""
    entry = kdc.observe([principal]).get(principal)
    if entry is None or entry.keys == entry.current:
        return None
    # A day more, for a replica that goes on issuing with the old key until it is updated.
    due = now + max(entry.max_life, entry.max_renewable_life) + DAY
    kvno = entry.keys[0].kvno
    records.retirements[f"{principal} {kvno}"] = Retirement(principal, kvno, due)
    return due


def overdue(records: Records, now: float) -> dict[str, Retirement]:
    return {name: each for name, each in records.retirements.items() if each.due <= now}


def drop_due(records: Records, kdc: Kdc, now: float) -> list[str]:
    """Returns the principals that lost old keys. Asks the KDC nothing unless some are due."""
    dropped = []
    for name, each in overdue(records, now).items():
        reason = kdc.purge({each.principal: each.oldest_kept}).refused.get(each.principal)
        if reason not in (None, ABSENT, NO_KEY_LEFT):
            raise KdcError(f"The KDC did not drop the old keys of {each.principal}: {reason}.")
        del records.retirements[name]
        if not reason:
            records.note(SUMMARY, [each.principal])
            dropped.append(each.principal)
    return dropped
