"""Whatever the history server sends or a query says costs that job at most, and can be stored."""

import asyncio
import json
from contextlib import closing, suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from provision.audit.history import History, HistoryError
from provision.audit.records import Details, Job, JobId
from provision.audit.rules import judge
from provision.audit.schema import Database
from provision.audit.store import Store
from provision.inventory.audit import Rule

ODD = (
    st.sampled_from(["\ud800", "\0", "\\u0000", "%00%ff", "'\"", None, 1.5, -1, 10**30, True, [], {}])
    | st.text()
)
FIELDS = st.sampled_from(["user", "queue", "name", "state", "finishTime", "mapsTotal"])
WORDS = "SELECT FROM JOIN ON WITH AS ( ) , . * ; t a `a.b` '' 1 UNION LATERAL VIEW USING ${x} \0 \u0130"


class Canned(History):
    """Answers by the last part of the path."""

    def __init__(self, answers):
        super().__init__(None, "https://history.test", "", "", "")
        self._answers = answers

    def _load_trust(self):
        pass

    async def _request(self, path, _headers):
        return self._answers[path.partition("?")[0].rpartition("/")[2]]


def listing(*jobs):
    return json.dumps({"jobs": {"job": jobs}}).encode()


@given(st.dictionaries(FIELDS, ODD))
def test_one_odd_job_hides_no_other(fields):
    body = listing({"id": "job_1_0001", **fields}, {"id": "job_1_0002", "user": "RAW"}, {"id": "job_1_0003"})
    for raw in (b"bob", b"\xff\x01"):
        jobs = asyncio.run(Canned({"jobs": body.replace(b"RAW", raw)}).finished_since(0))
        assert [job.id.number for job in jobs] == [1, 2, 3]


@given(st.integers(0, 60), st.integers(0, 60), st.binary(max_size=6) | st.just(b"[" * 100_000))
def test_a_damaged_list_is_an_error_of_the_server(at, cut, noise):
    body = listing({"id": "job_1_0001", "finishTime": 5})
    with suppress(HistoryError):
        asyncio.run(Canned({"jobs": body[:at] + noise + body[at + cut :]}).finished_since(0))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=14))
def test_any_query_gets_a_verdict(words):
    job = Job(JobId(1, 1), "", "", "", "", 0, 0, 0, 0, 0)
    finding = judge(job, Details({}, " ".join(["SELECT", *words])), [Rule(table="t")])
    assert finding.verdict in ("personal", "clean") or finding.reason


@pytest.mark.lab
def test_odd_details_are_stored(new_database):
    numbers = count(1)

    @settings(max_examples=40, deadline=None, suppress_health_check=HealthCheck)
    @given(st.dictionaries(FIELDS, ODD), ODD, ODD)
    def play(fields, text, number):
        id = JobId(1, next(numbers))
        group = {"counterGroupName": text, "counter": [{"name": text, "totalCounterValue": number}]}
        answers = {
            str(id): {"job": {"id": str(id), **fields}},
            "conf": {"conf": {"property": [{"name": "hive.query.string", "value": text}]}},
            "counters": {"jobCounters": {"counterGroup": [group]}},
        }
        history = Canned({part: json.dumps(answer).encode() for part, answer in answers.items()})
        store.add([judge(*asyncio.run(history.job_and_details(id)), [])])
        assert store.known([id]) == {id: True}

    with closing(Database(new_database().location, create=True)) as database:
        store = Store(database, ["log"])
        play()
