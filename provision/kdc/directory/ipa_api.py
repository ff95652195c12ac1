"""FreeIPA's two interfaces: JSON-RPC for entries, and an LDAP extended operation for their keys."""

import html
import http.client
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

import msgspec
from ldap3 import Connection

from keystore.der import octets
from provision.kdc import der, waiting
from provision.kdc.directory.connection import (
    CHECK_PASSWORD,
    admin_password,
    reason,
    tls_context,
    unreachable,
)
from provision.model.debug import log
from provision.model.errors import KdcError
from provision.model.kerberos import Key
from provision.model.value import Secret, Value

HTTPS_PORT = 443
API_VERSION = "2.229"  # FreeIPA 4.7, the first with `skip_host_check`.
CALLS_PER_BATCH = 25  # FreeIPA says nothing until a batch is done.
NOT_FOUND = 4001
SEE_LOG = "Check that FreeIPA is running, with `ipactl status` there, and see its web server's error log"
CHECK_ADDRESS = "Check that kdc.server is a FreeIPA server's own name, and check kdc.https_port"
# By words of kinit's complaint on the server, or of the reason that FreeIPA derives from that.
REMEDIES = {
    "password-expired": "Change the account's password, as with `kinit`",
    "expired": "Have the account's expiry moved, with `ipa user-mod --principal-expiration`",
    "revoked|locked": "Have the account unlocked, with `ipa user-unlock` or `ipa user-enable`",
    "Password incorrect|Preauthentication failed|not found|^invalid-password$": CHECK_PASSWORD,
}

GET_KEYTAB = "2.16.840.1.113730.3.8.10.5"
NEW_KEYS, CURRENT_KEYS = 0, 1
INSUFFICIENT_ACCESS = 50

Call = tuple[str, str, Mapping[str, object]]  # Command, its one argument, its options.


class Answer(Value, frozen=True):
    error: str | None = None
    error_code: int = 0
    truncated: bool = False
    result: dict[str, Any] | list[dict[str, Any]] | bool = []

    @property
    def entries(self) -> list[dict[str, Any]]:
        if isinstance(self.result, bool):
            return []
        return self.result if isinstance(self.result, list) else [self.result]


class _Batch(Value, frozen=True):
    results: list[Answer]


class _Envelope(Value, frozen=True):
    result: _Batch | None
    error: dict[str, Any] | None


class Refused(KdcError):
    def __init__(self, ldap: Connection) -> None:
        super().__init__(f"FreeIPA answered {reason(ldap)}")
        self.lacks_rights = ldap.result["result"] == INSUFFICIENT_ACCESS


class Commands:
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._host, self._port = options["server"], int(options.get("https_port", HTTPS_PORT))

    def run(self, calls: Sequence[Call]) -> list[Answer]:
        if not calls:
            return []
        tls = tls_context(self._options)
        try:
            web = http.client.HTTPSConnection(
                self._host, self._port, timeout=waiting.GIVE_UP_SECONDS, context=tls
            )
            with closing(web), waiting.waiting_for(f"the directory at {self._host}:{self._port}"):
                cookie = self._log_in(web)
                batches = (calls[at : at + CALLS_PER_BATCH] for at in range(0, len(calls), CALLS_PER_BATCH))
                return [answer for batch in batches for answer in self._batch(web, cookie, batch)]
        except (OSError, http.client.HTTPException) as error:
            raise KdcError(unreachable(self._host, self._port, error)) from None

    def _log_in(self, web: http.client.HTTPSConnection) -> str:
        user = self._options["user"]
        form = urlencode({"user": user, "password": admin_password(self._options).value})
        headers = self._headers("application/x-www-form-urlencoded") | {"Accept": "text/plain"}
        log.debug("https %s: log in as %s", self._host, user)
        web.request("POST", "/ipa/session/login_password", form, headers)
        response = web.getresponse()
        page = response.read().decode(errors="replace")
        if rejection := response.getheader("X-IPA-Rejection-Reason"):
            raise KdcError(f"{self._host} did not let {user} log in: {_why_rejected(rejection, page)}.")
        self._check_status(response)
        return "; ".join(each.partition(";")[0] for each in response.headers.get_all("Set-Cookie", []))

    def _batch(self, web: http.client.HTTPSConnection, cookie: str, calls: Sequence[Call]) -> list[Answer]:
        methods = [{"method": command, "params": [[name], options]} for command, name, options in calls]
        body = msgspec.json.encode(
            {"method": "batch", "params": [methods, {"version": API_VERSION}], "id": 0}
        )
        for command, name, _ in calls:
            log.debug("https %s: %s %s", self._host, command, name)
        web.request("POST", "/ipa/session/json", body, self._headers("application/json") | {"Cookie": cookie})
        response = web.getresponse()
        self._check_status(response)
        try:
            envelope = msgspec.json.decode(response.read(), type=_Envelope)
        except msgspec.DecodeError:
            raise KdcError(f"{self._host} did not answer as FreeIPA does. {CHECK_ADDRESS}.") from None
        if envelope.result is None or len(envelope.result.results) != len(calls):
            cause = (envelope.error or {}).get("message", "some answers are missing")
            raise KdcError(f"FreeIPA on {self._host} did not run our commands: {cause}.")
        return envelope.result.results

    def _check_status(self, response: http.client.HTTPResponse) -> None:
        if response.status != http.HTTPStatus.OK:
            is_ipa = response.status >= http.HTTPStatus.INTERNAL_SERVER_ERROR or response.status == 401
            status = f"{response.status} {http.client.responses.get(response.status, '')}".strip()
            raise KdcError(
                f"{self._host} answered with HTTP status {status}. {SEE_LOG if is_ipa else CHECK_ADDRESS}."
            )

    def _headers(self, content_type: str) -> dict[str, str]:
        port = "" if self._port == HTTPS_PORT else f":{self._port}"
        return {
            "Referer": f"https://{self._host}{port}/ipa",
            "Content-Type": content_type,
            "Accept": content_type,
        }


def _why_rejected(rejection: str, page: str) -> str:
    """FreeIPA says `invalid-password` for any failure that it does not know, even a disabled account."""
    complaint = re.search(r"kinit: ([ -;=-~]{1,200}?) while getting", html.unescape(page))
    cause = complaint[1] if complaint and rejection == "invalid-password" else rejection
    remedy = next((remedy for words, remedy in REMEDIES.items() if re.search(words, cause)), SEE_LOG)
    return f"{cause}. {remedy}"


def current_keys(ldap: Connection, principal: str) -> tuple[Key, ...]:
    """As `ipa-getkeytab -r`."""
    return _get_keytab(ldap, CURRENT_KEYS, {0: octets(principal.encode())})


def new_keys(ldap: Connection, principal: str, enctypes: Sequence[int]) -> tuple[Key, ...]:
    """As `ipa-getkeytab`: the server makes random keys, and forgets the old ones."""
    request = {0: octets(principal.encode()), 1: der.sequence(map(der.number, enctypes))}
    return _get_keytab(ldap, NEW_KEYS, request)


def _get_keytab(ldap: Connection, choice: int, request: dict[int, bytes]) -> tuple[Key, ...]:
    if not ldap.extended(GET_KEYTAB, der.tagged(choice, der.record(request)), no_encode=True):
        raise Refused(ldap)
    try:
        kvno, keys = der.members(der.content(ldap.result["controls"][GET_KEYTAB]["value"]))
        pairs = [der.fields(der.fields(key)[0]) for key in der.members(keys)]
        return tuple(Key(der.integer(kvno), der.integer(p[0]), Secret(der.content(p[1]))) for p in pairs)
    except (KeyError, ValueError):
        raise KdcError("FreeIPA's reply with the keys is not one that provision recognises.") from None
