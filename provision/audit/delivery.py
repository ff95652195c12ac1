"""Sending stored alerts on. One leaves the outbox only after it has arrived, so a crash can repeat it."""

import asyncio
import json
from collections.abc import Awaitable, Callable

import aiohttp

from provision.audit.health import Health, log
from provision.audit.retry import despite_outages, wait_for
from provision.audit.store import Store

_AT_ONCE = 32
_TIMEOUT = aiohttp.ClientTimeout(total=10)

Send = Callable[[str, str], Awaitable[bool]]  # Takes an alert's id and body; says whether it arrived.


async def deliver(store: Store, health: Health, channel: str, send: Send, news: asyncio.Event) -> None:
    while True:
        due = await despite_outages(health, store.due_alerts, channel, _AT_ONCE)
        if not due:
            await wait_for(news, 1)
            continue
        arrived = await asyncio.gather(*(send(id, body) for id, body in due.items()))
        delivered = {id for id, has_arrived in zip(due, arrived, strict=True) if has_arrived}
        await despite_outages(health, store.settle_alerts, channel, delivered, due.keys() - delivered)
        if not delivered:
            await asyncio.sleep(1)


async def write_to_log(_id: str, body: str) -> bool:
    log.warning("ALERT %s", json.dumps(json.loads(body)))  # As ASCII, so that no job can forge a line.
    return True


class Webhook:
    def __init__(self, session: aiohttp.ClientSession, health: Health, url: str, token: str) -> None:
        self._session = session
        self._health = health
        self._url = url
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    async def send(self, id: str, body: str) -> bool:
        headers = self._headers | {"Idempotency-Key": id}
        try:
            async with self._session.post(
                self._url, data=body.encode(), headers=headers, timeout=_TIMEOUT, allow_redirects=False
            ) as response:
                cause = "" if 200 <= response.status < 300 else f"HTTP {response.status}"
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__  # Its text can quote the URL, which is often the secret.
        if cause:
            self._health.fails("webhook", f"an alert was not accepted ({cause}), and will be sent again")
        else:
            self._health.works("webhook")
        return not cause
