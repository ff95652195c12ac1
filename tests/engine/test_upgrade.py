"""A cluster with `hadoop:` and the default roles, to which release 0.2.0 gave no `yarn` identity."""

import pytest

from provision.engine.snapshot import DAY
from provision.model.value import replace
from tests.engine.simulation import CONF, H1, KEYSTORE, REALM, Cluster

YARN, IDENTITIES = f"yarn/{H1}@{REALM}", frozenset(["keytabs", "tls"])
KEYTAB = f"{CONF}/yarn.keytab"


def upgraded():
    cluster = Cluster(1, hadoop={}, roles={"mapred": {"on_change": "restart"}})
    assert cluster.apply().is_finished
    records = cluster.records
    del cluster.files[H1][KEYTAB], records.principals[YARN]
    cluster.kdc.delete([YARN])
    files = {path: each for path, each in records.deployments[H1].files.items() if path != KEYTAB}
    records.deployments[H1] = replace(records.deployments[H1], files=files, settings_edition=0)
    cluster.sections["hadoop"] = {"protection": "integrity"}  # So that the settings differ.
    cluster.target.commands.clear()
    return cluster


@pytest.mark.parametrize("scope", [{}, {"parts": IDENTITIES}])
def test_the_new_identity_needs_consent(scope):
    cluster = upgraded()
    before = dict(cluster.files[H1]), cluster.kdc.dump(), []
    assert not cluster.apply(consents=False, **scope).is_finished
    assert (cluster.files[H1], cluster.kdc.dump(), cluster.target.commands) == before
    assert cluster.apply(**scope).is_finished
    assert YARN in cluster.logins(cluster.entries(H1))


@pytest.mark.parametrize("missing", [[], ["yarn"]])
def test_keys_and_certificates_are_renewed_meanwhile(missing, monkeypatch):
    cluster = upgraded()
    observe, hdfs = cluster.target.observe, f"hdfs/{H1}@{REALM}"
    monkeypatch.setattr(
        cluster.target,
        "observe",
        lambda queries: ((h, replace(f, missing_users=frozenset(missing))) for h, f in observe(queries)),
    )
    cluster.sections["kdc"]["max_key_age"] = "90d"
    keystore, key = cluster.read(H1, KEYSTORE), cluster.kdc.entry(hdfs).keys[0]
    cluster.clock.sleep(380 * DAY)
    report = cluster.apply(consents=False)
    assert (report.is_finished, report.failures, cluster.kdc.entry(YARN)) == (False, {}, None)
    assert any("no user yarn" in wait.detail for wait in report.waits) == bool(missing)
    assert cluster.read(H1, KEYSTORE) != keystore
    assert cluster.kdc.entry(hdfs).keys[0].kvno == key.kvno + 2
    assert cluster.faults() == []
    assert cluster.apply().is_finished == (KEYTAB in cluster.files[H1]) == (not missing)
