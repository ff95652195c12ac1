"""A bounded set of threads that work on many hosts at once."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from provision.model.errors import HostError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Workers:
    """Daemon threads, unlike an executor's, so that Ctrl-C does not wait for a silent host."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._started = 0
        self._lock = threading.Lock()
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def each(
        self, work: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Iterator[tuple[Item, Outcome | HostError]]:
        finished: queue.SimpleQueue[tuple[Item, Outcome | BaseException]] = queue.SimpleQueue()
        abandoned = threading.Event()
        waiting = iter(items)

        def attempt(item: Item) -> None:
            if abandoned.is_set():
                return
            try:
                finished.put((item, work(item)))
            except HostError as error:
                error.__context__ = None  # Its frames, and the error's own, hold all that the host printed.
                finished.put((item, error.with_traceback(None)))
            except BaseException as error:
                finished.put((item, error))

        def start(count: int) -> int:
            started = 0
            for item in islice(waiting, count):
                self._submit(partial(attempt, item))
                started += 1
            return started

        def outcomes(running: int) -> Iterator[tuple[Item, Outcome | HostError]]:
            try:
                while running:
                    item, outcome = finished.get()
                    if isinstance(outcome, BaseException) and not isinstance(outcome, HostError):
                        raise outcome
                    yield item, outcome
                    running += start(1) - 1
            finally:
                abandoned.set()

        return outcomes(start(len(items) if isinstance(items, Sequence) else 2 * self._size))

    def close(self) -> None:
        with self._lock:
            for _ in range(self._started):
                self._tasks.put(None)
            self._started = 0

    def _submit(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)
        with self._lock:
            if self._started < self._size:
                self._started += 1
                threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while task := self._tasks.get():
            task()
