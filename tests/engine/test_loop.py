"""The loop's own promises."""

from provision.engine.loop import MOST_ATTEMPTS
from provision.model.value import replace
from provision.state.schema import Deployment
from tests.engine.simulation import H1, H2, H3, KEYSTORE, working_cluster


def test_a_file_that_does_not_stay_is_not_installed_without_end(monkeypatch):
    cluster = working_cluster()
    cluster.watching = False
    del cluster.files[H1][KEYSTORE]
    installs = []

    def changes_nothing(run, changes):
        installs.append(changes)
        assert len(installs) <= MOST_ATTEMPTS

    monkeypatch.setattr("provision.engine.loop.install", changes_nothing)
    assert cluster.apply().failures == {
        H1: "its files keep changing back. Check whether another tool manages them"
    }


def test_a_snapshot_does_not_change_under_the_planner():
    cluster = working_cluster()
    run = cluster.run
    snapshot, before = run.snapshot(), dict(run.records.deployments)
    run.records.deployments[H1] = replace(before[H1], serving="other")
    run.records.deployments["new"] = Deployment()
    del run.records.deployments[H2]
    run.fail(H3, "down")
    assert (dict(snapshot.state.deployments), H3 in snapshot.facts) == (before, True)
    assert (set(run.snapshot().state.deployments), H3 in run.snapshot().facts) == ({H1, H3, "new"}, False)
