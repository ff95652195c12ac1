"""Logging in at one KDC with MIT's client programs, apart from this machine's own settings and tickets."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from keystore import keytab, scratch
from keystore.enctypes import number_of
from provision.formats import settings
from provision.kdc import waiting
from provision.model.errors import KdcError
from provision.model.kerberos import Key
from provision.model.value import Secret

NAMES_PER_COMMAND = 200


class NotInstalled(KdcError):
    pass


def configured_server(realm: str) -> str | None:
    """The realm's first KDC in this machine's krb5.conf."""
    for path in os.environ.get("KRB5_CONFIG", "/etc/krb5.conf").split(":"):
        try:
            servers = settings.read("krb5", Path(path).read_bytes()).get(f"realms/{realm}/kdc")
        except (OSError, settings.FormatError):
            continue
        if servers:
            return servers.split()[0]
    return None


class Client:
    """Each login returns kinit's complaint, or None if it worked."""

    def __init__(self, folder: Path, server: str) -> None:
        self._server = server
        self._folder = folder

    def log_in(self, principal: str, password: Secret) -> str | None:
        return self._kinit("--", principal, given=f"{password.text}\n")

    def log_in_with_keys(self, principal: str, entries: Iterable[keytab.Entry]) -> str | None:
        (self._folder / "keytab").write_bytes(keytab.encode(entries))
        return self._kinit("-k", "-t", "FILE:keytab", "--", principal)

    def ticket_keys(self, principals: Collection[str]) -> dict[str, Key]:
        """The key, without its secret, that seals each one's tickets. Some principals get no tickets."""
        names = list(principals)
        kvnos: dict[str, str] = {}
        for start in range(0, len(names), NAMES_PER_COMMAND):
            fetched = self._run("kvno", "--", *names[start : start + NAMES_PER_COMMAND]).stdout
            kvnos.update(re.findall(r"^(\S+): kvno = (\d+)$", fetched, re.MULTILINE))
        listed = re.findall(r"(\S+)\n\t.*Etype \(skey, tkt\): \S+, (\S+)", self._run("klist", "-e").stdout)
        return {name: Key(int(kvnos[name]), number_of(kind), None) for name, kind in listed if name in kvnos}

    def opens_own_ticket(self, principal: str) -> bool:
        """With the keys that it last logged in with, whatever their kvno."""
        return not self._run("kvno", "-k", "FILE:keytab", "--", principal).returncode

    def _kinit(self, *arguments: str, given: str = "") -> str | None:
        login = self._run("kinit", "-l", "1h", *arguments, given=given)
        return login.stderr.strip() or "kinit failed" if login.returncode else None

    def _run(self, *command: str, given: str = "") -> subprocess.CompletedProcess[str]:
        own = {"KRB5_CONFIG": f"{self._folder}/krb5.conf", "KRB5CCNAME": f"FILE:{self._folder}/cache"}
        try:
            with waiting.waiting_for(f"the KDC at {self._server}"):
                return subprocess.run(
                    command,
                    cwd=self._folder,
                    env=os.environ | own | {"LC_ALL": "C"},
                    input=given,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=waiting.GIVE_UP_SECONDS,
                )
        except FileNotFoundError:
            raise NotInstalled(
                f"MIT's {command[0]} is needed to check keys with the KDC. Install krb5-user or "
                "krb5-workstation."
            ) from None
        except subprocess.TimeoutExpired:
            raise waiting.gave_up(f"the KDC at {self._server}", waiting.CHECK_SERVER) from None


@contextmanager
def client_of(server: str, realm: str) -> Iterator[Client]:
    values = {
        "libdefaults/default_realm": realm,
        "libdefaults/dns_lookup_kdc": "false",
        "libdefaults/udp_preference_limit": "1",
        f"realms/{realm}/kdc": server,
    }
    with scratch.private_folder() as folder:
        (folder / "krb5.conf").write_bytes(settings.edit("krb5", None, values))
        yield Client(folder, server)
