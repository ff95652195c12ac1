"""Findings as one table that stays short at any number of hosts."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from provision.verify.findings import NO_DAEMON, Finding

HEADER = ("CHECK", "RESULT", "HOSTS", "CAUSE AND REMEDY")
MOST_ROWS_PER_CHECK = 20
_LABELS = {
    "failed": "FAILED",
    "warning": "warning",
    "accepted": "accepted",
    "not checked": "not checked",
    "ok": "ok",
}
_IDLE = NO_DAEMON.rstrip(".")
_SUBJECTS = {"ssh": "anything", "daemons": "that every daemon runs with its settings"}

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
        return (
            f"The verification fails, because these checks could not run on every host: {', '.join(checks)}."
        )
    return "Nothing was proved." if all(each.result == "not checked" for each in findings) else ""


def not_proved(findings: Sequence[Finding], left_out: Sequence[str] = ()) -> list[str]:
    """Short phrases, the weightiest first. `left_out` has those for what the options excluded."""
    hosts: dict[str, set[str]] = defaultdict(set, {_IDLE: set()})
    for each in (each for each in findings if each.result == "not checked"):
        subject = "tickets between roles" if " -> " in each.check else each.check
        hosts[_IDLE if each.cause == NO_DAEMON else _SUBJECTS.get(subject, subject)].add(each.host)
    phrases = [f"{what} on {len(its)} host{'s' * (len(its) != 1)}" for what, its in hosts.items() if its]
    return [*phrases, *left_out]


def summary(findings: Sequence[Finding], left_out: Sequence[str] = ()) -> str:
    count = totals(findings)
    failing = {each.host for each in findings if each.result == "failed"}
    where = f" on {len(failing)} host{'s' * (len(failing) != 1)}" if failing else ""
    warnings = f"{count['warning']} warning{'s' * (count['warning'] != 1)}"
    counts = f"{count['ok']} ok, {count['failed']} failed{where}, {warnings}"
    counts += f", {count['accepted']} accepted" if count["accepted"] else ""
    phrases = "; ".join(not_proved(findings, left_out))
    sentences = f"{counts}, {count['not checked']} not checked.", phrases and f"Not proved: {phrases}."
    return " ".join(filter(None, (*sentences, _doubt(findings))))
