"""Taking jobs that are known to exist from the history server to the database."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from provision.audit.health import Health
from provision.audit.history import History, HistoryError
from provision.audit.records import Details, Finding, Job, JobId
from provision.audit.retry import despite_outages
from provision.audit.rules import judge
from provision.audit.store import Store
from provision.inventory.audit import Audit

_READERS = 4  # The history server keeps five parsed jobs, and each is asked for three times.
_BATCH = 400
_TRIES = 4
_SHORT_QUERY = 2000  # Characters. Handing one to a thread would cost as much as parsing it.


class Intake:
    """Holds nothing that a new poll would not find again, so it may be killed at any moment."""

    def __init__(
        self, history: History, store: Store, health: Health, audit: Audit, stored: Sequence[asyncio.Event]
    ) -> None:
        self._history = history
        self._store = store
        self._health = health
        self._audit = audit
        self._stored = stored
        self.waiting: dict[JobId, Job] = {}
        self._to_read: asyncio.PriorityQueue[tuple[int, JobId, int]] = asyncio.PriorityQueue()
        self._to_store: asyncio.Queue[Finding] = asyncio.Queue(_BATCH)
        self._failed: dict[JobId, tuple[float, int, str]] = {}  # When to go on, tries so far, and the cause.

    def loops(self) -> list[Callable[[], Coroutine[Any, Any, None]]]:
        return [self._write, *[self._read] * _READERS]

    def take(self, job: Job, tries: int = 0) -> None:
        """The newest go first, so that catching up delays no alert."""
        if job.id not in self.waiting:
            self.waiting[job.id] = job
            self._to_read.put_nowait((-job.finished, job.id, tries))

    def take_once_more(self, job: Job) -> None:
        self.take(job, tries=_TRIES - 1)

    async def server_was_up_at(self, moment: float) -> None:
        """Failures count against a job only between signs of life, so an outage flags nothing."""
        for id, (due, tries, cause) in list(self._failed.items()):
            if due >= moment:
                continue
            del self._failed[id]
            if tries < _TRIES:
                self.take(self.waiting.pop(id), tries)
            else:
                reason = f"its history cannot be read: {cause}"
                await self._to_store.put(Finding(self.waiting[id], "flagged", reason=reason))

    async def _read(self) -> None:
        while True:
            _, id, tries = await self._to_read.get()
            try:
                job, details = await self._history.job_and_details(id)
            except HistoryError as error:
                wait = tries * self._audit.poll_seconds if tries + 1 < _TRIES else 0
                self._failed[id] = (time.monotonic() + wait, tries + 1, str(error))
                await asyncio.sleep(0.1)
            else:
                await self._to_store.put(await self._judge(job, details))

    async def _judge(self, job: Job, details: Details) -> Finding:
        if len(details.query or "") < _SHORT_QUERY:
            return judge(job, details, self._audit.rules)
        return await asyncio.to_thread(judge, job, details, self._audit.rules)

    async def _write(self) -> None:
        while True:
            batch = [await self._to_store.get()]
            batch += (self._to_store.get_nowait() for _ in range(self._to_store.qsize()))
            await despite_outages(self._health, self._store.add, batch)
            for finding in batch:
                del self.waiting[finding.job.id]
            for event in self._stored:
                event.set()
            if self._to_store.qsize() < _BATCH // 2:
                await asyncio.sleep(0.2)  # Lets the next batch gather.
