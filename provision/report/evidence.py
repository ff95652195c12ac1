"""The auditor's report as a value, and as tables. It holds no secret."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from provision import __version__
from provision.engine.snapshot import DAY
from provision.model.desired import Desired
from provision.model.files import KeytabFile
from provision.report.status import CertificateRow, PrincipalRow, status
from provision.report.summary import Line
from provision.report.wording import moment, short_commit
from provision.state.records import Records
from provision.state.schema import Event, Verification

# Events after which a key or the whole state exists outside the cluster.
_COPIES = ("backup", "export", "kdc export", "restore the backup")


class Identity(PrincipalRow, frozen=True):
    files: list[str]


class Person(msgspec.Struct, frozen=True):
    name: str
    state: str


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    made_at: float
    release: str
    realm: str
    commit: str
    hosts: int
    last_success_at: float | None
    gaps: list[str]  # What this report does not cover, and why.
    problems: list[Line]
    verifications: list[Verification]
    principals: list[Identity]
    certificates: list[CertificateRow]
    people: list[Person] | None  # None if the KDC did not list them.
    exports: list[Event]
    history: list[Event]


class Table(msgspec.Struct, frozen=True):
    title: str
    columns: tuple[str, ...]
    rows: Sequence[Sequence[object]]
    is_known: bool = True  # Otherwise, having no row does not mean that there is none.


def gather(
    desired: Desired, records: Records, now: float, commit: str, people: list[Person] | None, gaps: list[str]
) -> Evidence:
    current, files = status(desired, records, now), defaultdict(set)
    for host in desired.hosts.values():
        for file in host.files:
            for name in file.principals if isinstance(file, KeytabFile) else ():
                files[name].add(file.path)
    history, verifications = list(records.history.values()), records.activity.verifications
    return Evidence(
        made_at=now,
        release=__version__,
        realm=desired.kdc.realm,
        commit=commit,
        hosts=len(desired.hosts),
        last_success_at=current.last_success_at,
        gaps=[*gaps, *_unverified(verifications, history)],
        problems=[*current.problems, *current.unfinished],
        verifications=verifications,
        principals=[
            Identity(**msgspec.structs.asdict(row), files=sorted(files[row.principal]))
            for row in current.keys
        ],
        certificates=current.certificates,
        people=people,
        exports=[each for each in history if each.what.startswith(_COPIES)],
        history=history,
    )


def _unverified(verifications: list[Verification], history: list[Event]) -> Iterator[str]:
    if not verifications:
        yield "No `provision verify` on every host is on record, so no finding from the hosts is listed."
        return
    if missing := {"keytabs", "tls", "settings"}.difference(*(each.parts for each in verifications)):
        yield f"The last `provision verify` left out: {', '.join(sorted(missing))}."
    changes = (each.when for each in history if not each.what.startswith(_COPIES))
    if max(changes, default=0) > min(each.when for each in verifications):
        yield "The cluster has been changed since the last `provision verify`."


def tables(evidence: Evidence) -> list[Table]:
    now = evidence.made_at
    people = [(person.name, person.state) for person in evidence.people or ()]
    principals = [
        (
            p.principal,
            p.holders,
            p.files,
            p.enctypes,
            p.kvno,
            p.keyed_at and int((now - p.keyed_at) // DAY),
            p.origin,
        )
        for p in evidence.principals
    ]
    certificates = [
        (c.name, c.kind, moment(c.expires_at), int((c.expires_at - now) // DAY), c.fingerprint)
        for c in evidence.certificates
    ]
    return [
        Table("Needs attention", ("Subject", "Cause"), [(p.subject, p.text) for p in evidence.problems]),
        _findings(evidence, accepted=False),
        _findings(evidence, accepted=True),
        Table("Certificates", ("Subject", "Kind", "Expires", "Days left", "SHA-256"), certificates),
        Table(
            "Principals", ("Subject", "Hosts", "Files", "Enctypes", "Kvno", "Days old", "Origin"), principals
        ),
        Table("People", ("Subject", "State"), people, is_known=evidence.people is not None),
        _events("Exports and backups", evidence.exports),
        _events("History", evidence.history),
    ]


def _findings(evidence: Evidence, *, accepted: bool) -> Table:
    rows = [
        (found.check, found.result, found.hosts, found.cause, found.remedy, moment(each.when))
        for each in evidence.verifications
        for found in each.findings
        if (found.result == "accepted") == accepted
    ]
    title, advice = ("Accepted findings", "Reason") if accepted else ("Open findings", "Remedy")
    columns = "Check", "Result", "Hosts", "Cause", advice, "When"
    return Table(title, columns, rows, is_known=bool(evidence.verifications))


def _events(title: str, events: list[Event]) -> Table:
    rows = [
        (moment(e.when), e.who, short_commit(e.commit), e.what, e.subjects, e.values)
        for e in reversed(events)
    ]
    return Table(title, ("When", "Who", "Commit", "What", "Subject", "Values"), rows)


def overview(evidence: Evidence) -> Table:
    success = evidence.last_success_at
    rows = [
        ("Made", f"{moment(evidence.made_at)}, by provision {evidence.release}"),
        ("Realm", evidence.realm),
        ("Inventory's commit", evidence.commit or "not in git"),
        ("Hosts", evidence.hosts),
        ("Last successful apply", moment(success) if success else "none on record"),
        *((f"Verified {moment(each.when)}", each.summary) for each in evidence.verifications),
        *(("Not covered", gap) for gap in evidence.gaps),
    ]
    return Table("Overview", ("Subject", "State"), rows)
