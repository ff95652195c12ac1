"""Findings as one table that stays short at any number of hosts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from provision.verify.findings import Finding

HEADER = ("CHECK", "RESULT", "HOSTS", "CAUSE AND REMEDY")
MOST_ROWS_PER_CHECK = 20
_LABELS = {"failed": "FAILED", "warning": "warning", "not checked": "not checked", "ok": "ok"}

Row = tuple[str, str, str, str]


def rows(findings: Sequence[Finding], *, detail: bool) -> list[Row]:
    """Like findings share a row, the worst first. With `detail`, each host has its own."""
    table: list[Row] = []
    for check, of_check in groupby(findings, lambda each: each.check):
        by_result: dict[str, list[Finding]] = {result: [] for result in _LABELS}
        for finding in of_check:
            by_result[finding.result].append(finding)
        for result, found in by_result.items():
            lines = [(each.host, _text(each)) for each in found] if detail else _grouped(found)
            table += [(check, _LABELS[result], hosts, text) for hosts, text in lines]
    return table


def _grouped(findings: list[Finding]) -> list[tuple[str, str]]:
    alike: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[_text(finding).replace(finding.host, "_HOST")].append(finding)
    lines = [(_hosts(group), text if len(group) > 1 else _text(group[0])) for text, group in alike.items()]
    if (hidden := len(lines) - MOST_ROWS_PER_CHECK) > 0:
        lines[MOST_ROWS_PER_CHECK:] = [("...", f"{hidden} more; see them with --detail.")]
    return lines


def _text(finding: Finding) -> str:
    return f"{finding.cause} {finding.remedy}".strip()


def _hosts(group: list[Finding]) -> str:
    if len(group) == 1:
        return group[0].host
    return f"{len(group)} hosts" if group[0].result == "ok" else f"{group[0].host} +{len(group) - 1}"


def totals(findings: Sequence[Finding]) -> dict[str, int]:
    return {result: sum(each.result == result for each in findings) for result in _LABELS}


def passed(findings: Sequence[Finding]) -> bool:
    return not _doubt(findings) and not any(each.result == "failed" for each in findings)


def _doubt(findings: Sequence[Finding]) -> str:
    if checks := sorted({each.check for each in findings if each.blocked}):
        return f"Not proved, since these could not run everywhere: {', '.join(checks)}."
    return "Nothing was proved." if all(each.result == "not checked" for each in findings) else ""


def summary(findings: Sequence[Finding]) -> str:
    count = totals(findings)
    failing = {each.host for each in findings if each.result == "failed"}
    where = f" on {len(failing)} host{'s' * (len(failing) != 1)}" if failing else ""
    warnings = f"{count['warning']} warning{'s' * (count['warning'] != 1)}"
    counts = f"{count['ok']} ok, {count['failed']} failed{where}, {warnings}"
    return f"{counts}, {count['not checked']} not checked. {_doubt(findings)}".rstrip()
