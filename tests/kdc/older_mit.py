"""The real command on other releases of MIT Kerberos. Run by `make test-mit`, since it needs micromamba."""

import os

import pytest

from tests.lab import REALM, Lab, machine
from tests.lab.cache import cached

KEYTAB = "/etc/hadoop/conf/hdfs.keytab"


def installed(version):
    def install(folder):
        machine.run(
            ["micromamba", "create", "-qy", "-p", folder / "mit", "-c", "conda-forge", f"krb5={version}"]
        )

    return cached(f"mit-{version}", [], install) / "mit"


@pytest.mark.parametrize("version", ["1.14", "1.16", "1.22"])
@pytest.mark.parametrize("client", ["kadmin.local", "kadmin", "this machine's kadmin"])
def test_a_rotation_works_or_is_refused_first(version, client, monkeypatch):
    mit = installed(version)
    monkeypatch.setattr(machine, "SYSTEM_PATH", f"{mit}/sbin:{machine.SYSTEM_PATH}")
    with Lab(1) as lab:
        inventory, name = lab.inventory("tls: false\n"), f"hdfs/{lab.names[0]}@{REALM}"
        if client != "kadmin.local":
            lab.kdc.acl.write_text(f"*/admin@{REALM} *\n")
            lab.kdc.start_kadmind()
            remote = f"kadmin, principal: ops/admin, keytab: {lab.keytab('ops/admin')}"
            inventory = inventory.replace("kadmin.local", remote)
        path = f"{mit}/bin:" * (client == "kadmin") + f"{mit}/sbin:{os.environ['PATH']}"
        env, keytab = {"PATH": path, "KRB5_KDC_PROFILE": str(lab.kdc.profile)}, lab.hosts[0].path(KEYTAB)
        lab.provision("apply", inventory=inventory, env=env)
        before, options = keytab.read_bytes(), []
        if version == "1.14" and client != "this machine's kadmin":
            assert (
                "older than MIT Kerberos 1.15"
                in lab.provision("rotate", "keys", "--yes", env=env, expect=1).stderr
            )
            lab.provision("apply", env=env)
            assert keytab.read_bytes() == before
            options = ["--allow-gap"]
        lab.provision("rotate", "keys", "--yes", *options, env=env)
        assert keytab.read_bytes() != before
        assert lab.decrypts(keytab, name)
        lab.provision("plan", "--check", env=env)
