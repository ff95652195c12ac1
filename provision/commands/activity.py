"""Records what monitoring and the auditor's report need: each `apply`, `backup` and `verify`."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from provision.commands.project import Project
from provision.model.errors import ProvisionError
from provision.model.value import replace
from provision.report.wording import naming
from provision.state.database import is_current_format
from provision.state.records import Records
from provision.state.schema import OpenFinding, Verification

if TYPE_CHECKING:
    from provision.engine.run import Run
    from provision.engine.snapshot import Scope
    from provision.report.summary import Summary
    from provision.verify.findings import Finding

BACKUP = "backup"


def as_upkeep(run: "Run", carry_out: Callable[[], "Summary"]) -> "Summary":
    """The attempt is written first, so that a run which is killed shows too."""
    records = run.records
    if run.scope.limit is not None or not run.scope.parts >= {"keytabs", "tls"}:
        return carry_out()
    records.activity = replace(records.activity, attempted_at=run.clock.now())
    failure = "it was interrupted"
    try:
        result = carry_out()
        left = naming({line.subject for line in (*result.failures, *result.waiting)}) or "a removal"
        failure = "" if result.ok else f"it left work on {left}"
        return result
    except ProvisionError as error:
        failure = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise
    finally:
        now, before = run.clock.now(), records.activity
        with suppress(ProvisionError):  # It may have lost its lock.
            succeeded_at = before.succeeded_at if failure else now
            records.activity = replace(before, ended_at=now, succeeded_at=succeeded_at, failure=failure)


def note_backup(project: Project, file: str) -> None:
    """A backup needs no lock, so it is no failure if another run has the state."""
    with suppress(ProvisionError, OSError), _existing(project) as records, records.transaction():
        records.note(BACKUP, [file])
        records.activity = replace(records.activity, backed_up_at=time.time())


def note_verification(
    project: Project, scope: "Scope", findings: Sequence["Finding"], passed: bool, summary: str
) -> None:
    """`verify` needs no state, so it is no failure if there is none, or if another run has it."""
    if scope.limit is not None:
        return
    alike = defaultdict(list)
    for each in findings:
        if each.result != "ok":
            texts = (text.replace(each.host, "HOST") for text in (each.cause, each.remedy))
            alike[each.check, each.result, *texts].append(each.host)
    found = tuple(OpenFinding(key[0], key[1], key[2], key[3], tuple(hosts)) for key, hosts in alike.items())
    parts = tuple(sorted(scope.parts))
    with suppress(ProvisionError, OSError), _existing(project) as records, records.transaction():
        for name, earlier in records.verifications.items():
            if scope.parts.issuperset(earlier.parts):
                del records.verifications[name]
        records.verifications[",".join(parts)] = Verification(time.time(), parts, passed, summary, found)


@contextmanager
def _existing(project: Project) -> Iterator[Records]:
    """A backup or a check before an upgrade must leave the state open to the older release."""
    with project.place() as place, place.read() as copy:
        if not (copy.identity and is_current_format(copy)):
            raise ProvisionError("There is no state that this release has written.")
    with project.state(write=True) as state:
        yield Records(state)
