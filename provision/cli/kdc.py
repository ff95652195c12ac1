"""`provision kdc`: serving and exporting the file realm, and changing krbtgt's key."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, DryRun, InventoryPath, Yes
from provision.cli.output import say
from provision.model.errors import KdcError, UsageError

if TYPE_CHECKING:
    from provision.commands.project import Project
    from provision.kdc.embedded.serving import Served

app = typer.Typer(help="Serve or export the file realm; change krbtgt's key.", no_args_is_help=True)


@app.command()
def serve(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="Default: that of kdc.servers, or 88."),
    ] = None,
    address: Annotated[str | None, typer.Option(metavar="IP", help="Default: every address.")] = None,
    log: Annotated[bool, typer.Option("--log", help="Print the KDC's log of requests.")] = False,
) -> None:
    """Run MIT's krb5kdc on the file realm, until interrupted. It sees later changes at once.

    \b
    Example: provision kdc serve --port 8888
    """
    import signal
    from contextlib import ExitStack, suppress

    from provision.commands.project import Project
    from provision.kdc.embedded import serving

    project = Project(inventory)
    if project.is_shared:
        raise UsageError(
            "A shared state is changed from other machines, and a KDC served here would not see that. Give "
            "the realm a permanent KDC with `provision kdc export`."
        )
    _check_is_current(project)
    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        with project.state(write=True) as state:
            served = running.enter_context(serving.serve(project.desired.kdc, state, port, address))
        _announce(project.desired.kdc.realm, served)
        last_line = ""
        for last_line in served.log:
            if log:
                say(last_line)
        raise KdcError(f"krb5kdc has stopped. Its last words: {last_line}")


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder. It will hold every key.")],
    inventory: InventoryPath = DEFAULT_INVENTORY,
    dry_run: DryRun = False,
) -> None:
    """Write the file realm as a dump, master key and settings for a permanent MIT KDC.

    \b
    Example: provision kdc export --out /var/lib/hadoop-kdc
    """
    import shlex

    from provision.commands.project import Project
    from provision.kdc.embedded import serving
    from provision.state.records import Records

    project = Project(inventory)
    settings = project.desired.kdc
    with project.state(write=False) as state:
        count = serving.check_exportable(settings, state, out)
    if dry_run:
        say(f"Would export {count} principals of {settings.realm} to {out}.")
        return
    _check_is_current(project)
    with project.state(write=True) as state:
        Records(state).note("kdc export", [str(out.absolute())])
        folder = serving.export(settings, state, out)
    profile = f"KRB5_KDC_PROFILE={shlex.quote(str(folder.kdc_conf))}"
    say(f"Exported {count} principals of {settings.realm} to {folder.path}. It holds every key: guard it.")
    say("To run the realm from that folder, on this machine or at the same path on another:\n")
    say(f"  {profile} kdb5_util -r {settings.realm} load {shlex.quote(str(folder.dump))}")
    say(f"  {profile} krb5kdc -r {settings.realm}\n")
    say("Then put this in the inventory to go on with the same keys (add `host:` for another machine):\n")
    say(f"  kdc:\n    backend: kadmin.local\n    kdc_conf: {folder.kdc_conf}")


@app.command()
def rotate_krbtgt(
    inventory: InventoryPath = DEFAULT_INVENTORY,
    compromised: Annotated[
        bool, typer.Option("--compromised", help="Drop the old keys too, which voids every TGT.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Give the realm's krbtgt a new key. The old one stays until its tickets have run out.

    \b
    Example: provision kdc rotate-krbtgt --yes
    """
    from provision.cli.running import run_on_kdc
    from provision.commands.krbtgt import RotateKrbtgt
    from provision.commands.project import Project

    report = run_on_kdc(Project(inventory), RotateKrbtgt(compromised=compromised), yes=yes, dry_run=dry_run)
    say("\n".join(report.notes))


def _check_is_current(project: "Project") -> None:
    from provision.cli.terminal import Terminal
    from provision.commands.restored_realm import check_realm_is_current

    check_realm_is_current(project, Terminal())


def _announce(realm: str, served: "Served") -> None:
    import shlex

    say(f"Serving {realm} on port {served.port}, with {served.principals} principals. Ctrl-C stops it.")
    say(f"Client settings for this machine: {served.krb5_conf}")
    if served.trial:
        say(f"Try it:\n  {shlex.join(served.trial)}")
    else:
        say("`provision apply` or `provision build` creates principals, and this KDC sees them at once.")
