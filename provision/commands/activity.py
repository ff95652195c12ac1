"""Records what monitoring and the auditor's report need: each `apply`, `backup` and `verify`."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from provision.commands.old_state import opened
from provision.commands.project import Project
from provision.model.errors import ProvisionError
from provision.model.value import replace
from provision.report.wording import naming
from provision.state.activity import ActivityLog
from provision.state.database import is_current_format
from provision.state.records import Records
from provision.state.schema import OpenFinding, Verification
from provision.state.store import State

if TYPE_CHECKING:
    from provision.engine.run import Run
    from provision.engine.snapshot import Scope
    from provision.report.summary import Summary
    from provision.verify.findings import Finding


def as_upkeep(run: "Run", carry_out: Callable[[], "Summary"]) -> "Summary":
    """The attempt is written first, so that a run which is killed shows too."""
    log = run.records.activity
    if not _is_upkeep(run.scope):
        return carry_out()
    last = log.apply
    if (last.attempted_at or 0) > (last.ended_at or 0):  # We have the lock, so that run is over.
        last = replace(last, ended_at=last.attempted_at, failure="it was killed")
    log.apply = before = replace(last, attempted_at=run.clock.now())
    failure = "it was interrupted"
    try:
        result = carry_out()
        left = naming({line.subject for line in (*result.failures, *result.waiting)}) or "a removal"
        failure = "" if result.ok else f"it left work on {left}"
        return result
    except ProvisionError as error:
        failure = _first_sentence(error)
        raise
    finally:
        now = run.clock.now()
        with suppress(ProvisionError):  # The way to a shared state may be what failed.
            succeeded_at = before.succeeded_at if failure else now
            log.apply = replace(before, ended_at=now, succeeded_at=succeeded_at, failure=failure)


def note_refusal(project: Project, scope: "Scope", error: ProvisionError) -> None:
    """An `apply` that did not get as far as `as_upkeep`, as with a stale inventory or a wrong passphrase."""
    if not _is_upkeep(scope):
        return
    with suppress(ProvisionError, OSError), project.place() as place:
        if place.exists():
            log, now = ActivityLog(place), time.time()
            log.apply = replace(log.apply, attempted_at=now, ended_at=now, failure=_first_sentence(error))


def _is_upkeep(scope: "Scope") -> bool:
    return scope.limit is None and scope.parts >= {"keytabs", "tls"}


def _first_sentence(error: ProvisionError) -> str:
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")


def note_backup(project: Project, state: State, file: str) -> None:
    """The history is left out if another run has the lock, or an older release has to open the state."""
    with suppress(ProvisionError, OSError):
        Records(state).activity.backed_up_at = time.time()
        if is_current_format(state):
            # Not by `project.state`, which would take an inventory that was never applied for the newest.
            with project.place() as place, opened(place, write=True, recover=False) as locked:
                Records(locked).note("backup", [file])


def note_verification(
    project: Project, scope: "Scope", findings: Sequence["Finding"], passed: bool, summary: str
) -> None:
    """`verify` needs no state, so it is no failure if there is none."""
    if scope.limit is not None:
        return
    alike = defaultdict(list)
    for each in findings:
        if each.result != "ok":
            texts = (text.replace(each.host, "HOST") for text in (each.cause, each.remedy))
            alike[each.check, each.result, *texts].append(each.host)
    found = tuple(OpenFinding(key[0], key[1], key[2], key[3], tuple(hosts)) for key, hosts in alike.items())
    parts = tuple(sorted(scope.parts))
    with suppress(ProvisionError, OSError), project.place() as place:
        if place.exists():
            log = ActivityLog(place)
            earlier = [each for each in log.verifications if not scope.parts.issuperset(each.parts)]
            log.verifications = [*earlier, Verification(time.time(), parts, passed, summary, found)]
