"""A keytab in a real Vault, by the recipe in the docs, is a holder like any host."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.lab import Lab, vault
from tests.lab.machine import run
from tests.lifecycle.hosts import SHARED, SHARED_KEYTAB, inventory

pytestmark = pytest.mark.lab
DOCS = (Path(__file__).parents[2] / "docs/external-keytabs.md").read_text()
RECIPE = re.search(r"^external_keytabs:\n[^`]*", DOCS, re.MULTILINE)[0]
READ = yaml.safe_load(RECIPE)["external_keytabs"]["etl-vault"]["read"]
# It keeps each keytab that it is given, and notes if the one before had stopped working by then.
WATCHFUL = """external_keytabs:
  job:
    principals: [etl, job]
    write: >-
      [ ! -e broken ] || { cat >given; base64 given >&2; cat given >&2; exit 7; };
      [ ! -e now ] || { kinit -c MEMORY: -kt now etl && kinit -c MEMORY: -kt now job; } || touch gap;
      cat >now; echo >>writes
"""


@pytest.fixture
def lab():
    with Lab(1) as lab:
        yield lab


def test_vault_has_a_working_keytab_through_rotations_and_none_after_its_removal(tmp_path):
    vault.program()
    with Lab(1) as lab, vault.serving(tmp_path) as server:

        def stored():
            run(["sh", "-c", f"{{ {READ}; }} >copy"], env=server, cwd=lab.work)
            return lab.work / "copy"

        def provision(*arguments, **options):
            return lab.provision(*arguments, env=server, **options)

        text = inventory(lab.names, tls="", extra=SHARED)
        assert "external=etl-vault" in provision("plan", inventory=text + RECIPE).stdout
        assert not stored().read_bytes()
        provision("apply")
        (first := lab.work / "first").write_bytes(stored().read_bytes())
        provision("rotate", "keys", "--yes")
        assert lab.logs_in(stored(), "etl") and not lab.logs_in(first, "etl")
        provision("plan", "--check")
        run(["vault", "kv", "rollback", "-version=1", "secret/etl"], env=server)
        provision("plan", "--check", expect=3)
        provision("apply")
        assert lab.logs_in(stored(), "etl")
        run(["vault", "kv", "delete", "secret/etl"], env=server)
        provision("apply")
        assert lab.logs_in(stored(), "etl")
        refused = lab.provision("plan", env=server | {"VAULT_TOKEN": "expired"}, expect=1)
        assert "its `read` command ended with status 1" in refused.stderr
        findings = json.loads(provision("verify", "--only", "keytabs", "--json").stdout)["findings"]
        assert [each["result"] for each in findings if each["host"].startswith("external")] == ["not checked"]

        provision("apply", inventory=text, expect=1)
        assert lab.logs_in(stored(), "etl")
        provision("apply", "--yes")
        assert not lab.logs_in(stored(), "etl") and lab.logs_in(lab.hosts[0].path(SHARED_KEYTAB), "etl")
        provision("plan", "--check")


def test_the_kdc_waits_for_the_command(lab):
    now, writes, text = lab.work / "now", lab.work / "writes", inventory(lab.names, extra=SHARED)
    lab.provision("apply", inventory=text + WATCHFUL)
    lab.provision("apply")
    lab.provision("rotate", "keys", "hdfs/*", "--yes")
    assert writes.read_text() == "\n"
    (lab.work / "broken").touch()
    failed = lab.provision("rotate", "keys", "--yes", expect=1).stderr
    assert "external=job" in failed and "status 7" in failed
    assert "BQIAAA" not in failed and "LAB.TEST?" not in failed
    assert "vno 2" not in lab.kadmin("getprinc etl") + lab.kadmin("getprinc job")
    (lab.work / "broken").unlink()
    lab.provision("apply")
    assert "vno 3" in lab.kadmin("getprinc job") and lab.logs_in(now, "job") and lab.logs_in(now, "etl")
    assert writes.read_text() == "\n" * 3 and not (lab.work / "gap").exists()

    lab.provision("node", "remove", "external=job", "--compromised", "--yes", expect=2)
    lab.provision("node", "remove", "external=job", "--compromised", "--yes", inventory=text)
    assert not lab.logs_in(now, "job") and not lab.logs_in(now, "etl")


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        ("write: cat >/dev/null, read: 'true'", "does not print what its `write` command was given"),
        ("write: cat >kept, read: echo hello", "prints something other than a keytab"),
        ("write: sleep 30, timeout: 0.2", "did not finish in 0.2 s"),
    ],
)
def test_a_command_that_does_not_keep_the_keytab_fails_the_run(lab, commands, cause):
    entry = f"external_keytabs: {{job: {{principals: [job], {commands}}}}}\n"
    assert (
        cause in lab.provision("apply", inventory=inventory(lab.names, tls="", extra=entry), expect=1).stderr
    )
    assert lab.hosts[0].path("/etc/hadoop/conf/hdfs.keytab").exists()


def test_a_keytab_that_cannot_be_read_is_not_overwritten_and_one_that_has_moved_is_delivered(lab):
    def apply(commands, **options):
        entry = f"external_keytabs: {{job: {{principals: [job], {commands}}}}}\n"
        return lab.provision("apply", inventory=inventory(lab.names, tls="", extra=entry), **options)

    assert "print nothing and succeed" in apply("write: cat >old, read: exit 2", expect=1).stderr
    assert not (lab.work / "old").exists()
    apply("write: cat >old")
    apply("write: cat >new")
    assert lab.logs_in(lab.work / "new", "job")


def test_a_build_writes_it_out_and_runs_nothing(lab):
    lab.provision("build", "--out", "out", inventory=inventory(lab.names, tls="", extra=WATCHFUL))
    assert lab.logs_in(lab.work / "out/external=job/keytab", "job") and not (lab.work / "now").exists()
