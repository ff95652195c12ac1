"""A report's rows as text. Submitters wrote much of it, so none of it may act on the reader's tools."""

import json
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from provision.audit.report import Row
from provision.formats.spreadsheet import csv_line, flat, shortened

TABLE_COLUMNS = ("finished", "id", "user", "state", "verdict", "reads")
CSV_COLUMNS = (
    *("id", "user", "queue", "name", "state", "submitted", "started", "finished", "maps", "reduces"),
    *("verdict", "reason", "rules", "reads", "query"),
)

_MAX_TABLE_CELL = 100


def as_json(rows: Iterable[Row]) -> Iterator[str]:
    """One row to a line, so that memory does not grow with the report."""
    held = "["
    for at, row in enumerate(rows):
        yield held + ("," if at else "")
        held = json.dumps(row, default=msgspec.structs.asdict)
    yield held
    yield "]"


def as_csv(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[str]:
    yield csv_line(columns)
    for row in rows:
        yield csv_line(row[key] for key in columns)


def as_cells(rows: Iterable[Row], columns: Sequence[str]) -> list[list[str]]:
    return [[shortened(flat(row[key]), _MAX_TABLE_CELL) for key in columns] for row in rows]
