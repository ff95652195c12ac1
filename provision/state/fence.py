"""Keeps a run that has lost its lock from changing the KDC or a host.

Only a shared state's lock can be lost. It is checked before each change and every second during it, and the
next run waits out a change that the last one may have had under way.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from provision.model.errors import ProvisionError

T = TypeVar("T")
CHECK_EVERY_SECONDS = 1.0
# What the KDC and the hosts can be asked with no lock. Any other call counts as a change.
_QUESTIONS = frozenset(["observe", "issuing", "neighbours", "people", "served", "kerberos_setup", "close"])


def fenced(inner: T, check_lock: Callable[[], None] | None) -> T:
    return cast("T", _Fenced(inner, check_lock)) if check_lock else inner


class _Fenced:
    def __init__(self, inner: object, check_lock: Callable[[], None]) -> None:
        self._inner = inner
        self._check_lock = check_lock

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._inner, name)
        if name in _QUESTIONS or not callable(found):
            return found

        def change(*arguments: object, **options: object) -> object:
            with _watched(self._check_lock):
                result = found(*arguments, **options)
            return self._drained(result) if isinstance(result, Iterator) else result

        return change

    def _drained(self, results: Iterator[T]) -> Iterator[T]:
        with _watched(self._check_lock):
            yield from results


@contextmanager
def _watched(check_lock: Callable[[], None]) -> Iterator[None]:
    """The loss is raised wherever this thread is waiting, which ends the programs that it waits for."""
    check_lock()
    done, caller = threading.Event(), threading.get_ident()
    lost: list[ProvisionError] = []

    def watch() -> None:
        try:
            while not done.wait(CHECK_EVERY_SECONDS):
                check_lock()
        except ProvisionError as error:
            lost.append(error)
            signal.pthread_kill(caller, signal.SIGUSR1)

    def stop(*_: object) -> None:
        if lost and not done.is_set():
            raise lost[0]

    before = signal.signal(signal.SIGUSR1, stop)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGUSR1, before)
