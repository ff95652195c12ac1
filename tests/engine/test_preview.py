"""A preview is the whole run: it names every file, key, command, restart and wait, and changes nothing."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provision.commands.add_node import AddNodes
from provision.commands.apply import Apply, Rollback
from provision.commands.remove_node import RemoveNodes, ReplaceNodes
from provision.commands.rotate_keys import RotateKeys
from provision.commands.rotate_tls import (
    RotateCertificates,
    RotateIssuer,
    RotatePasswords,
    RotateRoot,
    RotateSecrets,
)
from provision.engine.snapshot import DAY, Scope
from provision.model.errors import ProvisionError
from provision.model.value import replace
from provision.report.text import plan_text, report_text
from provision.state.database import rows_of
from tests.engine.simulation import (
    CONF,
    ETL,
    H1,
    H2,
    H3,
    KEYSTORE,
    RELOAD_SECONDS,
    TRUSTSTORE,
    Cluster,
    Crash,
    Kdc,
    PickingKdc,
    working_cluster,
)

APPLY = Apply(Scope())
COMMANDS = [
    APPLY,
    Apply(Scope(limit=frozenset([H1]))),
    Apply(Scope(parts=frozenset(["settings"]), resume_settings=True)),
    Rollback(),
    AddNodes(hosts=("new.sim.test",)),
    RemoveNodes(hosts=(H2,)),
    RemoveNodes(hosts=(H3,), compromised=True),
    ReplaceNodes(hosts=(H1,)),
    RotateKeys(allow_gap=True),
    RotateKeys(globs=("etl",)),
    RotateKeys(globs=("hdfs/*",), compromised=True),
    RotateCertificates(),
    RotateCertificates(limit=frozenset([H1])),
    RotateIssuer(),
    RotateIssuer(compromised=True),
    RotateRoot(overlap_days=0),
    RotateRoot(overlap_days=30),
    RotatePasswords(),
    RotateSecrets(),
]
KAFKA = {
    "groups": {
        "brokers": {"hosts": [H1, H2], "roles": ["kafka"]},
        "data": {"hosts": [H1, H3], "roles": ["datanode"]},
    },
    "roles": {"kafka": {"on_change": "systemctl restart kafka"}},
    "hadoop": {},
}
MISHAPS = {
    "none": lambda cluster: None,
    "a host goes down or comes up": lambda cluster: cluster.down.symmetric_difference_update([H3]),
    "a keystore is lost": lambda cluster: cluster.files[H1].pop(KEYSTORE, None),
    "two days pass": lambda cluster: cluster.clock.sleep(2 * DAY),
    "renewal falls due": lambda cluster: cluster.clock.sleep(280 * DAY),
}


def everything(cluster):
    files = {host: dict(files) for host, files in cluster.files.items() if files}
    kdc = {name: cluster.kdc.entry(name) for name in cluster.kdc.whole_realm()}
    return sorted(rows_of(cluster.state)), kdc, files, list(cluster.hosts), list(cluster.target.commands)


def work(summary):
    files = {replace(line, needs_consent=False) for line in summary.files}
    unfinished = {line.subject for line in (*summary.waiting, *summary.failures)}
    # A removal's dates are those of certificates, which only the real run has made.
    removals = [(each.host, each.deleted, each.rotated, each.paths) for each in summary.revocations]
    lists = summary.keys, summary.commands, summary.restarts, summary.pauses
    return set(summary.steps), files, removals, lists, unfinished


def outcome(attempt):
    try:
        return work(attempt())
    except ProvisionError as error:
        return str(error)


@settings(max_examples=60)
@given(
    st.sampled_from(["ca", "pinned"]),
    st.sampled_from([Kdc, PickingKdc]),
    st.sampled_from([{}, KAFKA]),
    st.lists(
        st.tuples(st.sampled_from(list(MISHAPS)), st.sampled_from(COMMANDS), st.none() | st.integers(0, 30)),
        max_size=5,
    ),
)
def test_the_preview_equals_the_run(trust, kdc_kind, sections, operations):
    cluster = Cluster(trust=trust, kdc_kind=kdc_kind, **sections)

    def run(command):
        cluster.do(command)
        return cluster.summary

    for mishap, command, crash in [("none", APPLY, None), *operations]:
        MISHAPS[mishap](cluster)
        before = everything(cluster)
        foreseen = outcome(lambda command=command: cluster.preview(command))
        assert everything(cluster) == before
        cluster.steps_left = crash
        with suppress(Crash):
            assert outcome(lambda command=command: run(command)) == foreseen
        cluster.steps_left = None


def test_the_comparison_sees_a_run_that_differs():
    cluster = working_cluster()
    foreseen = work(cluster.preview(RotateIssuer()))
    del cluster.files[H1][f"{CONF}/ssl-client.xml"]
    cluster.do(RotateIssuer())
    assert work(cluster.summary) != foreseen


def test_rotate_ca_names_each_store_command_and_wait_and_so_does_its_report():
    cluster = working_cluster(**KAFKA)
    cluster.target.commands.clear()
    plan = cluster.preview(RotateIssuer())
    assert {(line.host, line.path) for line in plan.files} >= {
        (host, path) for host in (H1, H3) for path in (KEYSTORE, TRUSTSTORE)
    }
    assert [(each.command, each.hosts) for each in plan.commands] == [
        ("systemctl restart kafka", (H1, H2))
    ] * 2
    assert plan.wait_seconds == RELOAD_SECONDS
    cluster.do(RotateIssuer())
    assert cluster.target.commands == [[H1], [H2]] * 2
    for text in (plan_text(plan, False), report_text(cluster.summary, False)):
        assert f"2. `systemctl restart kafka` for kafka, on {H1}, {H2}" in text


@pytest.mark.parametrize("command", [RotateKeys(), RemoveNodes(hosts=(H3,))])
def test_a_new_key_is_shown_with_its_holders_and_their_keytabs(command):
    plan = working_cluster().preview(command)
    assert f"  {ETL}: {H1}, {H2}" in plan_text(plan, False)
    assert {H1, H2} <= {line.host for line in plan.files if line.path.endswith("etl.keytab")}


def test_what_needs_consent_stands_last():
    cluster = working_cluster()
    cluster.hosts.remove(H3)
    cluster.hosts.append("new.sim.test")
    cluster.put("new.sim.test", f"{CONF}/ssl-client.xml", b"<configuration/>")
    before, last = plan_text(cluster.plan(), False).split("Needs your consent:")
    for words in (f"remove host: {H3}", "ssl-client.xml: merge into a file that provision did not write"):
        assert words in last and words not in before
    assert "files to change" in before


def test_a_plan_that_could_look_at_no_host_says_so():
    cluster = working_cluster()
    assert plan_text(cluster.plan(), False).startswith("Nothing to do")
    cluster.down.update(cluster.hosts)
    plan = cluster.plan()
    assert not plan.ok and plan_text(plan, False).startswith(f"Could not look at {H1}, {H2}, {H3}")
