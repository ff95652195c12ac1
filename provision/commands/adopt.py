"""adopt, and choosing principals by glob."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from provision.commands.command import OnKdc
from provision.commands.project import Project
from provision.engine.loop import Loop
from provision.engine.reasons import Reason
from provision.engine.run import Run
from provision.engine.steps import MarkPrincipal, Step
from provision.kerberos.execute.principals import mark
from provision.kerberos.neighbours import name_of
from provision.kerberos.ownership import is_a_neighbours
from provision.model.errors import ProvisionError, UsageError
from provision.model.principal import Principal
from provision.model.value import replace
from provision.report.wording import counted, naming
from provision.state.schema import PrincipalRecord

FOUND = PrincipalRecord(owned=False)


def matching(patterns: Sequence[str], principals: Iterable[str]) -> list[str]:
    """Only principals that the inventory names or once named are offered, and no glob reaches krbtgt."""
    names = [name for name in principals if not Principal.of(name).is_krbtgt]
    found: dict[str, None] = {} if patterns else dict.fromkeys(names)
    for pattern in patterns:
        hits = [n for n in names if fnmatchcase(n if "@" in pattern else Principal.of(n).name, pattern)]
        if not hits:
            raise UsageError(f"No principal matches {pattern!r}. `provision principals` lists them.")
        found |= dict.fromkeys(hits)
    return list(found)


class Adopt(OnKdc, frozen=True, kw_only=True):
    globs: tuple[str, ...]

    def start(self, loop: Loop, project: Project) -> None:
        run, records = loop.run, loop.run.records
        # Not one that was named for a while and that no host was given, such as an administrator's.
        held = {name for host in records.hosts.values() for name in host.principals}
        given = (
            name
            for name, each in records.principals.items()
            if name in held or each.owned or each.released or each.unconfirmed
        )
        matches = matching(self.globs, [*given, *run.desired.holders])
        known = {name: records.principals.get(name, FOUND) for name in matches}
        found = [name for name, record in known.items() if record.unconfirmed or not record.owned]
        self.observe(loop, found)
        run.principals = ()  # Their next steps are for `apply`, which sees the hosts.
        theirs = self._of_neighbours(run, found, len(matches))
        names = [n for n in found if n not in theirs and (n in run.entries or n in records.principals)]
        if due := [name for name in names if known[name].released or known[name].rotation]:
            question = (
                "The inventory no longer gives these to a host, so the next `apply` deletes or rotates "
                f"them: {naming(due)}."
            )
            loop.consent.require(question, at_once=True)
        if not names:
            is_absent = len(found) == len(matches)
            run.report.notes.append(
                "None of these is on the KDC yet."
                if is_absent
                else "provision already owns these principals."
            )
            return
        with records.transaction():
            for name in names:
                records.principals[name] = replace(known[name], owned=True, unconfirmed=False, marked=None)
            records.note("adopt principal", names)
        if run.kdc.abilities.creates:
            mark(run, [MarkPrincipal(name, None) for name in names if name in run.entries])
        run.report.steps.extend(Step(name, Reason.ADOPT) for name in names)
        verb = "Would adopt" if run.dry_run else "Adopted"
        run.report.notes.append(f"{verb} {counted(len(names), 'principal')}: {naming(names)}.")

    def _of_neighbours(self, run: Run, found: list[str], match_count: int) -> list[str]:
        """A glob passes over them, unless it matches nothing else."""
        snapshot, marks = run.snapshot(), {n: run.entries[n].mark for n in found if n in run.entries}
        theirs = {name: each for name, each in marks.items() if each and is_a_neighbours(snapshot, each)}
        if theirs:
            owners = naming({name_of(each) for each in theirs.values()})
            cause = f"{naming(theirs)}: marked on the KDC by another state, that of {owners}"
            is_named = any(name in self.globs or Principal.of(name).name in self.globs for name in theirs)
            if is_named or len(theirs) == match_count:
                raise ProvisionError(
                    f"{cause}. Nothing was changed. If that is this cluster's lost state, run "
                    "`provision apply --recover` first."
                )
            run.report.notes.append(f"Left alone: {cause}.")
        return list(theirs)
