"""`audit report`, on both databases."""

import csv
import io
import json
import time
from contextlib import closing
from datetime import datetime

import pytest
from typer.testing import CliRunner

from provision.audit import report
from provision.audit.records import Details, Job, JobId
from provision.audit.rules import judge
from provision.audit.schema import Database
from provision.audit.store import Store
from provision.cli.audit import app
from provision.cli.json_schemas import schema
from provision.inventory.audit import Rule
from provision.model.errors import UsageError
from tests.audit.rig import Postgres
from tests.cli.json_outputs import check

pytestmark = pytest.mark.lab

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r\n=1", "a;=1", 'a;"=1', "\uff1d1"]
JOBS = [
    ("alice", "2020-01-01T00:00Z", "SELECT email FROM crm.customers"),
    ("bob", "2020-01-01T23:59:59.999Z", "SELECT * FROM customers"),
    ("alice", "2020-01-02T00:00Z", "SELECT id, town FROM crm.customers"),
    ("bob", "2020-01-03T00:00Z", "SELECT email FROM test.customers"),
    ("bob", "2020-01-04T00:00Z", "SELECT FROM FROM"),
    ("o'hara", "2020-01-05T00:00Z", None),
]


def finding(number, user, finished, query, name="a job"):
    job = Job(JobId(1, number), user, "default", name, "SUCCEEDED", 1, 2, finished, 1, 0)
    return judge(job, Details({}, query), [Rule("crm.customers", ("email",))])


def reporter(location, findings):
    with closing(Database(location, create=True)) as database:
        Store(database, []).add(findings)

    def run(*arguments):
        env = {"PROVISION_AUDIT_DATABASE": location}
        return CliRunner().invoke(app, ["report", *arguments], env=env, catch_exceptions=False)

    return run


@pytest.fixture(scope="module")
def ask(new_database):
    findings = [
        finding(number, user, round(datetime.fromisoformat(when).timestamp() * 1000), query)
        for number, (user, when, query) in enumerate(JOBS, 1)
    ]
    return reporter(new_database().location, findings)


@pytest.mark.parametrize("many_reads", [0, 1000])
@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("", "654321"),
        ("--limit 2", "65"),
        ("--user alice", "31"),
        ("--user o'hara", "6"),
        ("--user nobody", ""),
        ("--table customers", "4321"),
        ("--table CRM.Customers", "321"),
        ("--table crm.customers --column Email", "21"),
        ("--column email --user bob", "42"),
        ("--verdict flagged", "5"),
        ("--until 2020-01-01", "21"),
        ("--until 2020-01-01T23:59:59.999", "1"),
        ("--since 2020-01-02 --until 2020-01-03", "43"),
        ("--since 2020-01-05T01:00+01:00", "6"),
    ],
)
def test_filters(ask, options, numbers, many_reads, monkeypatch):
    monkeypatch.setattr(report, "_MANY_READS", many_reads)
    assert (
        "".join(row["id"][-1] for row in json.loads(ask("--json", "--limit", "9", *options.split()).stdout))
        == numbers
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--by user", "user,jobs bob,3 alice,2 o'hara,1"),
        ("--by user --table crm.customers --limit 1", "user,jobs alice,2"),
        ("--by day --until 2020-01-02", "day,jobs 2020-01-02,1 2020-01-01,2"),
        ("--by table", "table,jobs crm.customers,2 customers,1 test.customers,1"),
        ("--by table --column email", "table,jobs crm.customers,1 customers,1 test.customers,1"),
        ("--by column --user bob", "column,jobs customers.*,1 test.customers.email,1"),
    ],
)
def test_totals(ask, options, expected):
    assert ask("--csv", *options.split()).stdout.split() == expected.split()


def test_a_search_says_how_many_jobs_it_cannot_rule_out(ask):
    assert "may have read it too: 1." in ask("--table", "customers").stderr
    assert ask("--table", "customers", "--user", "alice").stderr == ask().stderr == ""


def test_the_table(ask):
    assert ask("--user", "alice", "--column", "email").stdout.splitlines() == [
        "FINISHED                  ID          USER   STATE      VERDICT   READS",
        "2020-01-01T00:00:00.000Z  job_1_0001  alice  SUCCEEDED  personal  crm.customers.email",
    ]


@pytest.mark.parametrize(
    "options", ["--since 01/02/2020", "--table a.b.c", "--column t.a", "--json --csv", "--user \udcff"]
)
def test_a_bad_question_is_refused(ask, options):
    with pytest.raises(UsageError):
        ask(*options.split())


def test_only_the_table_is_cut_short_and_it_says_so(new_database):
    now = int(time.time() * 1000)
    ask = reporter(
        new_database().location, [finding(n, "bob", now - n * 60_000, None) for n in range(1, 1201)]
    )
    assert len(ask().stdout.splitlines()) == 101
    assert "first 100 rows" in ask().stderr
    assert len(json.loads(ask("--json").stdout)) == 1200
    assert len(json.loads(ask("--json", "--since", "2h").stdout)) in range(110, 120)


def test_what_a_submitter_wrote_stays_text(new_database):
    texts = [*FORMULAS, "\x1b[2J\u202e\x9b", "x" * 40_000 + "=1"]
    ask = reporter(
        new_database().location, [finding(n, each[:99], n, each, each) for n, each in enumerate(texts)]
    )
    assert [row["query"] for row in json.loads(ask("--json").stdout)] == texts[::-1]
    sheet = ask("--csv").stdout
    assert len(sheet.splitlines()) == len(ask().stdout.splitlines()) == len(texts) + 1
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(sheet), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@\uff1d"))]
    assert max(len(cell) for row in csv.reader(io.StringIO(sheet)) for cell in row) < 32_768
    assert "'=1+1" in sheet
    assert not set("\x1b\u202e\x9b") & set(sheet + ask().stdout)


def test_a_postgresql_database_that_is_not_utf8_is_refused(postgres_server):
    database = Postgres(postgres_server, "--template=template0", "--encoding=LATIN1", "--locale=C")
    with pytest.raises(UsageError, match="encoding UTF8"):
        reporter(database.location, [finding(1, "bob", 1, None)])


def test_json_fits_the_published_schemas(ask):
    assert len(check(ask("--json").stdout, schema("audit-report"))) == len(JOBS)
    for by in "user", "table", "column", "day":
        assert by in check(ask("--by", by, "--json").stdout, schema("audit-report-by"))[0]
