"""`provision keytab show` and `provision keytab from-password`: single keytab files on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from provision.cli.options import DEFAULT_INVENTORY, AsJson, DryRun, InventoryPath
from provision.cli.output import printable, say, say_json, say_table
from provision.cli.prompts import read_unseen
from provision.model.errors import ProvisionError, UsageError
from provision.model.principal import Principal

if TYPE_CHECKING:
    from keystore.keytab import Entry


def show(file: Annotated[Path, typer.Argument(metavar="FILE")], as_json: AsJson = False) -> None:
    """List a keytab's entries. Keys are never shown.

    \b
    Example: provision keytab show /etc/hadoop/conf/hdfs.keytab
    """
    from datetime import UTC, datetime

    from keystore.enctypes import name_of

    rows = [
        {
            "kvno": entry.kvno,
            "principal": printable(entry.principal),
            "enctype": name_of(entry.enctype),
            "written": f"{datetime.fromtimestamp(entry.timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}",
        }
        for entry in _read(file)
    ]
    if as_json:
        say_json({"entries": rows})
    else:
        say_table(["KVNO", "PRINCIPAL", "ENCTYPE", "WRITTEN"], [list(row.values()) for row in rows])


def from_password(
    principal: Annotated[
        str, typer.Argument(metavar="PRINCIPAL", help="The realm defaults to the inventory's.")
    ],
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="FILE", help="The keytab to write. Its other entries are kept."),
    ],
    kdc: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]", help="The KDC to ask. By default one from kdc.servers or krb5.conf."
        ),
    ] = None,
    enctype: Annotated[
        list[str] | None,
        typer.Option(
            "--enctype",
            "-e",
            metavar="NAME",
            help="An enctype to write. By default all of the principal's AES enctypes.",
        ),
    ] = None,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="Do not ask a KDC, and so do not test the key. This needs --kvno."),
    ] = False,
    kvno: Annotated[
        int | None, typer.Option(min=1, max=2**32 - 1, metavar="N", help="Default: the KDC's.")
    ] = None,
    salt: Annotated[str | None, typer.Option(metavar="TEXT", help="With --offline. Default: MIT's.")] = None,
    inventory: InventoryPath = DEFAULT_INVENTORY,
    dry_run: DryRun = False,
) -> None:
    """Make a keytab from a principal's password, typed or on standard input. The KDC is not changed.

    \b
    Example: provision keytab from-password etl@AD.EXAMPLE.COM --out etl.keytab
    """
    from keystore.enctypes import AES256_SHA1, name_of
    from provision.kdc import from_password as making
    from provision.kdc.messages import Salting
    from provision.model.value import Secret

    if (kdc or kvno is None) if offline else salt is not None:
        raise UsageError("--offline needs --kvno and takes no --kdc; --salt needs --offline.")
    wanted = _enctypes(enctype or [])
    principal, servers = _qualify(principal, inventory)
    present = _read(out) if out.exists() else []
    server = None if offline else _server(principal, [kdc] if kdc else servers)
    if server:
        saltings = making.saltings_at(server, principal, wanted)
    else:
        given = None if salt is None else salt.encode(errors="surrogateescape")
        saltings = [Salting(each, given, None) for each in wanted or [AES256_SHA1]]
    names = ", ".join(name_of(each.enctype) for each in saltings)
    if dry_run:
        say(f"Would ask for the password, and write {principal} ({names}) to {out}.")
        return
    password = Secret(
        read_unseen(f"Password for {principal}", twice=offline).encode(errors="surrogateescape")
    )
    entries = making.unproved(principal, password, saltings, kvno or 1)
    if server:
        entries = making.proved(server, entries, kvno)
    _write(out, present, entries)
    say(f"{out}  {principal}, kvno {entries[0].kvno} ({names})")
    say(
        f"It logged in at {server}."
        if server
        else f"The key has not been tested. Try: kinit -kt {out} {principal}"
    )


def _enctypes(names: list[str]) -> list[int]:
    from keystore.enctypes import key_size, number_of
    from keystore.errors import KeystoreError

    try:
        return [number for number in dict.fromkeys(map(number_of, names)) if key_size(number)]
    except KeystoreError as error:
        raise UsageError(f"--enctype: {error}") from None


def _qualify(principal: str, inventory: Path) -> tuple[str, list[str]]:
    """The full name, and the inventory's KDCs if it is in the inventory's realm."""
    from provision.inventory.loading import load

    if not (given := Principal.parse(principal, foreign=True)):
        raise UsageError(f"{principal!r} is not a principal such as etl or etl/host.example.com@REALM.")
    if given.realm and inventory == DEFAULT_INVENTORY and not inventory.exists():
        return principal, []
    document = load(inventory).document
    if given.realm not in ("", document.realm):
        return principal, []
    return f"{given.name}@{document.realm}", list(document.kdc.servers)


def _server(principal: str, named: list[str]) -> str:
    from provision.kdc.client import configured_server

    realm = Principal.of(principal).realm
    if server := named[0] if named else configured_server(realm):
        return server
    raise UsageError(f"No KDC is known for {realm}. Name one with --kdc, or use --offline with --kvno.")


def _read(path: Path) -> list["Entry"]:
    from keystore import keytab
    from keystore.errors import KeystoreError

    try:
        with path.open("rb") as file:
            return keytab.decode(file.read(keytab.MAX_BYTES + 1))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except KeystoreError as error:
        raise UsageError(f"{path}: {error}.") from None


def _write(path: Path, present: list["Entry"], new: list["Entry"]) -> None:
    import os

    from keystore import keytab
    from provision.state.durable import write_whole
    from provision.state.git import ignore_file

    slots = {(entry.principal, entry.kvno, entry.enctype) for entry in new}
    kept = [entry for entry in present if (entry.principal, entry.kvno, entry.enctype) not in slots]
    try:
        before = path.stat() if path.exists() else None
        ignore_file(path)
        write_whole(path.resolve(), keytab.encode([*kept, *new]))
        if before:  # Whoever read it still can, unless that was everyone.
            os.chown(path, before.st_uid, before.st_gid)
            path.chmod(before.st_mode & (0o600 if before.st_mode & 0o007 else 0o660))
    except OSError as error:
        raise ProvisionError(f"Could not write {path}: {error.strerror}.") from None
