"""principals, status and history: read from the state, with no network."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, InventoryPath
from provision.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from provision.report.status import Status

SHOWN = 5


def principals(
    inventory: InventoryPath = DEFAULT_INVENTORY, detail: Detail = False, as_json: AsJson = False
) -> None:
    """List principals with their kvno and holders, as of the last run.

    \b
    Example: provision principals --json
    """
    from provision.commands.project import Project
    from provision.report.status import principal_rows
    from provision.report.wording import naming
    from provision.state.records import Records

    project = Project(inventory)
    with project.state(write=False) as state:
        rows = principal_rows(project.desired, Records(state))
    if as_json:
        say_json(rows)
    else:
        cells = (
            (row.principal, row.kvno or "-", row.origin, naming(row.holders, every=detail)) for row in rows
        )
        say_table(("PRINCIPAL", "KVNO", "ORIGIN", "HOLDERS"), cells)


def status(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Print metrics in Prometheus' text format.")
    ] = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Show certificates' expiry, keys' age and unfinished work.

    \b
    Example: provision status --prometheus > provision.prom
    """
    from provision.commands.project import Project
    from provision.report.status import status as read_status
    from provision.state.records import Records

    project = Project(inventory)
    with project.state(write=False) as state:
        current = read_status(project.desired, Records(state), time.time())
    if as_json:
        say_json(current)
    elif prometheus:
        _say_metrics(current)
    else:
        _say_status(current, detail)


def _say_status(current: "Status", detail: bool) -> None:
    from provision.engine.snapshot import DAY
    from provision.report.text import unfinished_text
    from provision.report.wording import counted, moment

    hosts = [row for row in current.certificates if row.kind == "host"]
    shown = hosts[: None if detail else SHOWN] + [row for row in current.certificates if row.kind != "host"]
    if shown:
        cells = (
            (row.name, moment(row.expires_at), int((row.expires_at - current.now) // DAY)) for row in shown
        )
        say_table(("CERTIFICATE", "EXPIRES", "DAYS LEFT"), cells)
        say(f"({counted(len(hosts), 'host certificate')}, soonest first)\n")
    keyed = sorted((row for row in current.keys if row.keyed_at), key=lambda row: row.keyed_at or 0)
    if keyed:
        ages = (
            (
                r.principal,
                r.kvno,
                int((current.now - (r.keyed_at or 0)) // DAY),
                moment(r.old_keys_until) if r.old_keys_until else "-",
            )
            for r in keyed[: None if detail else SHOWN]
        )
        say_table(("KEY", "KVNO", "DAYS OLD", "OLD KEYS KEPT UNTIL"), ages)
        say(f"({counted(len(keyed), 'key')}, oldest first)\n")
    if missing := len(current.keys) - len(keyed):
        say(f"Not created yet: {counted(missing, 'principal')}. Run `provision apply`.")
    say("\n".join([*current.notes, unfinished_text(current.unfinished, detail) or "No unfinished work."]))


def _say_metrics(current: "Status") -> None:
    # Host and principal names are limited to characters that need no escaping in a label.
    metrics: dict[str, tuple[str, list[tuple[str, float]]]] = {
        "certificate_expiry_timestamp_seconds": (
            "When a certificate expires.",
            [(f'{{name="{row.name}",kind="{row.kind}"}}', row.expires_at) for row in current.certificates],
        ),
        "key_age_seconds": (
            "Time since a principal's key was changed or first seen.",
            [
                (f'{{principal="{r.principal}"}}', current.now - r.keyed_at)
                for r in current.keys
                if r.keyed_at
            ],
        ),
        "unfinished": ("Hosts and principals with unfinished work.", [("", len(current.unfinished))]),
    }
    for name, (content_hash, samples) in metrics.items():
        head = [f"# HELP provision_{name} {content_hash}", f"# TYPE provision_{name} gauge"]
        say("\n".join([*head, *(f"provision_{name}{labels} {value:.0f}" for labels, value in samples)]))


def history(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    about: Annotated[
        str, typer.Option(metavar="TEXT", help="Only what touched such a host or principal.")
    ] = "",
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, and when.

    \b
    Example: provision history --about dn07
    """
    from provision.commands.project import Project
    from provision.report.wording import moment, naming
    from provision.state.records import Records

    with Project(inventory).state(write=False) as state:
        events = [
            e for e in Records(state).history.values() if not about or any(about in s for s in e.subjects)
        ]
    if as_json:
        say_json(events)
    else:
        cells = (
            (moment(e.when), e.who, e.what, naming([s for s in e.subjects if about in s], every=detail))
            for e in events
        )
        say_table(("WHEN", "WHO", "WHAT", "TO"), cells)
