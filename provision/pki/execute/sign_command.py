"""Runs `tls.sign_command`, which reads a request and prints the certificate with its chain."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

from provision.model.desired import TlsSettings
from provision.model.errors import ProvisionError
from provision.model.value import Value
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
        environment = {key: value for key, value in os.environ.items() if not key.startswith("PROVISION_")}
        try:
            with subprocess.Popen(
                ["/bin/sh", "-c", self._tls.sign_command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self._tls.sign_folder,
                env=environment | {"PROVISION_SIGN_NAME": name, "PROVISION_SIGN_DAYS": str(days)},
                start_new_session=True,
            ) as process:
                try:
                    answer, words = process.communicate(request, TIMEOUT_SECONDS)
                except BaseException:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    raise
        except subprocess.TimeoutExpired:
            self._has_hung.set()
            raise NotSigned(f"`tls.sign_command` did not finish in {TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise NotSigned(f"`tls.sign_command` could not be started: {error.strerror}") from None
        if process.returncode:
            said = printable(words) or "it gave no reason"
            raise NotSigned(f"`tls.sign_command` ended with status {process.returncode}: {said}")
        return answer
