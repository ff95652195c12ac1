"""What the audit knows of a job."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal

from provision.model.value import Value

EVERY_COLUMN = "*"
NO_COLUMN = ""  # As in `SELECT count(*)`.
MAX_NAME = 255

# `personal` matched a rule; `flagged` could not be checked; `no-query` is a job that is not Hive's.
Verdict = Literal["personal", "flagged", "clean", "no-query"]

# Only as Hadoop spells them, so that one job has one id.
_JOB_ID = re.compile(r"job_([1-9]\d{0,17})_(\d{4}|[1-9]\d{4,8})", re.ASCII)


class JobId(Value, frozen=True, order=True, cache_hash=True):
    cluster: int  # When the ResourceManager started.
    number: int

    @staticmethod
    def parse(text: str) -> "JobId | None":
        match = _JOB_ID.fullmatch(text)
        return JobId(int(match[1]), int(match[2])) if match else None

    def __str__(self) -> str:
        return f"job_{self.cluster}_{self.number:04}"


class Job(Value, frozen=True):
    id: JobId
    user: str
    queue: str
    name: str
    state: str
    submitted: int  # Epoch milliseconds.
    started: int
    finished: int
    maps: int
    reduces: int


class Details(Value, frozen=True):
    counters: dict[str, dict[str, int]]  # By group, then name.
    query: str | None  # None unless the job is Hive's.
    standard_quotes: bool = False  # Its session took "x" for a name.


class Read(Value, frozen=True, order=True):
    database: str  # Empty if the query left it to the session.
    table: str
    column: str
    certain: bool  # False if only the schema could tell whether the column is this table's.

    def __str__(self) -> str:
        name = ".".join(part for part in (self.database, self.table, self.column) if part)
        return name if self.certain else f"{name}?"


class Finding(Value, frozen=True):
    job: Job
    verdict: Verdict
    details: Details | None = None  # None while the history server will not hand them over.
    reads: tuple[Read, ...] = ()
    matches: tuple[tuple[str, Read], ...] = ()  # With the name of the rule.
    reason: str = ""  # Why it is flagged.


def tidied(reads: Collection[Read]) -> tuple[Read, ...]:
    """In order, with a table named on its own only if none of its columns is."""
    with_columns = {(read.database, read.table) for read in reads if read.column}
    return tuple(
        sorted(read for read in reads if read.column or (read.database, read.table) not in with_columns)
    )


def timestamp(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
