"""Dropping a krbtgt's old keys once no honest ticket needs them. Until then a thief can forge with them."""

from provision.kdc.common import ABSENT, DAY, NO_KEY_LEFT
from provision.kdc.contract import Kdc
from provision.model.errors import KdcError
from provision.model.value import Value
from provision.state.store import State, Table


class Retirement(Value, frozen=True):
    principal: str
    oldest_kept: int
    due: float


def schedule(state: State, kdc: Kdc, principal: str, now: float) -> float | None:
    """For the keys below its current one, if it has any. Returns when they go."""
    entry = kdc.observe([principal]).get(principal)
    if entry is None or entry.keys == entry.current:
        return None
    # A day more, for a replica that goes on issuing with the old key until it is updated.
    due = now + max(entry.max_life, entry.max_renewable_life) + DAY
    kvno = entry.keys[0].kvno
    _retirements(state)[f"{principal} {kvno}"] = Retirement(principal, kvno, due)
    return due


def drop_due(state: State, kdc: Kdc, now: float) -> list[str]:
    """Returns the principals that lost old keys. Asks the KDC nothing unless some are due."""
    retirements, dropped = _retirements(state), []
    for name, each in list(retirements.items()):
        if each.due <= now:
            reason = kdc.purge({each.principal: each.oldest_kept}).refused.get(each.principal)
            if reason not in (None, ABSENT, NO_KEY_LEFT):
                raise KdcError(f"The KDC did not drop the old keys of {each.principal}: {reason}.")
            del retirements[name]
            dropped += [] if reason else [each.principal]
    return dropped


def _retirements(state: State) -> Table[Retirement]:
    return state.table("krbtgt-retirement", Retirement)
