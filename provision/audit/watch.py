"""Finding finished jobs.

Anyone can send a notification, so all that one does is bring the next poll forward and, if the list lacks its
job, join a short, slow queue of look-ups. A flood thus costs the history server four requests a second, and
the polls that it causes find the real jobs.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from provision.audit.health import Health
from provision.audit.history import History, HistoryError, UnknownJobError
from provision.audit.intake import Intake
from provision.audit.records import Job, JobId
from provision.audit.retry import despite_outages, wait_for
from provision.audit.store import Store

_MAX_HINTS = 1000
_PAUSE = 0.5  # Seconds between polls, and between look-ups, at the least.
_EAGER_SECONDS = 5  # How long to keep polling for a job that was announced before it was listed.
_OVERLAP_SECONDS = 30  # A job is listed some time after it finished, by another host's clock.
_POLLS_PER_SWEEP = 30  # A sweep reads the whole list, and finds what was later still.
_UNREADABLE_PER_SWEEP = 1000


class Watch:
    def __init__(self, history: History, store: Store, intake: Intake, health: Health, seconds: float):
        self._history = history
        self._store = store
        self._intake = intake
        self._health = health
        self._seconds = seconds
        self._hints: deque[JobId] = deque(maxlen=_MAX_HINTS)
        self._unlisted: deque[JobId] = deque(maxlen=_MAX_HINTS)
        self._stored: set[JobId] = set()  # Of the last list.
        self._hinted = asyncio.Event()
        self._swept = asyncio.Event()
        self._eager_until = 0.0

    def loops(self) -> list[Callable[[], Coroutine[Any, Any, None]]]:
        return [self._poll, self._look_up_hints, self._look_up_backlog]

    def hint(self, id: JobId) -> None:
        self._hints.append(id)
        self._hinted.set()

    async def _poll(self) -> None:
        since, next_sweep, failures = 0, 0.0, 0
        while True:
            began, began_on_clock = time.monotonic(), time.time()
            sweeping = began >= next_sweep
            hints = set(self._hints)
            self._hints.clear()
            try:
                listed = await self._history.finished_since(0 if sweeping else since)
            except HistoryError as error:
                self._health.fails("history", error)
                self._hints.extend(hints)
                next_sweep, failures = 0.0, failures + 1  # Jobs can surface late after an outage.
                await asyncio.sleep(min(failures * _PAUSE, self._seconds))
                continue
            pause = max(_PAUSE, time.monotonic() - began)  # A slow server gets as long again to itself.
            self._health.works("history")
            await self._take_new(listed, hints, sweeping)
            await self._intake.server_was_up_at(began)
            since, failures = int(began_on_clock - _OVERLAP_SECONDS) * 1000, 0
            if sweeping:
                next_sweep = began + _POLLS_PER_SWEEP * self._seconds
                self._swept.set()
            await asyncio.sleep(pause)
            await wait_for(self._hinted, 0 if time.monotonic() < self._eager_until else self._seconds - pause)

    async def _take_new(self, listed: list[Job], hints: set[JobId], sweeping: bool) -> None:
        ids = {job.id for job in listed}
        stored = set() if sweeping else self._stored & ids
        unsure = (ids | hints) - stored - self._intake.waiting.keys()
        known = await despite_outages(self._health, self._store.known, unsure)
        self._stored = stored | known.keys()
        new = unsure - known.keys()
        if sweeping and ids and min(ids) in new:
            await despite_outages(self._health, self._store.note_gap_before, min(ids))
        for job in listed:
            if job.id in new:
                self._intake.take(job)
        if new - ids:
            self._unlisted.extend(new - ids)
            self._eager_until = time.monotonic() + _EAGER_SECONDS
        if sweeping:
            unreadable = [job for job in listed if known.get(job.id) is False]
            for job in random.sample(unreadable, min(len(unreadable), _UNREADABLE_PER_SWEEP)):
                self._intake.take_once_more(job)

    async def _look_up_hints(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            if self._unlisted:
                await self._look_up(self._unlisted.pop())

    async def _look_up_backlog(self) -> None:
        while True:
            await self._swept.wait()
            self._swept.clear()
            for id in await despite_outages(self._health, self._store.backlog):
                error = await self._look_up(id)
                if isinstance(error, UnknownJobError):  # Other kinds of application share the numbering.
                    await despite_outages(self._health, self._store.drop_from_backlog, id)
                await asyncio.sleep(0.1 if error else 0.01)

    async def _look_up(self, id: JobId) -> HistoryError | None:
        try:
            self._intake.take(await self._history.job(id))
        except HistoryError as error:
            return error
        return None
