"""What the collector asks of the database. Each call is one transaction, and is safe to repeat."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from provision.audit.alerts import alert_for
from provision.audit.bulk import as_json, fetch, insert_new, insert_new_ids, is_among
from provision.audit.records import NO_COLUMN, Finding, JobId, Read
from provision.audit.schema import Database, backlog, details, jobs, outbox, reads

_LONGEST_WAIT = 60  # Seconds between tries of one alert.
_STILL_RUNNING = 1000  # How far back to look for jobs that were running when the collector stopped.
_MAX_BACKLOG = 200_000


class Store:
    def __init__(self, database: Database, channels: Sequence[str]) -> None:
        self._database = database
        self._channels = channels

    def known(self, ids: Collection[JobId]) -> dict[JobId, bool]:
        """Those that are stored, and whether with their details."""
        by_text = {str(id): id for id in ids}
        with self._database.transaction() as connection:
            # Runs even with no ids, so that an idle collector notices an outage too.
            stored = sa.select(jobs.c.id, jobs.c.complete).where(is_among(connection, jobs.c.id, by_text))
            return {by_text[id]: complete for id, complete in fetch(connection, stored)}

    def add(self, findings: Sequence[Finding]) -> None:
        """A job and its alerts are stored together or not at all. A complete job is never changed."""
        by_id = {str(each.job.id): each for each in findings}
        complete = [id for id, each in by_id.items() if each.details]
        with self._database.transaction() as connection:
            connection.execute(
                jobs.delete().where(is_among(connection, jobs.c.id, complete), ~jobs.c.complete)
            )
            connection.execute(backlog.delete().where(is_among(connection, backlog.c.job, by_id)))
            new = insert_new_ids(connection, jobs, list(map(_job_row, by_id.values())))
            for table, rows in self._rows_beside([by_id[id] for id in new]).items():
                insert_new(connection, table, rows)

    def _rows_beside(self, findings: list[Finding]) -> dict[sa.Table, list[dict[str, Any]]]:
        rows: dict[sa.Table, list[dict[str, Any]]] = {details: [], reads: [], outbox: []}
        for finding in findings:
            job = {"job": str(finding.job.id)}
            tables = {Read(read.database, read.table, NO_COLUMN, certain=True) for read in finding.reads}
            rows[reads] += (job | msgspec.structs.asdict(read) for read in tables.union(finding.reads))
            if finding.details:
                rules = as_json(list(dict.fromkeys(rule for rule, _ in finding.matches)))
                counters = as_json(finding.details.counters)
                rows[details].append(
                    job | {"query": finding.details.query, "counters": counters, "rules": rules}
                )
            if alert := alert_for(finding):
                message = {"alert": alert["id"], "body": as_json(alert)}
                rows[outbox] += (message | {"channel": channel} for channel in self._channels)
        return rows

    def due_alerts(self, channel: str, limit: int) -> dict[str, str]:
        """Bodies by id. New ones come first, so that one which is always refused holds up no other."""
        due = sa.select(outbox.c.alert, outbox.c.body).filter_by(channel=channel)
        due = due.where(outbox.c.due <= int(time.time())).order_by(outbox.c.attempts, outbox.c.alert)
        with self._database.transaction() as connection:
            return dict(sorted(map(tuple, fetch(connection, due.limit(limit)))))

    def settle_alerts(self, channel: str, delivered: Collection[str], failed: Collection[str]) -> None:
        ours, attempts = outbox.c.channel == channel, outbox.c.attempts
        wait = sa.case((attempts < 8, attempts * attempts + 1), else_=_LONGEST_WAIT)
        again = outbox.update().values(
            attempts=attempts + 1, due=sa.literal(int(time.time()), sa.BigInteger) + wait
        )
        with self._database.transaction() as connection:
            connection.execute(outbox.delete().where(ours, outbox.c.alert.in_(delivered)))
            if failed:
                connection.execute(again.where(ours, outbox.c.alert.in_(failed)))

    def note_gap_before(self, first: JobId) -> None:
        """The history server's list no longer reaches back to what is stored. Ids are given out in order."""
        earlier = sa.select(jobs.c.number).where(
            jobs.c.cluster == first.cluster, jobs.c.number < first.number
        )
        with self._database.transaction() as connection:
            if (
                connection.scalar(sa.select(jobs.c.id).where(jobs.c.cluster <= first.cluster).limit(1))
                is None
            ):
                return  # A new audit starts with what is listed.
            last = connection.scalar(earlier.order_by(jobs.c.number.desc()).limit(1)) or 0
            start = max(1, last - _STILL_RUNNING, first.number - _MAX_BACKLOG)
            stored = {number for (number,) in fetch(connection, earlier.where(jobs.c.number >= start))}
            missing = (JobId(first.cluster, n) for n in range(start, first.number) if n not in stored)
            insert_new(connection, backlog, [{"job": str(id)} for id in missing])

    def backlog(self) -> list[JobId]:
        with self._database.transaction() as connection:
            ids = (JobId.parse(text) for (text,) in fetch(connection, sa.select(backlog.c.job)))
            return sorted((id for id in ids if id), reverse=True)

    def drop_from_backlog(self, id: JobId) -> None:
        with self._database.transaction() as connection:
            connection.execute(backlog.delete().filter_by(job=str(id)))


def _job_row(finding: Finding) -> dict[str, Any]:
    job = finding.job
    return {
        **msgspec.structs.asdict(job),
        **msgspec.structs.asdict(job.id),
        "id": str(job.id),
        "verdict": finding.verdict,
        "reason": finding.reason,
        "complete": finding.details is not None,
    }
