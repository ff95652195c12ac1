"""validate, plan, apply, build and rollback."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, DryRun, InventoryPath, Limit, Yes
from provision.cli.output import complain, say, say_json
from provision.model.errors import UsageError

if TYPE_CHECKING:
    from provision.commands.project import Project
    from provision.engine.snapshot import Scope

PARTS = {
    "identities": ("keytabs", "tls"),
    "keytabs": ("keytabs",),
    "tls": ("tls",),
    "settings": ("settings",),
}

Only = Annotated[
    list[str] | None, typer.Option("--only", metavar="PARTS", help=f"Only these: {', '.join(PARTS)}.")
]
MaxRemovals = Annotated[int, typer.Option(metavar="N", min=0, help="How many hosts may vanish at once.")]
Recover = Annotated[bool, typer.Option("--recover", help="Take over what a lost state left on the hosts.")]
NewRealm = Annotated[bool, typer.Option("--new-realm", help="Accept a KDC that lacks the keys in use.")]


def scope_of(project: "Project", limit: list[str] | None, only: list[str] | None, **flags: bool) -> "Scope":
    from provision.engine.snapshot import ALL_PARTS, Scope

    names = [name.strip().lower() for each in only or () for name in each.split(",")]
    if unknown := [name for name in names if name not in PARTS]:
        raise UsageError(f"--only: there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    parts = frozenset(part for part in ALL_PARTS if not names or any(part in PARTS[name] for name in names))
    if (limit or only) and (flags.get("recover") or flags.get("new_realm")):
        raise UsageError("--recover and --new-realm concern the whole cluster. Leave out --limit and --only.")
    hosts = project.select(limit)
    resume = "settings" in names
    return Scope(None if hosts is None else frozenset(hosts), parts, resume_settings=resume, **flags)


def validate(inventory: InventoryPath = DEFAULT_INVENTORY, as_json: AsJson = False) -> None:
    """Check the inventory, with no state, secret or network.

    \b
    Example: provision validate -i staging.yaml
    """
    from provision.commands.project import Project

    desired = Project(inventory).desired
    files = sum(len(host.files) for host in desired.hosts.values())
    counts = {"hosts": len(desired.hosts), "principals": len(desired.holders), "files": files}
    if as_json:
        say_json({"valid": True, "realm": desired.kdc.realm, **counts})
    else:
        say(
            f"The inventory is valid. {desired.kdc.realm}: "
            f"{', '.join(f'{k} {n}' for k, n in counts.items())}."
        )


def plan(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    check: Annotated[bool, typer.Option("--check", help="Exit 3 if anything differs.")] = False,
    limit: Limit = None,
    only: Only = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save it, for `apply --plan`.")] = None,
    recover: Recover = False,
    new_realm: NewRealm = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Show what differs on the KDC and the hosts. Changes nothing anywhere.

    \b
    Examples:
      provision plan --limit workers --detail
      provision plan --check || echo drift
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands import saved_plan
    from provision.commands.project import Project
    from provision.report import summary

    project = Project(inventory)
    scope = scope_of(project, limit, only, recover=recover, new_realm=new_realm)
    with running.started(project, scope, Terminal(), dry_run=True) as loop:
        loop.observe()
        wave = loop.plan()
        result = summary.of_plan(loop.run, wave)
        if out and result.ok:
            saved_plan.save(out, loop.run, wave)
    running.show(result, as_json=as_json, detail=detail)
    if check and result.differs:
        raise typer.Exit(3)


def apply(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    only: Only = None,
    yes: Yes = False,
    max_removals: MaxRemovals = 3,
    plan_file: Annotated[
        Path | None, typer.Option("--plan", metavar="FILE", help="Do just what `plan --out` saved.")
    ] = None,
    recover: Recover = False,
    new_realm: NewRealm = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Create principals, then build, install and check every file. Finishes interrupted work.

    \b
    Examples:
      provision apply
      provision apply --limit "dn[01:05].example.com" --only identities
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands import saved_plan
    from provision.commands.project import Project

    if plan_file and (limit or only or recover or new_realm):
        raise UsageError("A saved plan has its own --limit, --only, --recover and --new-realm.")
    project = Project(inventory)
    reviewed = saved_plan.load(plan_file, project.desired) if plan_file else None
    scope = (
        reviewed.scope if reviewed else scope_of(project, limit, only, recover=recover, new_realm=new_realm)
    )
    terminal = Terminal(yes=yes, max_removals=max_removals)
    with running.started(project, scope, terminal, dry_run=dry_run) as loop:
        loop.observe()
        if reviewed:
            saved_plan.check(reviewed, loop.run, loop.plan())
            terminal.yes, terminal.only = True, reviewed.consenting
        running.finish(loop, as_json=as_json, detail=detail)


def build(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A private folder for the bundles.")],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    only: Only = None,
    delivered: Annotated[
        bool,
        typer.Option(
            "--delivered", help="The last build is on every host: take the next step of a rotation."
        ),
    ] = False,
    yes: Yes = False,
    max_removals: MaxRemovals = 3,
    recover: Recover = False,
    new_realm: NewRealm = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Like apply with no SSH: write a folder for each host, and a manifest of owners and modes.

    \b
    Example: provision build --out bundles
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project

    project = Project(inventory)
    scope = scope_of(
        project, limit, only, recover=recover, new_realm=new_realm, bundles=True, delivered=delivered
    )
    with running.started(
        project, scope, Terminal(yes=yes, max_removals=max_removals), dry_run=dry_run, out=out
    ) as loop:
        loop.observe()
        running.finish(loop, as_json=as_json, detail=detail)
    if not (dry_run or as_json):
        complain(f"The bundles are in {out}/HOST, and their owners and modes in {out}/manifest.json.")


def rollback(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Put Hadoop's settings back as they were. Only `apply --only settings` writes them again.

    \b
    Example: provision rollback --limit nn1.example.com
    """
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.commands.project import Project
    from provision.files.execute.records import set_rolled_back
    from provision.model.value import replace

    project, terminal = Project(inventory), Terminal(yes=yes, only=())
    scope = replace(scope_of(project, limit, ["settings"]), resume_settings=False)
    with running.started(project, scope, terminal, dry_run=dry_run) as loop:
        loop.observe()
        if not dry_run:
            terminal.require_consent(
                "This takes provision's settings out: daemons that restart lose their security."
            )
        set_rolled_back(loop.run, True)
        running.finish(loop, as_json=as_json, detail=detail)
