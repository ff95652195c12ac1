"""The audit's speed. As root: python -m benchmarks.audit [PART...] [--database NAME] [--jobs N]"""

import argparse
import json
import os
import random
import ssl
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

import sqlalchemy as sa

from provision.audit import schema
from provision.audit.spnego import negotiate
from tests.audit import on_hadoop
from tests.audit.rig import Postgres, PostgresServer, Rig, Sqlite
from tests.hadoop.secured import EDGE, MASTER, secured_cluster
from tests.lab import REALM, Lab

RATE = 200
DAY = 86_400_000
JOBS_PER_QUERY = 3  # One each to group, join and sort.
QUERY = """
WITH recent AS (SELECT customer, sum(total) AS spent FROM shop.orders WHERE day > '{n}' GROUP BY customer)
SELECT c.{column}, r.spent FROM crm.customers c JOIN recent r ON c.id = r.customer ORDER BY r.spent DESC
"""
REPORTS = (
    "",
    "--user user7",
    "--table db.t77",
    "--table db.t0",
    "--table db.t0 --column c3",
    "--column c3 --user user7",
    "--table db.t0 --user nobody",
    "--since 2025-06-01 --until 2025-06-01 --csv",
    "--user user7 --json",
    "--by user",
    "--by day",
    "--by table",
    "--by column",
    "--table db.t0 --by user",
)


DATABASES = {"sqlite": lambda lab: Sqlite(lab.dir), "postgresql": lambda lab: Postgres(PostgresServer(lab))}


def on_disk(measure, databases, jobs):
    for name in databases:
        with (
            tempfile.TemporaryDirectory() as folder,
            Lab(storage=Path(folder)) as lab,
            Rig(lab, DATABASES[name](lab)) as rig,
        ):
            measure(name, rig, jobs)


def finish(rig, n):
    """A job of query `n`. One query in ten raises alerts."""
    return rig.history.finish(QUERY.format(n=n, column="town" if n % 10 else "email"))


def wait_for_count(rig, count):
    with sa.create_engine(rig.database.url, isolation_level="AUTOCOMMIT").connect() as connection:
        while connection.exec_driver_sql("SELECT count(*) FROM audit_jobs").scalar() < count:
            time.sleep(0.1)


def steady(name, rig, count):
    rig.start(poll_seconds=10)
    began, ended = time.time(), {}
    with ThreadPoolExecutor(16) as workers:
        for n in range(count):
            time.sleep(max(0, began + n / RATE - time.time()))
            id = finish(rig, n // JOBS_PER_QUERY)
            ended[id] = time.time()
            workers.submit(rig.notify, id)
    last = time.time()
    wait_for_count(rig, len(ended))
    behind = time.time() - last
    rig.wait_for_delivery()
    delays = [alert["arrived"] - ended[alert["job"]] for alert in rig.webhook.accepted]
    print(
        f"{name}: {len(ended) / (last - began):.0f} notified jobs/s for {last - began:.0f} s; all stored "
        f"{behind:.1f} s after the last; alerts after {statistics.median(delays):.2f} s (median), "
        f"{max(delays):.2f} s (worst)"
    )


def backlog(name, rig, count):
    rig.start(poll_seconds=10)
    for jobs_per_query in (JOBS_PER_QUERY, 1):
        ids = [finish(rig, n // jobs_per_query) for n in range(count)]
        began, (_, cpu_before) = time.time(), rig.usage()
        rig.notify(ids[-1])
        wait_for_count(rig, len(rig.history.jobs))
        rate, (peak, cpu) = count / (time.time() - began), rig.usage()
        print(
            f"{name}: a backlog of {count}, {jobs_per_query} to a query, at {rate:.0f} jobs/s; "
            f"{(cpu - cpu_before) / count * 1000:.1f} ms of the collector's CPU each; {peak:.0f} MB at most"
        )


def fill(location, count):
    """A year of jobs by 200 users. Each reads three columns; a fifth read table t0, the rest one of 500."""
    chance = random.Random(1)
    counters = json.dumps({"group": {f"COUNTER_{n}": n for n in range(40)}})
    with closing(schema.Database(location, create=True)) as database:
        for first in range(0, count, 20_000):
            jobs, details, reads = [], [], []
            for n in range(first, min(first + 20_000, count)):
                id, at = f"job_1700000000000_{n + 1:04}", 20089 * DAY + n * 365 * DAY // count
                table = f"t{chance.randrange(1, 500) if n % 5 else 0}"
                columns = [f"c{each}" for each in chance.sample(range(20), 3)]
                job = {
                    "id": id,
                    "cluster": 1700000000000,
                    "number": n + 1,
                    "user": f"user{chance.randrange(200)}",
                }
                job |= {"queue": "default", "name": "a job", "state": "SUCCEEDED", "maps": 3, "reduces": 1}
                job |= {"submitted": at, "started": at, "finished": at}
                jobs.append(job | {"verdict": "clean", "reason": "", "complete": True})
                query = f"SELECT {', '.join(columns)} FROM db.{table}"
                details.append({"job": id, "query": query, "counters": counters, "rules": "[]"})
                read = {"job": id, "database": "db", "table": table, "certain": True}
                reads += (read | {"column": column} for column in ("", *columns))
            with database.transaction() as connection:
                for into, rows in ((schema.jobs, jobs), (schema.details, details), (schema.reads, reads)):
                    insert(connection, into, rows)


def insert(connection, table, rows):
    if connection.dialect.name == "sqlite":
        connection.execute(table.insert(), rows)
        return
    with connection.connection.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row([row[column.name] for column in table.columns])


def reports(name, rig, count):
    fill(rig.database.location, count)
    if name == "postgresql":  # Autovacuum would have done this as the jobs came in.
        with sa.create_engine(rig.database.url, isolation_level="AUTOCOMMIT").connect() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    os.sync()
    print(f"{name}, {count:,} jobs: the whole of `provision audit report`, median of 3")
    for options in REPORTS:
        times = []
        for _ in range(3):
            began = time.perf_counter()
            done = rig.lab.provision("audit", "report", *options.split(), env=rig.environment)
            times.append(time.perf_counter() - began)
        print(f"  {statistics.median(times):5.2f} s {len(done.stdout.splitlines()):6} lines  {options}")


def first_listed(lab, count):
    """When the history server first lists `count` jobs, to within 0.1 s."""
    tls = ssl.create_default_context(cadata=lab.provision("export", "ca").stdout)
    headers = {"Authorization": negotiate(f"alice@{REALM}", str(lab.keytab("alice")), f"https://{MASTER}")}
    with closing(HTTPSConnection(MASTER, 19890, context=tls)) as connection:
        for _ in range(3000):
            asked = time.time()
            connection.request("GET", "/ws/v1/history/mapreduce/jobs", headers=headers)
            response = connection.getresponse()
            if cookie := response.getheader("Set-Cookie"):
                headers = {"Cookie": cookie.partition(";")[0]}
            if len((json.load(response)["jobs"] or {}).get("job", ())) >= count:
                return asked
            time.sleep(0.1)
    raise TimeoutError("the job was never listed")


def latency():
    options = {"roles": {EDGE: ["client", "audit"]}, "inventory": {"audit": on_hadoop.SECTION}}
    with secured_cluster(**options, accounts=["audit"]) as cluster, ThreadPoolExecutor(1) as pool:
        lab, edge = cluster.lab, cluster.lab.host(EDGE)
        ticket = cluster.ticket(edge, "alice")
        with on_hadoop.collecting(lab, edge) as collector:
            for count in range(1, 4):
                listed = pool.submit(first_listed, lab, count)
                job = cluster.daemons.run_job(edge, "alice", *on_hadoop.HIVE_JOB, env=ticket)
                delay = collector.alert_for(job.job_id)["arrived"] - listed.result()
                collector.assert_audited(job.job_id)
                print(f"Real job {count}: stored and alerted {delay:.2f} s after it was first listed")


# Each with its usual number of jobs.
ON_STAND_INS = {"steady": (steady, 30 * RATE), "backlog": (backlog, 4000), "reports": (reports, 1_000_000)}
PARTS = (*ON_STAND_INS, "latency")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--database", choices=DATABASES, help="only this one")
    parser.add_argument("--jobs", type=int, help="in place of each part's usual number")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    for part in arguments.parts:
        if part in ON_STAND_INS:
            measure, jobs = ON_STAND_INS[part]
            on_disk(
                measure, [arguments.database] if arguments.database else DATABASES, arguments.jobs or jobs
            )
        else:
            latency()
        print(f"({part}: load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)", flush=True)


if __name__ == "__main__":
    main()
