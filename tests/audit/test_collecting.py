"""Each job is stored once and alerts at least once, whatever fails. Every test runs on both databases."""

import signal
from pathlib import Path

import pytest

from tests.audit.rig import PASSWORD, PERSONAL, get
from tests.audit.stand_ins import COUNTER_GROUP, SECRET_IN_CONF, job_id

pytestmark = pytest.mark.lab

TABLES = ("audit_jobs", "audit_details", "audit_reads")


def assert_each_once(rig, ids):
    rig.wait_for_jobs(ids)
    rig.wait_for_delivery()
    assert rig.stored() == sorted(ids)
    counts = [rig.sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES]
    assert counts == [len(ids), len(ids), 2 * len(ids)]
    assert set(rig.webhook.jobs()) == {alert["job"] for alert in rig.logged_alerts()} == set(ids)


def test_a_notified_job_is_stored_and_raises_its_alert(rig):
    rig.start(poll_seconds=3600)
    clean = rig.history.finish("SELECT id FROM crm.customers")
    plain = rig.history.finish()
    broken = rig.history.finish("SELEKT email FORM (")
    hidden = rig.history.finish(properties={"hive.query.id": "hive_1"})
    times = {"submitTime": 1800000000000, "startTime": 1800000001000, "finishTime": 4000000000123}
    id = rig.history.finish(PERSONAL, user="bob", queue="etl", name="née", **times)
    assert rig.notify(id) == 200
    rig.wait_for_jobs([clean, plain, broken, hidden, id])
    rig.wait_for_delivery()

    rows = {row["id"]: row for row in rig.report()}
    read = {"database": "crm", "table": "customers", "column": "email", "certain": True}
    assert rows[id] == {
        "id": id,
        "user": "bob",
        "queue": "etl",
        "name": "née",
        "state": "SUCCEEDED",
        "submitted": "2027-01-15T08:00:00.000Z",
        "started": "2027-01-15T08:00:01.000Z",
        "finished": "2096-10-02T07:06:40.123Z",
        "maps": 3,
        "reduces": 1,
        "verdict": "personal",
        "reason": "",
        "rules": ["contact"],
        "reads": [read],
        "query": PERSONAL,
        "counters": {COUNTER_GROUP: {f"COUNTER_{n}": n for n in range(40)}},
    }
    verdicts = [rows[each]["verdict"] for each in (clean, plain, broken, hidden)]
    assert verdicts == ["clean", "no-query", "flagged", "flagged"]
    assert sorted(rig.webhook.jobs()) == sorted(each["job"] for each in rig.logged_alerts())
    assert sorted(rig.webhook.jobs()) == [broken, hidden, id]
    alert = rig.webhook.accepted[rig.webhook.jobs().index(id)]
    assert alert["text"] == f"{id} of bob read personal data: contact"
    assert alert["matches"] == [{"rule": "contact", "read": read}]
    assert alert["headers"]["Authorization"] == "Bearer secret-token"
    assert alert["headers"]["Idempotency-Key"] == alert["id"] == f"{id}:personal"
    assert rig.history.logins == [rig.principal]
    everything = [rig.sql(f"SELECT * FROM {table}") for table in TABLES]
    assert SECRET_IN_CONF not in f"{everything}{rig.collector.output()}{rig.webhook.accepted}"


def test_missing_and_repeated_notifications_and_restarts_change_nothing(rig):
    earlier = rig.history.finish(PERSONAL, finishTime=1700000000000)
    rig.start()
    silent, noisy = rig.history.finish(PERSONAL), rig.history.finish(PERSONAL)
    for _ in range(3):
        assert {rig.notify(id) for id in [noisy, earlier] * 10} == {200}
        rig.wait_for_polls(1)
    assert_each_once(rig, [earlier, silent, noisy])
    rig.collector.stop()
    rig.start()
    rig.wait_for_polls(2)
    assert len(rig.webhook.accepted) == len(rig.logged_alerts()) == rig.history.requests["conf"] == 3


def test_kill_9_loses_and_doubles_nothing(rig):
    ids = []
    rig.history.delay = 0.005
    for _ in range(3):
        ids += [rig.history.finish(PERSONAL) for _ in range(150)]
        enough = len(rig.webhook.accepted) + 10
        rig.start()
        rig.wait(lambda enough=enough: len(rig.webhook.accepted) >= enough, "some alerts")
        rig.collector.stop(signal.SIGKILL)
    assert 0 < len(rig.stored()) < len(ids)
    rig.history.delay = 0
    rig.start()
    assert_each_once(rig, ids)


def test_a_history_server_outage_loses_and_flags_nothing(rig):
    rig.history.delay = 0.05
    rig.start()
    ids = [rig.history.finish(PERSONAL) for _ in range(30)]
    rig.wait(lambda: rig.history.requests["conf"], "reading to begin")
    rig.history.stop()
    rig.wait_for_health("history", "failing")
    assert get(rig.port, "/health")[0] == 503
    ids += [rig.history.finish(PERSONAL, finishTime=1700000000000), rig.history.finish(PERSONAL)]
    assert rig.notify(ids[-1]) == 200
    rig.history.delay = 0
    rig.history.start()
    assert_each_once(rig, ids)
    assert [alert["verdict"] for alert in rig.webhook.accepted] == ["personal"] * len(ids)
    assert get(rig.port, "/health")[0] == 200


def test_a_database_outage_loses_nothing(rig):
    rig.start()
    ids = [rig.history.finish(PERSONAL)]
    assert_each_once(rig, ids)
    with rig.database.outage():
        ids += [rig.history.finish(PERSONAL) for _ in range(20)]
        rig.wait(lambda: "database: cannot use" in rig.collector.output(), "the outage to be noticed")
        assert rig.notify(ids[-1]) == 200
        assert len(rig.webhook.accepted) == 1
    assert_each_once(rig, ids)
    assert len(rig.webhook.accepted) == len(ids)
    assert PASSWORD not in rig.collector.output()


@pytest.mark.parametrize("is_replaced", [False, True])
def test_health_fails_while_the_database_file_is_gone(sqlite_rig, is_replaced):
    rig = sqlite_rig
    file, aside = Path(rig.database.location), rig.folder / "aside.db"
    rig.start()
    ids = [rig.history.finish(PERSONAL)]
    assert_each_once(rig, ids)
    file.rename(aside)
    if is_replaced:
        file.touch()
    rig.wait_for_health("database", "failing")
    ids.append(rig.history.finish(PERSONAL))
    cause = "has been replaced. Restart" if is_replaced else "No such file or directory. Stop the collector"
    rig.wait(lambda: cause in rig.collector.output(), "the cause")
    assert get(rig.port, "/health")[0] == 503
    assert file.exists() == is_replaced
    aside.replace(file)
    rig.wait_for_health("database", "ok")
    assert_each_once(rig, ids)


def test_lost_tables_are_made_again_only_by_a_restart(rig):
    ids = [rig.history.finish(PERSONAL)]
    rig.start()
    assert_each_once(rig, ids)
    for table in ("audit_format", *TABLES):
        rig.sql(f"DROP TABLE {table}")
    rig.wait(lambda: "has lost its tables" in rig.collector.output(), "the loss to be noticed")
    assert get(rig.port, "/health")[0] == 503
    rig.collector.stop()
    rig.start()
    assert_each_once(rig, ids)


def test_an_alert_is_retried_across_a_crash_and_holds_up_no_other(rig):
    stubborn = rig.history.finish(PERSONAL)
    rig.webhook.accepts = lambda alert: alert["job"] != stubborn
    rig.start(healthy=False)
    rig.wait_for_health("webhook", "failing")
    other = rig.history.finish(PERSONAL)
    rig.wait(lambda: rig.webhook.jobs() == [other], "the other alert")
    rig.webhook.stop()
    rig.wait(lambda: "ClientConnectorError" in rig.collector.output(), "a refused connection")
    rig.collector.stop(signal.SIGKILL)
    rig.webhook.accepts = lambda _: True
    rig.webhook.start()
    rig.start()
    assert_each_once(rig, [stubborn, other])
    assert "secret" not in rig.collector.output()


def test_a_job_that_may_not_be_read_is_flagged_until_it_may(rig):
    id = rig.history.finish(PERSONAL, readable=False)
    rig.start()
    rig.wait(lambda: rig.webhook.accepted, "the alert")
    assert rig.webhook.accepted[0]["id"] == f"{id}:unreadable"
    assert "HTTP 401" in rig.webhook.accepted[0]["reason"]
    assert rig.sql('SELECT verdict, "user" FROM audit_jobs') == [("flagged", "alice")]
    assert len(rig.history.logins) == 1
    rig.wait_for_delivery()
    rig.collector.stop()
    rig.history.forbidden.clear()
    rig.start()
    rig.wait(lambda: len(rig.webhook.accepted) == 2, "the second alert")
    assert rig.sql("SELECT verdict FROM audit_jobs") == [("personal",)]
    assert_each_once(rig, [id])


def test_jobs_that_fell_off_the_list_are_fetched_by_number(rig):
    ids = [rig.history.finish(PERSONAL, number=2)]
    rig.start()
    rig.wait_for_jobs(ids)
    rig.collector.stop()
    ids += [rig.history.finish(PERSONAL, number=number) for number in (1, 3, 5, 6, 8, 9)]
    rig.history.list_size = 2
    rig.start()
    assert_each_once(rig, ids)
    rig.wait(lambda: not rig.sql("SELECT 1 FROM audit_backlog"), "the backlog to empty")
    assert rig.history.requests["unknown"] == 2


def test_odd_values_in_one_job_stop_no_other(rig):
    odd = [
        rig.history.finish(f"{PERSONAL} WHERE a = '\0'", name="\0", user="x\nALERT " * 900, finishTime=2**70),
        rig.history.finish(f"SELECT a FROM {'t' * 9000}", mapsTotal=-1),
        rig.history.finish("SELECT " + "(" * 5000),
        rig.history.finish("SELECT 1" + " " * 600_000 + ", email FROM crm.customers"),
        rig.history.finish(f"{PERSONAL}; DROP TABLE audit_jobs; --", name="'); DROP TABLE audit_jobs; --"),
    ]
    rig.history.finish(id="job_1_1/../../x", number=77)
    rig.start()
    rig.wait_for_jobs(odd)
    rig.wait_for_delivery()
    verdicts = {row["id"]: row["verdict"] for row in rig.report()}
    assert verdicts == dict(zip(odd, ["personal", *["flagged"] * 4], strict=True))
    assert len(rig.logged_alerts()) == 5
    assert job_id(77) not in rig.stored()


def test_a_database_of_another_format_is_left_alone(rig):
    rig.start()
    rig.collector.stop()
    rig.sql("UPDATE audit_format SET version = 2")
    rig.history.finish()
    for command in ("serve", "report"):
        done = rig.lab.provision("audit", command, "--config", rig.config, env=rig.environment, expect=2)
        assert "has format 2, and this version of provision knows only 1" in done.stderr
        assert "Traceback" not in done.stderr
    assert rig.stored() == []
