"""The cluster's KDC and certificate settings."""

import ipaddress
from pathlib import Path

import msgspec

from keystore import enctypes
from keystore.errors import KeystoreError
from provision.desired.layers import access_to_kdc
from provision.inventory.document import Kdc, Tls
from provision.inventory.fields import seconds_of
from provision.inventory.loading import Inventory
from provision.inventory.names import is_ip_address, normalise
from provision.inventory.source import read_limited
from provision.model.desired import KdcSettings, TlsSettings
from provision.model.errors import UsageError
from provision.model.ssh_target import SshTarget

# Each back end's required keys, then its optional ones.
_OPTIONS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "file": ((), ()),
    "kadmin.local": ((), ("host", "ssh", "installed", "kdc_conf", "krb5_conf", "admin_server")),
    "kadmin": ((), ("principal", "keytab", "admin_server", "krb5_conf")),
    "active-directory": (("url", "ou", "user"), ("password_file", "ca_file", "prefix")),
    "freeipa": (("server", "user"), ("password_file", "ca_file", "ldap_port", "https_port")),
    "keytabs": (("folder",), ("admin_server",)),
}
_PATHS = {"kdc_conf", "krb5_conf", "keytab", "password_file", "ca_file", "folder"}
_MAX_PREFIX = 8


def kdc_settings(inventory: Inventory) -> KdcSettings:
    kdc = inventory.document.kdc
    _check_options(inventory, kdc)
    required, optional = _OPTIONS[kdc.backend]
    given = {key: getattr(kdc, key) for key in required + optional if key not in ("host", "ssh", "installed")}
    return KdcSettings(
        realm=inventory.document.realm,
        cluster=(inventory.document.cluster or "").lower(),
        backend=kdc.backend,
        admin=access_to_kdc(inventory, kdc.host) if kdc.host else None,
        servers=tuple(dict.fromkeys(server.lower() for server in kdc.servers)),
        machines=_machines(inventory, kdc) if kdc.installed else (),
        enctypes=_enctypes(inventory, kdc),
        max_key_age=seconds_of(kdc.max_key_age) if kdc.max_key_age else None,
        replication_seconds=kdc.replication_seconds,
        options={
            key: inventory.resolve(value) if key in _PATHS and not kdc.host else str(value)
            for key, value in given.items()
            if value is not None
        },
    )


def _check_options(inventory: Inventory, kdc: Kdc) -> None:
    def complain(key: str, cause: str) -> None:
        inventory.source.complain(("kdc", key), cause)

    takers: dict[str, list[str]] = {}
    for backend, (required, optional) in _OPTIONS.items():
        for key in required + optional:
            takers.setdefault(key, []).append(backend)
    for key, backends in takers.items():
        value = getattr(kdc, key)
        if value is None and key in _OPTIONS[kdc.backend][0]:
            complain(key, f"the {kdc.backend} back end needs this key")
        elif value is not None and kdc.backend not in backends:
            complain(key, f"the back end is {kdc.backend}, and this key is for {' or '.join(backends)}")
        elif value is not None and key in _PATHS and kdc.host and not value.startswith("/"):
            complain(key, f"this file is on {kdc.host}, so give its absolute path")
    if kdc.ssh and not kdc.host:
        complain("ssh", "this says how to reach `kdc.host`, which is not set")
    if kdc.keytab and not kdc.principal:
        complain("keytab", "also name the administrator in it, with `principal`")
    if kdc.url and not kdc.url.startswith("ldaps://"):
        complain("url", "expected a URL such as ldaps://dc1.example.com")
    if kdc.prefix and len(kdc.prefix) > _MAX_PREFIX:
        complain("prefix", f"at most {_MAX_PREFIX} characters, as an account's name holds only 20")


def _machines(inventory: Inventory, kdc: Kdc) -> tuple[SshTarget, ...]:
    if kdc.servers[:1] != (kdc.host,) or any(":" in each for each in kdc.servers):
        cause = "with `installed`, list `kdc.host` and then its replicas, with no ports"
        inventory.source.complain(("kdc", "servers"), cause)
    return tuple(dict.fromkeys(access_to_kdc(inventory, name) for name in kdc.servers))


def _enctypes(inventory: Inventory, kdc: Kdc) -> tuple[int, ...]:
    numbers = []
    for at, name in enumerate(kdc.enctypes):
        try:
            numbers.append(enctypes.number_of(name))
        except KeystoreError as error:
            inventory.source.complain(("kdc", "enctypes", at), str(error))
    if not kdc.enctypes:
        inventory.source.complain(("kdc", "enctypes"), "name at least one, or leave the key out")
    if kdc.backend == "file" and not enctypes.AES.issuperset(numbers):
        inventory.source.complain(("kdc", "enctypes"), "the file back end makes only AES keys")
    return tuple(dict.fromkeys(numbers))


def tls_settings(inventory: Inventory) -> TlsSettings | None:
    section = inventory.document.tls
    if section is False:
        return None
    tls = Tls() if section is True else section
    return TlsSettings(
        trust=tls.trust,
        format=tls.format,
        key=tls.key,
        builder=tls.builder,
        days=tls.days,
        reload_seconds=tls.reload_seconds,
        roots=_roots(inventory, tls) if tls.roots else (),
        signed_by=tls.signed_by,
        requests="" if tls.signed_by == "own-root" else inventory.resolve(tls.requests),
        sign_command=tls.sign_command or "",
        sign_folder=inventory.resolve(".") if tls.sign_command else "",
        subject=tuple(
            (kind, value)
            for kind, given in msgspec.to_builtins(tls.subject).items()
            for value in ([given] if isinstance(given, str) else given or ())
        ),
        domains=tuple(_domain(inventory, at, each) for at, each in enumerate(tls.domains)),
    )


def _domain(inventory: Inventory, at: int, text: str) -> str:
    try:
        if "/" in text or is_ip_address(text):
            return str(ipaddress.ip_network(text))
        return "." + normalise(text.removeprefix("*").removeprefix("."))
    except (ValueError, UsageError):
        cause = f"{text!r} is neither a domain such as example.com nor a network such as 10.1.0.0/16"
        inventory.source.complain(("tls", "domains", at), cause)
        return ""


def _roots(inventory: Inventory, tls: Tls) -> tuple[bytes, ...]:
    from keystore.pem import read_certificates

    roots = []
    for at, path in enumerate(tls.roots):
        try:
            roots += read_certificates(read_limited(Path(inventory.resolve(path))))
        except UsageError as error:
            inventory.source.complain(("tls", "roots", at), str(error))
        except KeystoreError as error:
            inventory.source.complain(("tls", "roots", at), f"{path}: {error}")
    return tuple(dict.fromkeys(roots))
