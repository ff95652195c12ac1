"""Runs `tls.sign_command`, which reads a request and prints the certificate with its chain."""

import subprocess
import threading
from collections.abc import Sequence

from provision.model.desired import TlsSettings
from provision.model.errors import ProvisionError
from provision.model.value import Value
from provision.transport.command import run_command
from provision.transport.shell import printable

TIMEOUT_SECONDS = 60
AT_ONCE = 4


class Request(Value, frozen=True):
    name: str  # A host's, or `issuer`.
    dns_names: Sequence[str] = ()
    addresses: Sequence[str] = ()
    key_kind: str = ""  # By default `tls.key`.


ISSUER = Request("issuer")


class NotSigned(ProvisionError):
    """One host's certificate, or the issuer, cannot be had from the company's CA."""


class SignCommand:
    def __init__(self, tls: TlsSettings) -> None:
        self._tls = tls
        self._has_hung = threading.Event()  # Then a thousand hosts must not wait a minute each.

    def answer(self, request: bytes, name: str, days: int) -> bytes:
        if self._has_hung.is_set():
            raise NotSigned("`tls.sign_command` was not run for it, as it timed out for another host")
        variables = {"PROVISION_SIGN_NAME": name, "PROVISION_SIGN_DAYS": str(days)}
        try:
            done = run_command(
                self._tls.sign_command, self._tls.sign_folder, request, TIMEOUT_SECONDS, variables
            )
        except subprocess.TimeoutExpired:
            self._has_hung.set()
            raise NotSigned(f"`tls.sign_command` did not finish in {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise NotSigned(f"`tls.sign_command` could not be started: {error.strerror}") from None
        if done.status:
            said = printable(done.stderr) or "it gave no reason"
            raise NotSigned(f"`tls.sign_command` ended with status {done.status}: {said}")
        return done.stdout
