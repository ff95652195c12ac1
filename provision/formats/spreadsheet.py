"""CSV that a spreadsheet shows as it is, and never runs as a formula."""

import csv
import io
import re
from collections.abc import Iterable

_MAX_CELL = 32_000  # Excel spills a longer one into the next row.
# Also after a semicolon, where spreadsheets in many locales start a new cell.
_FORMULA = re.compile('(^|;)(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    cells = (shortened(_FORMULA.sub(r"\1'", flat(value)), _MAX_CELL) for value in values)
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()


def flat(value: object) -> str:
    """As one line of text."""
    text = (
        ", ".join(map(str, value)) if isinstance(value, list | tuple) else "" if value is None else str(value)
    )
    return " ".join(text.split())


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
