"""Telling the operator what a run is waiting for, when a KDC is slow to answer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from provision.model.errors import KdcError

# Of silence. A failed change is followed by one more look at the KDC, and both fit in two minutes.
GIVE_UP_SECONDS = 45
TELL_AFTER_SECONDS = 8.0
CHECK_SERVER = "Check that it is running, and that its database is not locked"
FIND_LOCK = (
    "The database may be locked. `lslocks` on that machine shows the process that holds the lock; end it"
)


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    timer = threading.Timer(TELL_AFTER_SECONDS, _tell, [what])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def gave_up(what: str, remedy: str) -> KdcError:
    return KdcError(
        f"Gave up on {what} after {GIVE_UP_SECONDS} s of silence. {remedy}, then run the command again."
    )


def _tell(what: str) -> None:
    import logging  # With no handler set up, a warning goes to standard error as it is.

    logging.getLogger(__name__).warning(
        "Waiting for %s. provision gives up after %d s of silence.", what, GIVE_UP_SECONDS
    )
