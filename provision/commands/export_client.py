"""export client: what a machine outside the cluster needs to log in to it. None of it is secret."""

import os
import shlex
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from keystore import pem, stores
from keystore.fingerprint import fingerprint
from provision.commands.project import Project
from provision.desired.client import client_files
from provision.files.settings_merge import edited, merge
from provision.formats import settings as formats
from provision.kdc.client import configured_server
from provision.model.errors import HostError, UsageError
from provision.model.files import TRUSTSTORE_PASSWORD, SettingsFile
from provision.model.value import Secret, replace
from provision.pki.exports import trust_pem
from provision.state.durable import check_output, write_whole
from provision.state.records import Records

STORE_PASSWORD = "changeit"  # The JDK's own. The store holds only public certificates.
_SCRIPT_BEGINS = "export KRB5_CONFIG="


def export_client(project: Project, out: Path, at: str | None, *, dry_run: bool) -> list[str]:
    """Returns the files' names. Settings are merged into the files that `out` already has."""
    folder = (at or str(out.absolute())).rstrip("/")
    if not folder.startswith("/") or not folder.isprintable() or set(folder) & set(" \"'\\$`"):
        raise UsageError(
            f"Settings cannot name {folder!r}. Give --at an absolute path with no spaces or quotes."
        )
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder.")
    inventory, tls = project.inventory, project.desired.tls
    kdc = replace(inventory.document.kdc, servers=_servers(project))
    inventory = replace(inventory, document=replace(inventory.document, kdc=kdc))
    with project.state(write=False) as state:
        records = Records(state)
        conventions = project.desired.conventions
        trust = trust_pem(records) if tls else b""
    contents = {"ca.pem": trust} if tls else {}
    merged = set()
    for file in client_files(inventory, conventions, folder):
        name = PurePosixPath(file.path).name
        if isinstance(file, SettingsFile):
            contents[name] = _merged(file, out / name)
            merged.add(name)
        elif tls:
            trusted = {fingerprint(each): each for each in (*pem.read_certificates(trust), *tls.roots)}
            contents[name] = stores.encode_truststore(tls.format, trusted, STORE_PASSWORD)
    contents = {"env.sh": _environment(folder).encode(), **contents}  # First, as it marks the folder.
    _check_nothing_is_lost(out, contents.keys() - merged, merged)
    if not dry_run:
        out.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            path = out / name
            write_whole(path, content, path.stat().st_mode & 0o777 if path.exists() else 0o644)
    return sorted(contents)


def _check_nothing_is_lost(out: Path, replaced: set[str], merged: set[str]) -> None:
    present = [out / name for name in sorted(replaced | merged) if os.path.lexists(out / name)]
    for path in present:
        check_output(path)
    script = out / "env.sh"
    if script in present and script.read_bytes().startswith(_SCRIPT_BEGINS.encode()):
        return  # An earlier export.
    if theirs := [path for path in present if path.name in replaced]:
        raise UsageError(
            f"{theirs[0]} is not from an earlier export, and would be overwritten. Nothing was written. "
            "Move it away, or choose another folder."
        )


def _servers(project: Project) -> tuple[str, ...]:
    kdc = project.inventory.document.kdc
    if kdc.servers:
        return kdc.servers
    directory = kdc.server or (kdc.url and urlsplit(kdc.url).hostname)
    if server := directory or configured_server(project.inventory.document.realm) or kdc.host:
        return (server,)
    raise UsageError("A client has to know where the KDC is. List it under `kdc.servers`.")


def _merged(file: SettingsFile, path: Path) -> bytes:
    content = path.read_bytes() if path.exists() else None
    passwords = {TRUSTSTORE_PASSWORD: Secret(STORE_PASSWORD.encode())}
    try:
        present = formats.read(file.syntax, content) if content else {}
        return edited(file, content, merge(file, None, None, present, passwords).edits)
    except (formats.FormatError, HostError) as error:
        raise UsageError(f"{path}: {error}. Nothing was written.") from None


def _environment(folder: str) -> str:
    krb5_conf = f"{folder}/krb5.conf"
    java = shlex.quote(f"-Djava.security.krb5.conf={krb5_conf}")
    return (
        f"{_SCRIPT_BEGINS}{shlex.quote(krb5_conf)}\n"
        f"export HADOOP_CONF_DIR={shlex.quote(folder)}\n"
        f'export HADOOP_OPTS="${{HADOOP_OPTS:-}} "{java}\n'
    )
