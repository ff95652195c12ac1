"""validate, plan, apply, build and rollback."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import (
    DEFAULT_INVENTORY,
    AsJson,
    Detail,
    DryRun,
    InventoryPath,
    Limit,
    SaveAs,
    agree,
)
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
MaxRemovals = Annotated[int, typer.Option(metavar="N", min=0, help="The most hosts that one run may remove.")]
Recover = Annotated[
    bool,
    typer.Option(
        "--recover", help="After losing the state: take over the keys and trust that the hosts hold."
    ),
]
NewRealm = Annotated[
    bool,
    typer.Option(
        "--new-realm", help="Accept a KDC that has none of the keys in use, and replace every keytab."
    ),
]


def scope_of(project: "Project", limit: list[str] | None, only: list[str] | None, **flags: bool) -> "Scope":
    from provision.engine.snapshot import ALL_PARTS, Scope

    names = [name.strip().lower() for each in only or () for name in each.split(",")]
    if unknown := [name for name in names if name not in PARTS]:
        raise UsageError(f"--only: there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    parts = frozenset(part for part in ALL_PARTS if not names or any(part in PARTS[name] for name in names))
    if (limit or only) and (flags.get("recover") or flags.get("new_realm")):
        raise UsageError("--recover and --new-realm concern the whole cluster. Leave out --limit and --only.")
    resume = "settings" in names
    return Scope(project.select(limit), parts, resume_settings=resume, **flags)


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
        say_json({"valid": True, "realm": desired.kdc.realm, **counts, "warnings": list(desired.warnings)})
    else:
        for warning in desired.warnings:
            complain(f"Warning: {warning}")
        say(
            f"The inventory is valid. {desired.kdc.realm}: "
            f"{', '.join(f'{k} {n}' for k, n in counts.items())}."
        )


def plan(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    check: Annotated[bool, typer.Option("--check", help="Exit 3 if anything differs.")] = False,
    limit: Limit = None,
    only: Only = None,
    out: SaveAs = None,
    recover: Recover = False,
    new_realm: NewRealm = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Show everything that `apply` would do, and change nothing.

    \b
    Examples:
      provision plan --limit workers --detail
      provision plan --check || echo drift
    """
    from provision.cli import running
    from provision.commands.apply import Apply
    from provision.commands.project import Project

    project = Project(inventory, is_limited=bool(limit))
    command = Apply(scope_of(project, limit, only, recover=recover, new_realm=new_realm))
    result = running.run(project, command, dry_run=True, save_as=out, detail=detail, as_json=as_json)
    if check and result.differs:
        raise typer.Exit(3)


def apply(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    only: Only = None,
    yes: Annotated[
        bool,
        agree(
            "remove what the inventory no longer names, to deliver existing principals' keys, and to "
            "change files that provision did not write"
        ),
    ] = False,
    max_removals: MaxRemovals = 3,
    plan_file: Annotated[
        Path | None,
        typer.Option("--plan", metavar="FILE", help="Carry out a plan that `--out` saved, and nothing else."),
    ] = None,
    recover: Recover = False,
    new_realm: NewRealm = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Create principals, then build, install and check every file. It also finishes interrupted work.

    \b
    Examples:
      provision apply
      provision apply --limit "dn[01:05].example.com" --only identities
    """
    from provision.cli import running
    from provision.commands.apply import Apply
    from provision.commands.project import Project

    if plan_file and (limit or only or recover or new_realm):
        raise UsageError("A saved plan has its own --limit, --only, --recover and --new-realm.")
    project = Project(inventory, is_limited=bool(limit))
    if plan_file:
        running.run_saved(
            project, plan_file, dry_run=dry_run, detail=detail, as_json=as_json, max_removals=max_removals
        )
        return
    command = Apply(scope_of(project, limit, only, recover=recover, new_realm=new_realm))
    running.run(
        project, command, yes=yes, dry_run=dry_run, detail=detail, as_json=as_json, max_removals=max_removals
    )


def build(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A private folder for the bundles.")],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    only: Only = None,
    delivered: Annotated[
        bool,
        typer.Option(
            "--delivered", help="Say that the last build is on every host, so that a rotation can go on."
        ),
    ] = False,
    yes: Annotated[
        bool,
        agree(
            "remove what the inventory no longer names, and to put existing principals' keys in the bundles"
        ),
    ] = False,
    max_removals: MaxRemovals = 3,
    recover: Recover = False,
    new_realm: NewRealm = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Write each host's files to a folder, with a manifest, for another tool to deliver.

    \b
    Example: provision build --out bundles
    """
    from provision.cli import running
    from provision.commands.apply import Apply
    from provision.commands.project import Project

    project = Project(inventory)
    scope = scope_of(
        project, limit, only, recover=recover, new_realm=new_realm, bundles=True, delivered=delivered
    )
    running.run(
        project,
        Apply(scope),
        yes=yes,
        dry_run=dry_run,
        detail=detail,
        as_json=as_json,
        max_removals=max_removals,
        out=out,
    )
    if not (dry_run or as_json):
        complain(f"The bundles are in {out}/HOST, and their owners and modes in {out}/manifest.json.")


def rollback(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    yes: Annotated[bool, agree("take provision's settings out of Hadoop's files")] = False,
    dry_run: DryRun = False,
    out: SaveAs = None,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Put Hadoop's settings back as they were. Only `apply --only settings` writes them again.

    \b
    Example: provision rollback --limit nn1.example.com
    """
    from provision.cli import running
    from provision.commands.apply import Rollback
    from provision.commands.project import Project

    project = Project(inventory)
    running.run(
        project,
        Rollback(project.select(limit)),
        yes=yes,
        dry_run=dry_run,
        save_as=out,
        detail=detail,
        as_json=as_json,
    )
