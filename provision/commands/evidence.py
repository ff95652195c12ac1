"""report: evidence for an auditor, as HTML, CSV or JSON."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from provision.commands.project import Project
from provision.commands.users import list_people
from provision.formats.spreadsheet import csv_line
from provision.model.errors import ProvisionError, UsageError
from provision.report import evidence_html
from provision.report.evidence import Evidence, Person, gather, overview, tables
from provision.state.durable import check_output, write_whole
from provision.state.records import Records

NAMES_IN_A_CELL = 300  # So that a long list goes on in the next row, and is never cut short.


def write_report(project: Project, out: Path) -> list[str]:
    """Returns what it does not cover."""
    if out.suffix.lower() not in _FORMATS:
        raise UsageError(f"--out: {out} has to end in .html, .csv or .json.")
    render, beginning = _FORMATS[out.suffix.lower()]
    check_output(out)
    if out.exists() and out.stat().st_size:
        with out.open(encoding="utf-8-sig", errors="replace") as old:
            if old.read(len(beginning)) != beginning:
                raise UsageError(
                    f"{out} is not an earlier report, and would be overwritten. Choose another name."
                )
    with project.state(write=False) as state:
        if not state.identity:
            raise UsageError(f"There is no state in {project.inventory.state}. Run `provision apply` first.")
        people, gaps = _people(project)
        evidence = gather(
            project.desired, Records(state), time.time(), state.inventory_commit(), people, gaps
        )
    write_whole(out, "".join(render(evidence)).encode(errors="replace"))
    return evidence.gaps


def _people(project: Project) -> tuple[list[Person] | None, list[str]]:
    try:
        return [Person(each.principal, each.locked or "can log in") for each in list_people(project)], []
    except ProvisionError as error:
        return None, [f"People are not listed: {error}"]


def _csv(evidence: Evidence) -> Iterator[str]:
    """One sheet, which can be filtered by its first column."""
    sections = [overview(evidence), *tables(evidence)]
    columns = list(dict.fromkeys(column for table in sections for column in table.columns))
    yield csv_line(["Section", *columns]) + "\r\n"
    for table in sections:
        for row in table.rows:
            longest = max((len(cell) for cell in row if isinstance(cell, list | tuple)), default=0)
            for start in range(0, longest or 1, NAMES_IN_A_CELL):
                cells = dict(zip(table.columns, (_share(cell, start) for cell in row), strict=True))
                yield csv_line([table.title, *map(cells.get, columns)]) + "\r\n"


def _share(cell: object, start: int) -> object:
    is_long = isinstance(cell, list | tuple) and len(cell) > NAMES_IN_A_CELL
    return cell[start : start + NAMES_IN_A_CELL] if is_long and isinstance(cell, list | tuple) else cell


def _json(evidence: Evidence) -> Iterator[str]:
    yield msgspec.json.format(msgspec.json.encode(evidence), indent=1).decode() + "\n"


# Each with how its output begins.
_FORMATS: dict[str, tuple[Callable[[Evidence], Iterator[str]], str]] = {
    ".html": (evidence_html.page, evidence_html.HEAD.partition('report">')[0]),
    ".csv": (_csv, "Section,Subject,State,"),
    ".json": (_json, '{\n "made_at":'),
}
