"""`build`, and the commands that need no host."""

import json
import os
import pty
import stat
import subprocess

import pytest

from keystore import keytab
from tests.cli.running import SMALLEST, provision
from tests.lab.cluster import PROVISION
from tests.lab.machine import run

BUILD = ("build", "--out", "out")
KEYTAB = "out/nn1.example.com/etc/hadoop/conf/hdfs.keytab"


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_bundles_are_private_and_a_second_build_touches_nothing(tmp_path):
    provision(tmp_path, *BUILD, "--dry-run", inventory=SMALLEST)
    assert [path.name for path in tmp_path.iterdir()] == ["inventory.yaml"]
    assert "24 files changed on 4 hosts" in provision(tmp_path, *BUILD).stdout
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700
    before = files_in(tmp_path / "out")
    provision(tmp_path, *BUILD)
    assert files_in(tmp_path / "out") == before
    assert (tmp_path / ".provision/.gitignore").read_text() == "*\n"


def test_a_build_that_was_killed_before_its_manifest_is_completed(tmp_path):
    provision(tmp_path, *BUILD, inventory=SMALLEST + "hadoop: {}\n")
    manifest = tmp_path / "out/manifest.json"
    whole = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(whole | {"hosts": {}}))
    provision(tmp_path, *BUILD)
    assert json.loads(manifest.read_text()) == whole


def test_a_rotation_moves_one_step_for_each_delivery(tmp_path):
    def on_kdc():
        provision(tmp_path, "keytab", "export", "hdfs/nn1.example.com", "--out", "now")
        (entry,) = keytab.decode((tmp_path / "now").read_bytes())
        (tmp_path / "now").unlink()
        return entry.kvno

    provision(tmp_path, *BUILD, inventory=SMALLEST)
    provision(tmp_path, "rotate", "keys", "--later", "--yes")
    seen = []
    for flags, status in (([], 1), ([], 1), (["--delivered"], 1), (["--delivered"], 0)):
        provision(tmp_path, *BUILD, *flags, expect=status)
        seen.append((keytab.decode((tmp_path / KEYTAB).read_bytes())[0].kvno, on_kdc()))
    assert seen == [(2, 1), (2, 1), (3, 2), (3, 3)]


def test_many_hosts_vanishing_needs_more_than_yes(tmp_path):
    provision(tmp_path, *BUILD, inventory=SMALLEST.replace("03]", "05]") + "tls: false\n")
    fewer = "realm: HADOOP.EXAMPLE.COM\nhosts: [nn1.example.com]\ntls: false\n"
    assert "--max-removals 5" in provision(tmp_path, *BUILD, "--yes", inventory=fewer, expect=1).stderr
    assert (tmp_path / "out/dn05.example.com").exists()
    provision(tmp_path, *BUILD, "--yes", "--max-removals", "5")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        ".gitignore",
        "manifest.json",
        "nn1.example.com",
    ]


@pytest.mark.parametrize(("answer", "status"), [("y", 0), ("", 1)])
def test_a_terminal_is_asked(tmp_path, answer, status):
    provision(tmp_path, *BUILD, inventory=SMALLEST + "tls: false\n")
    (tmp_path / "inventory.yaml").write_text(SMALLEST.replace("03]", "02]") + "tls: false\n")
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    done = subprocess.run(
        [PROVISION, *BUILD], cwd=tmp_path, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, check=False
    )
    assert b"delete principal (3)" in os.read(ours, 65536)
    assert (done.returncode, (tmp_path / "out/dn03.example.com").exists()) == (status, bool(status))


def test_a_plan_for_a_thousand_hosts_fits_a_screen(tmp_path):
    text = 'realm: R.COM\nhosts: ["dn[0001:1000].example.com"]\n'
    assert len(provision(tmp_path, *BUILD, "--dry-run", inventory=text).stdout.splitlines()) < 20
    assert "dn0777" in provision(tmp_path, *BUILD, "--dry-run", "--detail").stdout


def test_another_realm_is_refused(tmp_path):
    provision(tmp_path, *BUILD, inventory=SMALLEST)
    other = SMALLEST.replace("HADOOP.EXAMPLE.COM", "OTHER.COM")
    assert "belongs to the realm" in provision(tmp_path, *BUILD, "--yes", inventory=other, expect=1).stderr


def test_status_and_history(tmp_path):
    assert "and 9 more: not created yet" in provision(tmp_path, "status", inventory=SMALLEST).stdout
    provision(tmp_path, *BUILD)
    provision(tmp_path, "rotate", "keys", "hdfs/nn1*", "--later", "--yes")
    status = json.loads(provision(tmp_path, "status", "--json").stdout)
    assert [line["subject"] for line in status["unfinished"]] == ["hdfs/nn1.example.com@HADOOP.EXAMPLE.COM"]
    assert round((status["certificates"][0]["expires_at"] - status["now"]) / 86400) == 397
    metrics = provision(tmp_path, "status", "--prometheus").stdout.splitlines()
    assert "provision_unfinished 1" in metrics
    assert sum(line.startswith("provision_key_age_seconds{") for line in metrics) == 12
    events = json.loads(provision(tmp_path, "history", "--json", "--about", "hdfs/nn1").stdout)
    assert [event["what"] for event in events] == ["create principal", "ask to rotate key"]


def test_the_revocation_list_ends_a_retired_issuer_for_outside_clients(tmp_path):
    chain = tmp_path / "out/nn1.example.com/etc/hadoop/conf/chain.pem"
    provision(tmp_path, *BUILD, inventory=SMALLEST + "pem: true\ntls: {reload_seconds: 0}\n")
    (old := tmp_path / "old.pem").write_bytes(chain.read_bytes())
    provision(tmp_path, "rotate", "ca", "--later")
    for status in (1, 0):
        provision(tmp_path, *BUILD, "--delivered", expect=status)
    (tmp_path / "ca.pem").write_text(provision(tmp_path, "export", "ca").stdout)
    (tmp_path / "crl.pem").write_text(provision(tmp_path, "export", "ca", "--crl").stdout)

    def verify(path, *flags):
        return run(
            ["openssl", "verify", "-CAfile", "ca.pem", *flags, "-untrusted", path, path],
            check=False,
            cwd=tmp_path,
        )

    strict = ("-crl_check_all", "-CRLfile", "crl.pem")
    assert verify(old).returncode == verify(chain, *strict).returncode == 0
    assert verify(old, *strict).returncode


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("apply --only keys", "no part 'keys'"),
        ("apply --limit dn9.example.com", "dn9"),
        ("rotate keys --older-than soon", "such as 90d"),
        ("node remove dn09.example.com --yes", "neither the inventory nor the state"),
        ("node add nn1.example.com --role datanode", "already in the inventory"),
        ("node add 10.0.0.1", "address"),
        ("apply --plan inventory.yaml", "not a plan"),
        ("restore inventory.yaml", "not a file from"),
        ("backup inventory.yaml", "would overwrite"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, arguments, message):
    assert message in provision(tmp_path, *arguments.split(), inventory=SMALLEST, expect=2).stderr
    assert (tmp_path / "inventory.yaml").read_text() == SMALLEST


def test_shell_completion(tmp_path):
    env = {
        **os.environ,
        "_PROVISION_COMPLETE": "complete_bash",
        "COMP_WORDS": "provision rotate c",
        "COMP_CWORD": "2",
    }
    assert sorted(provision(tmp_path, env=env).stdout.split()) == ["ca", "certs"]
