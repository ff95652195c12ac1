"""This machine's clock against the hosts', before anything is issued or dropped by it.

A host may be wrong or lie, so only a majority can put the blame on this machine, and no host's time is
ever used in place of ours.
"""

from collections.abc import Mapping
from statistics import median_low

from provision.engine.snapshot import Snapshot
from provision.model.errors import ProvisionError
from provision.model.observed import MOST_SKEW_SECONDS, HostFacts
from provision.report.wording import naming


def is_confirmed(facts: Mapping[str, HostFacts]) -> bool:
    """Whether a host agrees with our clock. Any that does not has failed before planning starts."""
    return any(each.clock_ahead is not None for each in facts.values())


def check_clocks(snapshot: Snapshot) -> dict[str, str]:
    """Returns the hosts whose own clock is wrong; raises if ours may be."""
    if snapshot.scope.parts <= {"settings"}:
        return {}  # Nothing there depends on the time, and a rollback must work on a bad day.
    ahead = {
        name: facts.clock_ahead
        for name, facts in snapshot.facts.items()
        if facts.clock_ahead is not None and name in snapshot.desired.hosts
    }
    apart = {name: seconds for name, seconds in ahead.items() if abs(seconds) > MOST_SKEW_SECONDS}
    if 2 * len(apart) > len(ahead):
        raise ProvisionError(
            f"This machine's clock is {_skew(-median_low(apart.values()))} that of {naming(apart)}. "
            "No key or certificate was issued or retired. Correct whichever clock is wrong, as with NTP, "
            "and run the command again."
        )
    return {
        name: f"its clock is {_skew(seconds)} that of this machine and the other hosts, and Kerberos allows "
        f"{MOST_SKEW_SECONDS // 60} min. Correct it, as with NTP"
        for name, seconds in apart.items()
    }


def _skew(ahead: float) -> str:
    minutes = abs(ahead) / 60
    size = (
        f"{minutes:.0f} min"
        if minutes < 100
        else f"{minutes / 60:.0f} h"
        if minutes < 3000
        else f"{minutes / 1440:.0f} days"
    )
    return f"{size} {'ahead of' if ahead > 0 else 'behind'}"
