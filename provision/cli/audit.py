"""`audit serve` and `audit report`. They run on the collector's host, with no inventory and no state."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from provision.cli.help import group
from provision.cli.options import AsJson
from provision.cli.output import complain, say, say_table
from provision.model.errors import ProvisionError, UsageError
from provision.model.times import milliseconds_of

app = group("Record every MapReduce job and Hive query.")

DEFAULT_CONFIG = Path("/etc/provision-audit/audit.properties")
_TABLE_ROWS = 100

ConfigPath = Annotated[
    Path, typer.Option("--config", metavar="FILE", help="The file that `apply` delivered.")
]


class By(StrEnum):
    USER = "user"
    TABLE = "table"
    COLUMN = "column"
    DAY = "day"


class JobVerdict(StrEnum):
    PERSONAL = "personal"
    FLAGGED = "flagged"
    CLEAN = "clean"
    NO_QUERY = "no-query"


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        cause = str(error).partition("\n")[0]
        raise ProvisionError(
            f"the audit commands need the `audit` extra ({cause}).\n"
            "In provision's source folder, run: pip install '.[audit]'"
        ) from None


@app.command()
def serve(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Collect finished jobs from the history server and raise alerts, until stopped.

    \b
    provision audit serve
    """
    with _needing_the_extra():
        from provision.audit import service

        service.serve(config)


@app.command()
def report(
    config: ConfigPath = DEFAULT_CONFIG,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Only this user's jobs.")] = None,
    table: Annotated[
        str | None, typer.Option(metavar="[DB.]NAME", help="Only jobs that read this table.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only jobs that read this column, or all columns.")
    ] = None,
    verdict: Annotated[JobVerdict | None, typer.Option(help="Only jobs with this verdict.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A date or time (UTC), or 7d.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="A date, which includes that day, or a time.")
    ] = None,
    by: Annotated[By | None, typer.Option(help="Count the jobs instead of listing them.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10**9,
            metavar="N",
            help="The most rows to print. By default all of them, or 100 in a table.",
        ),
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")] = False,
) -> None:
    """Show who ran what and read what, newest first.

    \b
    provision audit report --table crm.customers --column email --since 7d
    provision audit report --verdict personal --by user --csv
    """
    if as_json and as_csv:
        raise UsageError("choose one of --json and --csv")
    with _needing_the_extra():
        from provision.audit import rendering
        from provision.audit.config import database_in_environment, load
        from provision.audit.report import Question, matching_jobs, totals, unchecked
        from provision.audit.schema import Database

        database = Database(database_in_environment() or load(config).database.text, create=False)
    question = Question(
        user,
        table,
        column,
        verdict and verdict.value,
        milliseconds_of(since),
        milliseconds_of(until, end_of_day=True),
    )
    shortened = not (as_json or as_csv or limit)
    limit = _TABLE_ROWS + 1 if shortened else limit
    flagged = unchecked(database, question)
    rows = totals(database, question, by.value, limit) if by else matching_jobs(database, question, limit)
    columns = (by.value, "jobs") if by else rendering.CSV_COLUMNS if as_csv else rendering.TABLE_COLUMNS
    if as_json or as_csv:
        for line in rendering.as_json(rows) if as_json else rendering.as_csv(rows, columns):
            say(line)
    else:
        cells = rendering.as_cells(rows, columns)
        say_table([name.upper() for name in columns], cells[:_TABLE_ROWS] if shortened else cells)
        if shortened and len(cells) > _TABLE_ROWS:
            complain(f"Only the first {_TABLE_ROWS} rows are shown; use --limit, --csv or --json for more.")
    if flagged:
        complain(
            f"Jobs that could not be checked, and may have read it too: {flagged}. See --verdict flagged."
        )
