"""`--debug` tells what is run and asked, and no secret that passes through a real run."""

import base64
import json
import re
from pathlib import Path

import msgspec
import pytest

from provision.state.database import rows_of
from provision.state.folder import Folder
from tests.kdc import rigs
from tests.lab import REALM

pytestmark = pytest.mark.lab
PASSPHRASE, PASSWORD = "plum-ladder-quietly-orbit", "Seven-kettles-m0stly-north"
SHOWN = {
    rigs.kadmin_with_keytab: [r"kadmin cpw .* -pw <secret> etl@", r"kadmin addprinc .*-pw <secret> .*alice@"],
    rigs.active_directory: [r"ldap \S+: bind", r"ldap \S+: add CN=", r"ldap \S+: modify CN="],
    rigs.freeipa: [r"https \S+: log in as", r"https \S+: user_add etl", r"ldap \S+: extended"],
}


def secrets_in(value):
    """A stored Secret is a list that holds just its bytes."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], bytes):
        yield value[0]
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from secrets_in(each)


def spellings(secret):
    """As a script, a request or a repr would hold its end, which is its most random part."""
    end = secret[-15:]
    in_scripts = "".join(chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in end)
    in_base64 = [base64.b64encode(end[shift:]).decode()[:12] for shift in range(3)]
    return [end.hex(), repr(end)[2:-1], end.decode("latin-1"), in_scripts, *in_base64]


@pytest.mark.parametrize("start", SHOWN)
def test_the_log_names_the_work_and_holds_no_secret(start, monkeypatch):
    monkeypatch.setenv("PROVISION_PASSPHRASE", PASSPHRASE)
    with start(hosts=1) as rig:
        lab, (host,) = rig.lab, rig.lab.names
        kdc = json.dumps({"backend": rig.settings.backend, **rig.settings.options})
        (lab.work / "inventory.yaml").write_text(
            f"realm: {REALM}\nhost_principal: false\nkdc: {kdc}\nhosts: [{host}]\n"
            "keytabs: [{path: /etc/etl/etl.keytab, principals: [etl], hosts: [all]}]\n"
        )
        commands = ["--debug apply", "rotate keys etl --allow-gap --yes --debug", "plan --json --debug"]
        commands += ["passwd alice --debug"] * (start is not rigs.freeipa)
        log, secrets = "", {PASSPHRASE.encode(), PASSWORD.encode()}
        if admins := rig.settings.options.get("password_file"):
            secrets.add(Path(admins).read_bytes().strip())
        for command in commands:
            done = lab.provision(*command.split(), input=PASSWORD)
            assert "debug " not in done.stdout
            log += done.stderr
            with Folder(lab.work / ".provision").read() as state:
                bodies = [msgspec.msgpack.decode(body) for _, _, body in rows_of(state)]
            secrets.update(secrets_in(bodies))
        assert "debug " not in lab.provision("plan").stderr
    common = [rf"ssh {host}: \d+ bytes of script for RemoteHosts", r"step SwitchKeys: etl@", "port 22"]
    common.append(f"ssh {host}: write /etc/etl/etl.keytab")
    assert [pattern for pattern in common + SHOWN[start] if not re.search(pattern, log)] == []
    assert len(secrets) > 10
    assert [spelling for secret in secrets for spelling in spellings(secret) if spelling in log] == []
