"""`provision verify`."""

from typing import Annotated

import typer

from provision.cli.apply import Only, scope_of
from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, InventoryPath, Limit
from provision.cli.output import say, say_json, say_table

Deep = Annotated[
    bool, typer.Option("--deep", help="Also try delegation tokens and impersonation with Hadoop's client.")
]
Users = Annotated[
    list[str] | None,
    typer.Option("--user", "-u", metavar="NAME", help="Someone who runs jobs, besides those in the ACLs."),
]


def verify(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    only: Only = None,
    deep: Deep = False,
    users: Users = None,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Prove from the hosts that logins, tickets and TLS work, and that no setting undoes them.

    Changes nothing on hosts or the KDC, and exits 1 if a check fails or cannot run.

    \b
    Examples:
      provision verify
      provision verify --deep --limit nn1.example.com --user alice
    """
    from provision.cli.terminal import Terminal
    from provision.commands.activity import note_verification
    from provision.commands.deployed import as_deployed, restarts_on_record
    from provision.commands.project import Project
    from provision.commands.restored_realm import hosts_to_avoid
    from provision.desired.hadoop import section_of
    from provision.verify import report, run

    project = Project(inventory)
    scope = scope_of(project, limit, only)
    request = run.Request(
        scope.limit,
        scope.parts,
        tuple(users or ()),
        deep,
        hosts_to_avoid(project, Terminal()),
        restarts_on_record(project),
    )
    with project.pool() as pool:
        findings = run.verify(
            as_deployed(project, pool), section_of(project.inventory.document), pool, request
        )
    passed = report.passed(findings)
    left_out = request.left_out(len(project.desired.hosts))
    summary = report.summary(findings, left_out)
    note_verification(project, scope, findings, passed, summary)
    if as_json:
        say_json(
            {
                "ok": passed,
                "totals": report.totals(findings),
                "findings": findings,
                "not_proved": report.not_proved(findings, left_out),
            }
        )
    else:
        say_table(report.HEADER, report.rows(findings, detail=detail))
        risks = project.desired.risks.by_name
        if found := [each.check for each in findings if each.result == "failed" and each.check in risks]:
            say(f"\nTo keep a risk, name it in the inventory: `verify: {{accept: {{{found[0]}: REASON}}}}`.")
        say(f"\n{summary}")
    if not passed:
        raise typer.Exit(1)
