"""A folder with all that MIT's programs need to run a realm: the dump, its master key and the settings."""

import os
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from keystore.enctypes import name_of
from provision.kdc import common, waiting
from provision.kdc.embedded import dump
from provision.model.errors import KdcError
from provision.model.kerberos import KdcEntry
from provision.state.durable import write_whole


class RealmFolder:
    def __init__(self, path: Path, realm: str) -> None:
        self.path = path
        self.realm = realm
        self.dump = path / "realm.dump"
        self.stash = path / "stash"
        self.kdc_conf = path / "kdc.conf"
        self.krb5_conf = path / "krb5.conf"
        self.acl = path / "kadm5.acl"

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, "KRB5_CONFIG": str(self.krb5_conf), "KRB5_KDC_PROFILE": str(self.kdc_conf)}

    def write_settings(self, *, listen: str, servers: Sequence[str], enctypes: Sequence[int]) -> None:
        """With a new master key."""
        write_whole(self.stash, dump.new_stash(self.realm))
        write_whole(self.acl, f"# Who may use kadmin, for example:\n# */admin@{self.realm} *\n".encode())
        profile = kdc_settings(self.realm, enctypes, listen, self.path / "principal", self.stash, self.acl)
        write_whole(self.kdc_conf, profile.encode())
        write_whole(self.krb5_conf, self._client_settings(servers).encode(), 0o644)

    def write_dump(self, entries: Mapping[str, KdcEntry], kept: Mapping[str, str] | None = None) -> None:
        write_whole(self.dump, dump.encode(self.realm, entries, self.stash.read_bytes(), kept or {}))

    def principals(self) -> Collection[str]:
        return dump.lines_ahead(self.dump.read_bytes(), {}).keys()

    def update_dump(self, entries: Mapping[str, KdcEntry], changed: Collection[str]) -> Collection[str]:
        """Hosts log in with keys that a state from an old backup lacks, so those stay. Returns whose."""
        ahead = dump.lines_ahead(self.dump.read_bytes(), entries)
        kept = {name: line for name, line in ahead.items() if name not in changed}
        self.write_dump(entries, kept)
        return kept.keys()

    def load(self) -> None:
        """kdb5_util builds the new database beside the old, and swaps them under the KDC's own lock."""
        command = [mit_program("kdb5_util"), "-r", self.realm, "load", str(self.dump)]
        what = f"the served realm's database in {self.path}"
        try:
            with waiting.waiting_for(what):
                done = subprocess.run(
                    command,
                    env=self.environment,
                    capture_output=True,
                    text=True,
                    timeout=waiting.GIVE_UP_SECONDS,
                )
        except subprocess.TimeoutExpired:
            raise waiting.gave_up(what, waiting.FIND_LOCK) from None
        if done.returncode:
            raise KdcError(f"kdb5_util could not load the realm into {self.path}: {done.stderr.strip()}")

    def _client_settings(self, servers: Sequence[str]) -> str:
        kdcs = "".join(f"        kdc = {server}\n" for server in servers)
        return f"""\
[libdefaults]
    default_realm = {self.realm}
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    rdns = false

[realms]
    {self.realm} = {{
{kdcs}    }}
"""


def kdc_settings(
    realm: str, enctypes: Sequence[int], listen: str, database: str | Path, stash: str | Path, acl: str | Path
) -> str:
    return f"""\
[kdcdefaults]
    kdc_listen = {listen}
    kdc_tcp_listen = {listen}

[realms]
    {realm} = {{
        key_stash_file = {_quoted(stash)}
        acl_file = {_quoted(acl)}
        database_name = {_quoted(database)}
        master_key_type = {name_of(dump.MASTER_ENCTYPE)}
        supported_enctypes = {" ".join(f"{name_of(enctype)}:normal" for enctype in enctypes)}
        max_life = {common.MAX_LIFE}s
        max_renewable_life = {common.MAX_RENEWABLE_LIFE}s
    }}

[dbmodules]
    {realm} = {{
        db_library = db2
        # The KDC's own write after a login can undo a key change made at the same moment. With this,
        # it writes only to count a wrong password, or to clear that count.
        disable_last_success = true
    }}
"""


def mit_program(name: str) -> str:
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"])
    if not (program := shutil.which(name, path=path)):
        raise KdcError(
            f"Serving the realm needs MIT Kerberos' {name}. Install krb5-kdc (Debian, Ubuntu) or krb5-server "
            "(Red Hat, SUSE)."
        )
    return program


def _quoted(path: str | Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
