"""rotate keys, certs, ca, passwords and secrets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, Detail, DryRun, InventoryPath, Limit, Yes
from provision.cli.output import complain, say, say_json
from provision.model.errors import ProvisionError, UsageError

if TYPE_CHECKING:
    from provision.commands.project import Project
    from provision.engine.loop import Loop
    from provision.model.files import Part

app = typer.Typer(help="Replace keys and certificates without an outage.", no_args_is_help=True)

Globs = Annotated[list[str] | None, typer.Argument(metavar="[PRINCIPAL-GLOB]...", show_default=False)]
Later = Annotated[bool, typer.Option("--later", help="Only store the goal, for the next `apply` or `build`.")]


@contextmanager
def _rotation(
    project: "Project",
    part: "Part",
    hosts: list[str] | None,
    later: bool,
    dry_run: bool,
    as_json: bool,
    detail: bool,
) -> Iterator["Loop"]:
    """Look, let the caller store its goal, and converge."""
    from provision.cli import running
    from provision.cli.terminal import Terminal
    from provision.engine.snapshot import Scope

    scope = Scope(None if hosts is None else frozenset(hosts), frozenset([part]))
    if part == "tls" and project.desired.tls is None:
        raise UsageError("The inventory has `tls: false`, so there is no certificate to rotate.")
    with running.started(project, scope, Terminal(only=()), dry_run=dry_run) as loop:
        if not loop.run.records.cluster.realm:
            raise ProvisionError("There is nothing to rotate yet. Run `provision apply` first.")
        if not later:
            loop.observe(expect_changes=part == "keytabs")
        yield loop
        if later:
            _show_stored(loop, as_json)
        else:
            running.finish(loop, as_json=as_json, detail=detail)


def _show_stored(loop: "Loop", as_json: bool) -> None:
    from provision.report import summary
    from provision.report.text import trouble_text

    result = summary.of_stored_goal(loop.run, dry_run=loop.dry_run)
    if as_json:
        say_json(result)
    else:
        say("\n".join(result.notes))
        if not result.ok:
            complain(trouble_text(result, detail=False))
    if not result.ok:
        raise typer.Exit(1)


def _ask(what: str, yes: bool, dry_run: bool) -> None:
    from provision.cli.terminal import Terminal

    Terminal(yes=yes or dry_run).require_consent(what)


@app.command()
def keys(
    globs: Globs = None,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Only keys older than this, such as 90d.")
    ] = None,
    compromised: Annotated[
        bool, typer.Option("--compromised", help="Wait for no host, and drop old keys at once.")
    ] = False,
    allow_gap: Annotated[
        bool, typer.Option("--allow-gap", help="Where there is no other way, let logins fail briefly.")
    ] = False,
    later: Later = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Give principals new Kerberos keys. Old ones stay until no ticket needs them.

    \b
    Examples:
      provision rotate keys
      provision rotate keys 'hive/*' --older-than 90d
    """
    from provision.commands import goals
    from provision.commands.project import Project
    from provision.inventory.fields import Duration, seconds_of
    from provision.report.wording import counted, naming

    project = Project(inventory)
    try:
        age = seconds_of(msgspec.convert(older_than.lower(), Duration)) if older_than else None
    except msgspec.ValidationError:
        raise UsageError(f"--older-than: expected a time such as 90d or 12h, not {older_than!r}.") from None
    names = goals.principals_to_rotate(project.desired, globs or [], project.select(limit))
    holders = [host for name in names for host in project.desired.holders[name]] if globs or limit else None
    with _rotation(project, "keytabs", holders, later, dry_run, as_json, detail) as loop:
        run = loop.run
        names = goals.rotatable(run, names, age, insist=bool(globs) or compromised)
        if not later:
            goals.check_rotation(run, loop.probe, names, allow_gap=allow_gap or compromised)
        breaks = "Service tickets issued under the old keys stop working, so their clients must log in again."
        if names:
            _ask(
                f"This changes {counted(len(names), 'key')}: {naming(names)}. "
                f"{breaks if compromised else ''}",
                yes,
                dry_run,
            )
            goals.rotate_keys(run.records, names, compromised=compromised, allow_gap=allow_gap)
        if names and compromised:
            run.report.notes.append(
                f"{breaks} Whoever logged in with an old key keeps that access until the ticket's "
                "renewable life ends."
            )


@app.command()
def certs(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    later: Later = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Give hosts a new private key and certificate.

    \b
    Example: provision rotate certs --limit workers
    """
    from provision.commands import goals
    from provision.commands.project import Project

    project = Project(inventory)
    hosts, tls = project.select(limit), project.desired.tls
    # A pinned certificate is in every host's truststore.
    touched = None if tls and tls.trust == "pinned" else hosts
    with _rotation(project, "tls", touched, later, dry_run, as_json, detail) as loop:
        goals.rotate_certificates(loop.run.records, hosts or list(project.desired.hosts))


@app.command()
def ca(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    root: Annotated[
        bool, typer.Option("--root", help="Replace the root too, which outside clients trust.")
    ] = False,
    overlap_days: Annotated[
        int, typer.Option(min=0, max=3650, metavar="N", help="With --root: how long they have to pick it up.")
    ] = 30,
    compromised: Annotated[
        bool, typer.Option("--compromised", help="Wait for no host, and for no overlap.")
    ] = False,
    drop_inherited: Annotated[
        bool,
        typer.Option("--drop-inherited", help="Only stop trusting the CAs that truststores held before."),
    ] = False,
    later: Later = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Replace the issuer: trust both, reissue every host, drop the old one.

    \b
    Examples:
      provision rotate ca
      provision rotate ca --root --overlap-days 60
    """
    from provision.commands import goals
    from provision.commands.project import Project

    if drop_inherited and (root or compromised):
        raise UsageError("--drop-inherited replaces nothing. Run it apart from --root and --compromised.")
    with _rotation(Project(inventory), "tls", None, later, dry_run, as_json, detail) as loop:
        run = loop.run
        if drop_inherited:
            _ask(
                "Hosts will stop trusting what their truststores held before, unless `tls.roots` lists it.",
                yes,
                dry_run,
            )
            goals.drop_inherited_trust(run.records)
        elif root:
            days = 0 if compromised else overlap_days
            warning = (
                "Outside clients that lack the new `provision export ca` fail "
                f"{f'after {days} days' if days else 'at once'}."
            )
            _ask(warning, yes, dry_run)
            goals.rotate_root(run, days, compromised=compromised)
            run.report.notes.append(warning)
        else:
            if compromised:
                _ask("Hosts that are down will be cut off until they catch up.", yes, dry_run)
            goals.rotate_issuer(run, compromised=compromised)


@app.command()
def passwords(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    limit: Limit = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Give stores new passwords. Daemons read them only at start-up, so stop those hosts' daemons first.

    \b
    Example: provision rotate passwords --limit dn01.example.com
    """
    from provision.commands import goals
    from provision.commands.project import Project

    project = Project(inventory)
    hosts = project.select(limit)
    with _rotation(project, "tls", hosts, False, dry_run, as_json, detail) as loop:
        _ask(
            "A daemon that is running on these hosts will fail its handshakes until it restarts.",
            yes,
            dry_run,
        )
        goals.rotate_passwords(loop.run, hosts or project.desired.hosts)


@app.command()
def secrets(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    yes: Yes = False,
    dry_run: DryRun = False,
    detail: Detail = False,
    as_json: AsJson = False,
) -> None:
    """Replace the secrets that hosts share, such as the one that signs web cookies.

    \b
    Example: provision rotate secrets
    """
    from provision.commands import goals
    from provision.commands.project import Project

    with _rotation(Project(inventory), "settings", None, False, dry_run, as_json, detail) as loop:
        _ask("Daemons take the new secrets when they restart, and web users then log in again.", yes, dry_run)
        goals.rotate_shared_secrets(loop.run.records)
