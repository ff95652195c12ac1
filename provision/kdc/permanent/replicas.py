"""Proving that a replica has what the primary has.

kpropd asks for changes every few seconds, but that is no proof. It stops after some errors, and after an
outage it waits for up to five minutes. And a KDC that counts a failed login writes the whole entry back,
which can undo a change that has just arrived; the primary never sends that change again.
"""

import time

from provision.kdc.permanent.machine import Machine
from provision.kdc.permanent.settings import POLL_SECONDS
from provision.model.errors import KdcError

USUAL_SECONDS = 3 * POLL_SECONDS
_ASK_EVERY_SECONDS = 0.5


def follows(primary: Machine, replica: Machine, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        is_last = time.monotonic() >= deadline
        if primary.digest() == replica.digest():
            return True
        if is_last:
            return False
        time.sleep(_ASK_EVERY_SECONDS)


def catch_up(primary: Machine, replica: Machine) -> None:
    if replica.stopped("kpropd") or not follows(primary, replica, USUAL_SECONDS):
        replica.start("kpropd", afresh=True)
        primary.push_to(replica)
        if not follows(primary, replica, USUAL_SECONDS):
            raise KdcError(f"{replica.name}: its database differs from that of {primary.name}.")
