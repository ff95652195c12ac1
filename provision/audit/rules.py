"""Judging a job by the personal-data rules."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from provision.audit.hive import UnclearError
from provision.audit.lineage import reads_of
from provision.audit.records import EVERY_COLUMN, NO_COLUMN, Details, Finding, Job, Read
from provision.inventory.audit import Rule
from provision.model.value import replace


def judge(job: Job, details: Details, rules: Sequence[Rule]) -> Finding:
    if details.query is None:
        return Finding(job, "no-query", details)
    try:
        reads = reads_of(details.query, details.standard_quotes)
    except UnclearError as error:
        return Finding(job, "flagged", details, reason=str(error))
    except Exception as error:  # Any submitter can feed the parser, so a bug there must cost one job at most.
        return Finding(job, "flagged", details, reason=f"the parser failed with {type(error).__name__}")
    matches = tuple(
        (rule.name or rule.table, _as_sure_as_known(rule, read))
        for rule in rules
        for read in reads
        if _covers(rule, read)
    )
    return Finding(job, "personal" if matches else "clean", details, reads, matches)


def _as_sure_as_known(rule: Rule, read: Read) -> Read:
    return replace(read, certain=False) if "." in rule.table and not read.database else read


def _covers(rule: Rule, read: Read) -> bool:
    database, _, table = rule.table.lower().rpartition(".")
    if not fnmatchcase(read.table, table):
        return False
    # A job does not record its session's `USE`, so a bare table name may be in any database.
    if database and read.database and not fnmatchcase(read.database, database):
        return False
    if not rule.columns or read.column == EVERY_COLUMN:
        return True
    return read.column != NO_COLUMN and any(fnmatchcase(read.column, each.lower()) for each in rule.columns)
