"""Reading jobs from the JobHistory server, over HTTPS with SPNEGO."""

import asyncio
import json
import ssl
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import msgspec

from provision.audit import hive
from provision.audit.records import MAX_NAME, Details, Job, JobId
from provision.audit.spnego import LoginError, negotiate
from provision.model.errors import ProvisionError

_MAX_ANSWER = 128 * 2**20
_LATEST = 253_402_300_799_999  # The end of the year 9999.
_SECONDS_BETWEEN_LOGINS = 1.0
_COOKIE = "hadoop.auth="
_HIVE_MARKS = {"hive.query.string", "hive.query.id", "hive.exec.plan"}
_QUOTING = "hive.support.quoted.identifiers"
_HIVE_KEYS = {*_HIVE_MARKS, _QUOTING}
_TEXT_FIELDS = {"id", "user", "queue", "name", "state", "value", "counterGroupName"}
_NUMBER_FIELDS = {"submitTime", "startTime", "finishTime", "mapsTotal", "reducesTotal", "totalCounterValue"}

T = TypeVar("T")


class HistoryError(ProvisionError):
    pass


class UnknownJobError(HistoryError):
    pass


class _LoginNeededError(HistoryError):
    pass


class _Answer(msgspec.Struct, rename="camel", gc=False):
    pass


class _Job(_Answer):
    id: str
    user: str = ""
    queue: str = ""
    name: str = ""
    state: str = ""
    submit_time: int = 0
    start_time: int = 0
    finish_time: int = 0
    maps_total: int = 0
    reduces_total: int = 0


class _Jobs(_Answer):
    job: list[_Job] = []


class _Property(_Answer):
    name: str
    value: str = ""


class _Conf(_Answer):
    property: list[_Property]


class _Counter(_Answer):
    name: str
    total_counter_value: int = 0


class _CounterGroup(_Answer):
    counter_group_name: str
    counter: list[_Counter] = []


class _Counters(_Answer):
    counter_group: list[_CounterGroup] = []


class History:
    def __init__(self, session: aiohttp.ClientSession, url: str, principal: str, keytab: str, trust: str):
        self._session = session
        self._url = url.rstrip("/")
        self._principal = principal
        self._keytab = keytab
        self._trust = trust
        self._tls: tuple[bytes, ssl.SSLContext] | None = None
        self._cookie = ""
        self._listed: dict[str, Job] = {}  # Most of a list was in the last one.
        self._logging_in = asyncio.Lock()
        self._last_login = -_SECONDS_BETWEEN_LOGINS

    async def finished_since(self, milliseconds: int) -> list[Job]:
        self._load_trust()
        listed = await self._get(f"?finishedTimeBegin={milliseconds}", dict[str, _Jobs | None], "jobs")
        before, self._listed = self._listed, {}
        for each in listed.job if listed else ():
            if each.id in before:
                self._listed[each.id] = before[each.id]
            elif id := JobId.parse(each.id):
                self._listed[each.id] = _job(id, each)
        return list(self._listed.values())

    async def job(self, id: JobId) -> Job:
        return _job(id, await self._get(f"/{id}", dict[str, _Job], "job"))

    async def job_and_details(self, id: JobId) -> tuple[Job, Details]:
        try:
            async with asyncio.TaskGroup() as group:
                job = group.create_task(self.job(id))
                counters = group.create_task(self._counters(id))
                conf = group.create_task(self._get(f"/{id}/conf", dict[str, _Conf], "conf"))
        except* HistoryError as errors:
            raise errors.exceptions[0] from None
        return job.result(), _details(counters.result(), conf.result())

    async def _counters(self, id: JobId) -> dict[str, dict[str, int]]:
        groups = (await self._get(f"/{id}/counters", dict[str, _Counters], "jobCounters")).counter_group
        return {
            group.counter_group_name: {each.name: each.total_counter_value for each in group.counter}
            for group in groups
        }

    async def _get(self, path: str, shape: type[dict[str, T]], key: str) -> T:
        cookie, path = self._cookie, f"/mapreduce/jobs{path}"
        try:
            body = await self._request(path, {"Cookie": cookie})
        except _LoginNeededError:
            await self._log_in(stale=cookie)
            body = await self._request(path, {"Cookie": self._cookie})
        try:
            return _decoded(body, shape)[key]
        except (msgspec.DecodeError, KeyError, ValueError, RecursionError):
            raise HistoryError(f"{self._url} gave an answer that is not a history server's") from None

    async def _log_in(self, stale: str) -> None:
        """Trade a fresh ticket for the server's session cookie, which lasts for hours."""
        async with self._logging_in:
            if self._cookie != stale:
                return
            await asyncio.sleep(self._last_login + _SECONDS_BETWEEN_LOGINS - time.monotonic())
            self._last_login = time.monotonic()
            try:
                header = await asyncio.to_thread(negotiate, self._principal, self._keytab, self._url)
                await self._request("/info", {"Authorization": header})
            except LoginError as error:
                raise HistoryError(str(error)) from None

    async def _request(self, path: str, headers: dict[str, str]) -> bytearray:
        _, tls = self._tls or self._load_trust()
        try:
            async with self._session.get(
                f"{self._url}/ws/v1/history{path}",
                headers={"Accept": "application/json", **headers},
                ssl=tls,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > _MAX_ANSWER:
                        raise HistoryError(f"{self._url} sent more than {_MAX_ANSWER >> 20} MiB")
        except (aiohttp.ClientError, TimeoutError) as error:
            # The text of a protocol error can quote the request's headers or the answer.
            cause = str(error) if isinstance(error, OSError) and str(error) else type(error).__name__
            raise HistoryError(f"cannot read from {self._url}: {cause}") from None
        self._check(response)
        return body

    def _check(self, response: aiohttp.ClientResponse) -> None:
        if response.status == 200:
            for header in response.headers.getall("Set-Cookie", ()):
                if header.startswith(_COOKIE) and header.isascii() and header.isprintable():
                    self._cookie = header.partition(";")[0]
            return
        if response.status == 404:
            raise UnknownJobError(f"{self._url} answered HTTP 404")
        if response.headers.get("WWW-Authenticate", "").startswith("Negotiate"):
            raise _LoginNeededError(f"{self._url} does not accept the ticket of {self._principal}")
        raise HistoryError(f"{self._url} answered HTTP {response.status}")

    def _load_trust(self) -> tuple[bytes, ssl.SSLContext]:
        """Called before each poll, so that a rotated CA is trusted, and the old one is not."""
        try:
            pem = Path(self._trust).read_bytes() if self._trust else b""
            if not self._tls or self._tls[0] != pem:
                context = ssl.create_default_context(cafile=self._trust or None)
                context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # Cluster trust holds no root.
                self._tls = pem, context
        except OSError as error:
            raise HistoryError(f"cannot load trusted certificates from {self._trust}: {error}") from None
        return self._tls


def _decoded(body: bytes | bytearray, shape: type[T]) -> T:
    """A submitter's odd text, in one job's name for instance, must not hide the rest of an answer."""
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(body, type=shape)
    lenient = json.loads(body.decode(errors="replace"), strict=False, object_hook=_mended)
    return msgspec.convert(lenient, shape)


def _mended(fields: dict[str, Any]) -> dict[str, Any]:
    for key in _TEXT_FIELDS & fields.keys():
        fields[key] = ("" if fields[key] is None else str(fields[key])).encode(errors="replace").decode()
    for key in _NUMBER_FIELDS & fields.keys():
        fields[key] = fields[key] if type(fields[key]) is int else 0
    return fields


def _job(id: JobId, job: _Job) -> Job:
    """A job writes its own history, so nothing in it may be a value that the database would refuse."""
    return Job(
        id,
        user=_text(job.user, MAX_NAME),
        queue=_text(job.queue, MAX_NAME),
        name=_text(job.name, 4 * MAX_NAME),
        state=_text(job.state, MAX_NAME),
        submitted=_number(job.submit_time),
        started=_number(job.start_time),
        finished=_number(job.finish_time),
        maps=_number(job.maps_total),
        reduces=_number(job.reduces_total),
    )


def _details(counters: dict[str, dict[str, int]], conf: _Conf) -> Details:
    values = {each.name: each.value for each in conf.property if each.name in _HIVE_KEYS and each.value}
    if _HIVE_MARKS.isdisjoint(values):
        return Details(counters, None)
    # One character past the limit is kept, so that an overlong query is still seen to be one.
    query = _text(hive.decode(values.get("hive.query.string", "")), hive.MAX_QUERY + 1)
    return Details(counters, query, values.get(_QUOTING, "").strip().lower() == "standard")


def _text(text: str, limit: int) -> str:
    return text[:limit].replace("\0", "\N{REPLACEMENT CHARACTER}")


def _number(number: int) -> int:
    return min(max(number, 0), _LATEST)
