"""Asking a running KDC about a principal, as a client would. With no credentials, no login can fail."""

import base64
import io
import shlex
import socket
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

from keystore import principal as names
from keystore.enctypes import name_of
from keystore.string2key import default_salt
from provision.kdc.common import krbtgt_of
from provision.kdc.messages import PREAUTH_REQUIRED, Reply, Salting, decode_reply, encode_request
from provision.model.errors import KdcError
from provision.model.kerberos import Issuing
from provision.model.value import replace

KERBEROS_PORT = 88
TIMEOUT = 10.0
CONNECTIONS = 4  # krb5kdc listens with a backlog of five.
MAX_REPLY_BYTES = 1 << 20
ENCTYPES = (18, 17, 20, 19, 26, 25, 16, 23)
# Expired, unknown, against policy, no usable enctype, disabled, or not a service.
WILL_NOT_ISSUE = frozenset({1, 2, 6, 7, 12, 14, 18, 19, 23, 27})
LOCKS = {1: "expired", 18: "disabled, or locked out"}
WRONG_REALM = 68

Shell = Callable[[bytes], bytes]  # Runs a script on another machine, and returns its output.


class Unreachable(KdcError):
    pass


def issuing(
    server: str, principals: Collection[str], *, relay: Shell | None = None, kvnos: bool = True
) -> dict[str, Issuing]:
    return standing(server, principals, relay=relay, kvnos=kvnos)[0]


def standing(
    server: str, principals: Collection[str], *, relay: Shell | None = None, kvnos: bool = True
) -> tuple[dict[str, Issuing], dict[str, str]]:
    """The keys in use, and the locks. A ticket for the principal itself shows its kvno, a TGT does not."""
    requests = [encode_request(name, name if kvnos else _krbtgt_for(name), ENCTYPES) for name in principals]
    try:
        replies = _ask(server, requests)
    except Unreachable:
        if relay is None:
            raise
        replies = _ask_through(relay, server, requests)
    found, locks = {}, {}
    for name, reply in zip(principals, replies, strict=True):
        if kvnos and reply.ticket_enctype is not None:
            found[name] = Issuing(reply.ticket_enctype, reply.ticket_kvno)
        elif reply.saltings:
            found[name] = Issuing(reply.saltings[0].enctype, None)
        elif reply.error in LOCKS:
            locks[name] = LOCKS[reply.error]
    return found, locks


def salt_of(server: str, principal: str, enctype: int = 18) -> Salting:
    """How that KDC turns the principal's password into its key of that enctype. The salt is never None."""
    # Offered others too, some KDCs describe only the strongest. Offered none, some find no session key.
    for offered in [enctype], [enctype, *ENCTYPES]:
        (reply,) = _ask(server, [encode_request(principal, _krbtgt_for(principal), offered)])
        for found in reply.saltings:
            if found.enctype == enctype:
                return found if found.salt is not None else replace(found, salt=default_salt(principal))
    raise KdcError(
        f"The KDC at {server} has no {name_of(enctype)} key for {principal}, or does not let it log in "
        f"(Kerberos error {reply.error})."
    )


def address_of(server: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{server}")
        return parts.hostname or "", parts.port or KERBEROS_PORT
    except ValueError:
        raise KdcError(f"{server!r} is not a KDC's address. Write HOST or HOST:PORT.") from None


def _krbtgt_for(principal: str) -> str:
    return krbtgt_of(names.split(principal)[1].decode())


def _ask(server: str, requests: Sequence[bytes]) -> list[Reply]:
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        return list(threads.map(partial(_exchange, server), requests))


def _exchange(server: str, request: bytes) -> Reply:
    try:
        with socket.create_connection(address_of(server), TIMEOUT) as connection:
            connection.sendall(_framed(request))
            with connection.makefile("rb") as stream:
                return _read_reply(server, stream)
    except OSError as error:
        raise Unreachable(f"Cannot reach the KDC at {server} over TCP: {error.strerror or error}.") from None


def _ask_through(relay: Shell, server: str, requests: Sequence[bytes]) -> list[Reply]:
    """bash can open a TCP connection, and krb5kdc closes it after one reply."""
    host, port = address_of(server)
    loop = 'while read -r line; do { printf %b "$line" >&3 && cat <&3; } 3<>"/dev/tcp/$0/$1" || exit; done'
    lines = " ".join("'" + "".join(f"\\x{byte:02x}" for byte in _framed(each)) + "'" for each in requests)
    script = f"printf '%s\\n' {lines} | bash -c {shlex.quote(loop)} {shlex.quote(host)} {port} | base64\n"
    replies = base64.b64decode(relay(script.encode()))
    if not replies:
        raise Unreachable(f"Cannot reach the KDC at {server} over TCP, from here or from kdc.host.")
    stream = io.BytesIO(replies)
    return [_read_reply(server, stream) for _ in requests]


def _framed(request: bytes) -> bytes:
    return len(request).to_bytes(4) + request


def _read_reply(server: str, stream: io.BufferedIOBase) -> Reply:
    try:
        reply = decode_reply(stream.read(min(int.from_bytes(stream.read(4)), MAX_REPLY_BYTES)))
    except ValueError:
        raise KdcError(f"{server} did not answer as a KDC does. Check kdc.servers.") from None
    if reply.error == WRONG_REALM:
        raise KdcError(f"The KDC at {server} serves another realm. Check kdc.servers.")
    if reply.error not in (0, PREAUTH_REQUIRED, *WILL_NOT_ISSUE):
        raise KdcError(f"The KDC at {server} answered with Kerberos error {reply.error}. See its log.")
    return reply
