"""Writes the JSON Schema of each `--json` output: `python -m provision.cli.json_schemas docs/json`."""

import json
import sys
from pathlib import Path
from typing import NotRequired, TypedDict

import msgspec

from provision.audit.records import Read, Verdict
from provision.commands.roles import RoleRow
from provision.commands.users import Person
from provision.report.differences import Differences
from provision.report.evidence import Evidence
from provision.report.status import PrincipalRow, Status
from provision.report.summary import Summary
from provision.state.schema import Event
from provision.verify.findings import Finding


class Validation(TypedDict):
    valid: bool
    realm: str
    hosts: int
    principals: int
    files: int
    warnings: list[str]


class Verification(TypedDict):
    ok: bool
    totals: dict[str, int]
    findings: list[Finding]
    not_proved: list[str]


class Adoption(TypedDict):
    adopted: list[str]
    applied: bool


class KeytabEntry(TypedDict):
    kvno: int
    principal: str
    enctype: str
    written: str


class KeytabListing(TypedDict):
    entries: list[KeytabEntry]


class ReplacedFile(TypedDict):
    id: str
    host: str
    path: str
    replaced: str


class AuditedJob(TypedDict):
    id: str
    user: str
    queue: str
    name: str
    state: str
    submitted: str | None
    started: str | None
    finished: str | None
    maps: int
    reduces: int
    verdict: Verdict
    reason: str
    rules: list[str]
    reads: list[Read]
    query: str | None
    counters: dict[str, dict[str, int]]


class JobCount(TypedDict):
    """Beside the count is the one key that `--by` names."""

    jobs: int
    user: NotRequired[str]
    table: NotRequired[str]
    column: NotRequired[str]
    day: NotRequired[str]


OUTPUTS: dict[str, object] = {
    "run": Summary,
    "validate": Validation,
    "diff": Differences,
    "verify": Verification,
    "status": Status,
    "principals": list[PrincipalRow],
    "roles": list[RoleRow],
    "history": list[Event],
    "report": Evidence,
    "adopt": Adoption,
    "replaced": list[ReplacedFile],
    "user-list": list[Person],
    "keytab-show": KeytabListing,
    "audit-report": list[AuditedJob],
    "audit-report-by": list[JobCount],
}


def schema(output: str) -> str:
    """It allows other keys, as a later release may add some."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(OUTPUTS[output]), indent=2) + "\n"


if __name__ == "__main__":
    for name in OUTPUTS:
        Path(sys.argv[1], f"{name}.schema.json").write_text(schema(name))
