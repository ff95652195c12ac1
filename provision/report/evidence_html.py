"""The auditor's report as one page, with no script and no outside resource."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape

from provision.engine.snapshot import DAY
from provision.report.evidence import Evidence, Table, overview, tables
from provision.report.wording import counted

# A browser lays out only what is unfolded, which keeps thirty thousand rows quick.
ROWS_AT_ONCE = 500
NAMES_AT_ONCE = 6
HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="generator" content="provision report">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
body { font: 14px/1.4 system-ui, sans-serif; color: #1a1a1a; max-width: 78em; margin: 2em auto }
h2 { margin: 1.6em 0 .4em; break-after: avoid } nav a { margin-right: 1em; white-space: nowrap }
table { border-collapse: collapse; width: 100% } tr { break-inside: avoid }
th, td { text-align: left; vertical-align: top; padding: .25em .6em; border-bottom: 1px solid #ccc }
th { background: #eee } td { overflow-wrap: break-word; max-width: 30em } summary { cursor: pointer }
.timeline { margin-bottom: 1em } .timeline td { border: 0; white-space: nowrap; max-width: none }
.timeline td:last-child { width: 100% }
.bar { display: block; height: 1em; min-width: 2px; background: #3b6ea5; print-color-adjust: exact }
.soon { background: #b3261e }
@page { size: landscape; margin: 1.2cm }
@media print { body { font-size: 8pt; margin: 0; max-width: none } nav { display: none } }
</style>
"""


def page(evidence: Evidence) -> Iterator[str]:
    title, sections = escape(f"Kerberos and TLS identities of {evidence.realm}"), tables(evidence)
    yield f"{HEAD}<title>{title}</title>\n<h1>{title}</h1>\n<nav>"
    for number, table in enumerate(sections):
        count = f"{len(table.rows):,}" if table.is_known else "not known"
        yield f'<a href="#s{number}">{table.title} ({count})</a> '
    yield f"</nav>\n<h2>Overview</h2>\n<table>{''.join(map(_row, overview(evidence).rows))}</table>\n"
    for number, table in enumerate(sections):
        yield f'<h2 id="s{number}">{table.title}</h2>\n'
        if table.title == "Certificates":
            yield from _timeline(evidence)
        if table.title == "Principals" and len(table.rows) > ROWS_AT_ONCE:
            yield from _table(_by_service(evidence))
        yield from _table(table)
    yield "</html>\n"


def _table(table: Table) -> Iterator[str]:
    if not table.rows:
        yield f"<p>{'None' if table.is_known else 'Not known; the overview says why'}.</p>\n"
    head = f"<table><thead><tr>{''.join(f'<th>{each}' for each in table.columns)}</thead>\n"
    for start in range(0, len(table.rows), ROWS_AT_ONCE):
        rows = table.rows[start : start + ROWS_AT_ONCE]
        body = f"{head}{''.join(map(_row, rows))}</table>\n"
        span = f"Rows {start + 1:,} to {start + len(rows):,}: {_cell(rows[0][0])} to {_cell(rows[-1][0])}"
        yield (
            body if len(table.rows) <= ROWS_AT_ONCE else f"<details><summary>{span}</summary>{body}</details>"
        )


def _row(cells: Sequence[object]) -> str:
    return f"<tr>{''.join(f'<td>{_cell(each)}' for each in cells)}\n"


def _cell(value: object) -> str:
    if not isinstance(value, list | tuple):
        return "" if value is None else escape(str(value))
    lines = "<br>".join(map(escape, value))
    if len(value) <= NAMES_AT_ONCE:
        return lines
    return f"<details><summary>{escape(value[0])} and {len(value) - 1:,} more</summary>{lines}</details>"


def _timeline(evidence: Evidence) -> Iterator[str]:
    """A bar for each day on which certificates end, as long as the time until then."""
    ends = Counter((row.expires_at // DAY * DAY, row.kind) for row in evidence.certificates)
    longest = max([DAY, *(end - evidence.made_at for end, _ in ends)])
    yield '<table class="timeline">'
    for (end, kind), count in sorted(ends.items()):
        left = max(0, end - evidence.made_at)
        bar = f'<span class="bar{" soon" * (left < 30 * DAY)}" style="width:{left / longest:.1%}"></span>'
        day = time.strftime("%Y-%m-%d", time.gmtime(end))
        yield f"<tr><td>{day}<td>{counted(count, f'{kind} certificate')}<td>{bar}\n"
    yield "</table>\n"


def _by_service(evidence: Evidence) -> Table:
    """What a printed page shows of principals that are too many to list."""
    counts: Counter[tuple[str, str, str]] = Counter()
    oldest: dict[tuple[str, str, str], float] = {}
    for each in evidence.principals:
        name, slash, _ = each.principal.partition("/")
        key = f"{name}/*" if slash else name, ", ".join(each.enctypes), each.origin
        counts[key] += 1
        oldest[key] = max(oldest.get(key, 0), evidence.made_at - (each.keyed_at or evidence.made_at))
    rows = [(*key, count, int(oldest[key] // DAY)) for key, count in counts.items()]
    return Table("", ("Service", "Enctypes", "Origin", "Principals", "Oldest key, in days"), rows)
