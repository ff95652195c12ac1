"""`tls.sign_command`: the recipes in the docs against a real Vault, and commands that go wrong."""

import json
import re
from pathlib import Path

import pytest

from keystore import pem
from keystore.describing import describe
from provision.commands.rotate_tls import RotateCertificates, RotateIssuer
from provision.engine.reasons import Reason
from provision.engine.snapshot import DAY
from provision.pki.execute import sign_command
from tests.cli.running import NO_SSH, provision
from tests.engine.simulation import H1, H2, KEYSTORE, Cluster, chain_in
from tests.lab import vault
from tests.lab.machine import run
from tests.pki.clients import conf, deliver_until_done, java_says, openssl_says
from tests.pki.company import Company

pytestmark = pytest.mark.lab
DOCS = (Path(__file__).parents[2] / "docs/certificates.md").read_text()
STAYS, LEAVES = "stays.example.com", "leaves.example.com"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with vault.serving(tmp_path_factory.mktemp("vault")) as environment:
        run(["sh", "-c", re.search(r"^\$ (vault .*)", DOCS, re.MULTILINE)[1]], env=environment)
        yield environment


@pytest.mark.parametrize("signed_by", ["company-issuer", "company"])
def test_with_vault_nobody_is_needed(server, tmp_path, monkeypatch, signed_by):
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    recipe = re.search(rf"^tls:\n  signed_by: {signed_by}\n[^`]*", DOCS, re.MULTILINE)[0]

    def build(hosts, *options, expect=0):
        text = f"realm: R.COM\nhosts: {hosts}\npem: true\n{NO_SSH}{recipe}  reload_seconds: 0\n"
        return provision(tmp_path, "build", "--out", "out", *options, inventory=text, expect=expect)

    def signed():
        return len(json.loads(run(["vault", "list", "-format=json", "pki/certs"]).stdout))

    before = signed()
    assert "tls.sign_command" in build([STAYS, LEAVES], "--dry-run").stdout
    assert signed() == before
    build([STAYS, LEAVES])
    assert signed() == before + (2 if signed_by == "company" else 1)
    chain, trust = conf(tmp_path, STAYS) / "chain.pem", conf(tmp_path, STAYS) / "trust.pem"
    (first := tmp_path / "first.pem").write_bytes(chain.read_bytes())
    (removed := tmp_path / "removed.pem").write_bytes((conf(tmp_path, LEAVES) / "chain.pem").read_bytes())
    (root := tmp_path / "root.pem").write_text(
        run(["vault", "read", "-field=certificate", "pki/cert/ca"]).stdout
    )
    assert "O=Example" in describe(pem.read_certificates(chain.read_bytes())[0]).subject

    provision(tmp_path, "rotate", "certs", "--later")
    monkeypatch.setenv("VAULT_TOKEN", "revoked")
    assert "permission denied" in build([STAYS], "--yes", expect=1).stderr
    assert signed_by != "company" or chain.read_bytes() == first.read_bytes()
    monkeypatch.setenv("VAULT_TOKEN", vault.TOKEN)
    deliver_until_done(tmp_path)
    assert chain.read_bytes() != first.read_bytes()
    inside, outside, gone = java_says((trust, chain), (root, chain), (trust, removed))
    assert (inside, outside, openssl_says(root, chain), gone == "ok") == (
        "ok",
        "ok",
        "ok",
        signed_by == "company",
    )
    assert not (tmp_path / "requests").exists()


def cluster_with(folder, signed_by, days=700, before="true"):
    Company(folder).authority("root")
    sign = f"openssl x509 -req -CA root.pem -CAkey root.key -days {days} -copy_extensions copy"
    command = f'cd {folder} && echo "$PROVISION_SIGN_NAME" >>signed && {before} && {sign} && cat root.pem'
    cluster = Cluster(2, tls={"signed_by": signed_by, "sign_command": command})
    cluster.clock.time = (folder / "root.pem").stat().st_mtime + 60
    return cluster


@pytest.mark.parametrize("signed_by", ["company-issuer", "company"])
def test_a_short_life_is_renewed_in_its_last_third_and_not_on_every_run(tmp_path, signed_by):
    cluster = cluster_with(tmp_path, signed_by, days=30)
    names = ["issuer"] if signed_by == "company-issuer" else [H1, H2]
    for days, times in ((0, 1), (19, 1), (2, 2)):
        cluster.clock.sleep(days * DAY)
        assert cluster.apply(consents=False).is_finished
        assert sorted((tmp_path / "signed").read_text().split()) == sorted(names * times)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("{ echo 'no \033[2Jquota' >&2; exit 3; }", "status 3: no ?[2Jquota"),
        ("exec echo '<html>Sign in</html>'", "no certificate found"),
        ("exec cat root.pem", "no certificate for the key"),
        ("sleep 600", "did not finish"),
    ],
)
def test_a_command_that_fails_for_one_host_leaves_its_keystore(tmp_path, monkeypatch, fault, cause):
    (tmp_path / "fault").write_text("true")
    cluster = cluster_with(
        tmp_path, "company", before=f'{{ [ "$PROVISION_SIGN_NAME" = {H1} ] || . ./fault; }}'
    )
    assert cluster.apply().is_finished
    before = [chain_in(cluster.read(host, KEYSTORE)) for host in (H1, H2)]
    (tmp_path / "fault").write_text(fault)
    monkeypatch.setattr(sign_command, "TIMEOUT_SECONDS", 3 if "sleep" in fault else 60)
    report = cluster.rotate_certs()
    assert cause in report.failures[H2]
    assert chain_in(cluster.read(H2, KEYSTORE)) == before[1]
    assert "sleep" in fault or chain_in(cluster.read(H1, KEYSTORE)) != before[0]


def test_the_command_gets_the_subject_and_none_of_our_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVISION_KDC_PASSWORD", "hunter2")
    cluster = cluster_with(tmp_path, "company", before="env >environment")
    cluster.sections["tls"]["subject"] = {"O": "A, $(B)", "C": "DE", "OU": "Data", "DC": ["com", "example"]}
    assert Reason.RUN_SIGN_COMMAND in [step.reason for step in cluster.apply().steps]
    subject = describe(chain_in(cluster.read(H1, KEYSTORE))[0]).subject
    assert subject == rf"CN={H1},OU=Data,O=A\, $(B),C=DE,DC=example,DC=com"
    assert "hunter2" not in (tmp_path / "environment").read_text()


@pytest.mark.parametrize(
    ("signed_by", "command"), [("company", RotateCertificates()), ("company-issuer", RotateIssuer())]
)
def test_a_preview_names_what_the_run_does_and_signs_nothing(tmp_path, signed_by, command):
    cluster = cluster_with(tmp_path, signed_by)
    cluster.apply()
    signed = (tmp_path / "signed").read_text()
    preview = cluster.preview(command)
    assert (tmp_path / "signed").read_text() == signed
    assert cluster.do(command).is_finished
    assert (preview.steps, preview.files) == (cluster.summary.steps, cluster.summary.files)
