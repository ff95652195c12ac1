"""Logging in to a directory over LDAPS. The password is sent only to a server that has proved its name."""

import os
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from logging import DEBUG
from pathlib import Path
from typing import Any

from ldap3 import NONE, Connection, Server, Tls
from ldap3.core.exceptions import LDAPException

from provision.kdc import waiting
from provision.model.credentials import asked, given
from provision.model.debug import log
from provision.model.errors import KdcError, UsageError
from provision.model.value import Secret

PASSWORD_VARIABLE = "PROVISION_KDC_PASSWORD"
MAX_PASSWORD_FILE_BYTES = 4096
LDAPS_PORT = 636
INVALID_CREDENTIALS = 49
CHECK_PASSWORD = "Check the name and password"
CONNECT_SECONDS = 15  # For each of the server's addresses.
# Windows gives only these numbers: at the start of its message or, for a login, after `data`.
WINDOWS_ERRORS = {
    "52d": "the domain's password policy refuses the password",
    "530": "the account may not log in at this hour",
    "531": "the account may not log in from this machine",
    "532": "the account's password has expired",
    "533": "the account is disabled",
    "701": "the account has expired",
    "773": "the account's password must be changed first",
    "775": "the account is locked out",
    "21c7": "another account in the forest has that servicePrincipalName",
    "21c8": "another account in the forest has that userPrincipalName",
}


def admin_password(options: Mapping[str, str]) -> Secret:
    user, path = options.get("user"), options.get("password_file")
    if password := given(PASSWORD_VARIABLE) if path else asked(PASSWORD_VARIABLE, f"Password of {user}"):
        return Secret(os.fsencode(password))
    if not path:
        raise UsageError(
            f"No password for {user}. Set {PASSWORD_VARIABLE}, {PASSWORD_VARIABLE}_COMMAND or "
            "kdc.password_file."
        )
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_PASSWORD_FILE_BYTES + 1)
        lines = [line for line in content.decode("utf-8-sig").splitlines() if line.strip()]
    except OSError as error:
        raise UsageError(f"Cannot read kdc.password_file, {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        lines = []
    # A wrong guess would count towards locking the account out.
    if len(lines) != 1 or len(content) > MAX_PASSWORD_FILE_BYTES or b"\0" in content:
        raise UsageError(f"kdc.password_file, {path}, must hold just the password, as one line of UTF-8.")
    return Secret(lines[0].encode())


def tls_context(options: Mapping[str, str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=options.get("ca_file"))
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"Cannot use kdc.ca_file, {options['ca_file']}: {cause}.") from None


class _VerifiedTls(Tls):
    """ldap3 would match the server's name by its own, older rules. This leaves that to OpenSSL."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        super().__init__()
        self._context, self._host = context, host

    def wrap_socket(self, connection: Connection, do_handshake: bool = False) -> None:
        connection.socket = self._context.wrap_socket(connection.socket, server_hostname=self._host)


@contextmanager
def connected(
    host: str, port: int, user: str, options: Mapping[str, str], address: str = ""
) -> Iterator[Connection]:
    """With `address`, to that one of the host's addresses."""
    password, tls = admin_password(options), _VerifiedTls(tls_context(options), host)
    patience = waiting.GIVE_UP_SECONDS
    try:
        server = Server(
            address or host, port, use_ssl=True, tls=tls, get_info=NONE, connect_timeout=CONNECT_SECONDS
        )
        # Following a referral would send the password to whichever server it names.
        ldap = Connection(server, user, password.value, auto_referrals=False, receive_timeout=patience)  # type: ignore[arg-type]
        _log_requests(ldap)
        try:
            with waiting.waiting_for(f"the directory at {host}:{port}"):
                if not ldap.bind():
                    is_wrong = ldap.result["result"] == INVALID_CREDENTIALS and not _meaning(ldap)
                    remedy = f" {CHECK_PASSWORD}." if is_wrong else ""
                    raise KdcError(f"{host} did not let {user} log in: {reason(ldap)}.{remedy}")
                yield ldap
        finally:
            with suppress(LDAPException, OSError):
                ldap.unbind()
    except (LDAPException, OSError) as error:
        raise KdcError(unreachable(host, port, error)) from None


def _log_requests(ldap: Any) -> None:
    """What each is about, and none of its values. ldap3 sends every request through this attribute."""
    send = ldap.send

    def logged(operation: str, *arguments: Any) -> Any:
        sent = send(operation, *arguments)
        about = [
            str(ldap.request[part]) for part in ("name", "entry", "base", "filter") if ldap.request.get(part)
        ]
        log.debug("ldap %s: %s", ldap.server.host, " ".join([operation.removesuffix("Request"), *about]))
        return sent

    if log.isEnabledFor(DEBUG):
        ldap.send = logged


def unreachable(host: str, port: int, error: Exception) -> str:
    if "timed out" in str(error):  # ldap3 keeps only the text of a socket's error.
        return f"Gave up on the directory at {host}:{port}, which did not answer. {waiting.CHECK_SERVER}."
    remedy = (
        " Name the CA that signed its certificate in kdc.ca_file, and the server as that certificate does."
    )
    return f"Cannot use {host}:{port} over TLS: {error}.{remedy if 'CERTIFICATE' in str(error) else ''}"


def reason(ldap: Connection) -> str:
    message = ldap.result["message"].strip("\0\n .")
    words = ", as ".join(filter(None, [ldap.result["description"], _meaning(ldap)]))
    return f"{words} ({message})" if message else words


def _meaning(ldap: Connection) -> str | None:
    codes = re.findall(r"(?:^0+|\bdata )([0-9a-f]+)\b", ldap.result["message"].lower())
    return next((WINDOWS_ERRORS[code] for code in codes if code in WINDOWS_ERRORS), None)
