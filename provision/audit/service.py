"""`audit serve`: the parts, wired together."""

import asyncio
import gc
import logging
import signal
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

import aiohttp

from provision.audit import config
from provision.audit.config import Config
from provision.audit.delivery import Send, Webhook, deliver, write_to_log
from provision.audit.health import Health, log
from provision.audit.history import History
from provision.audit.intake import Intake
from provision.audit.listener import listening
from provision.audit.retry import despite_outages
from provision.audit.schema import Database
from provision.audit.store import Store
from provision.audit.watch import Watch
from provision.model.errors import UsageError

_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=10)  # A job with many tasks is slow to load.


def serve(path: Path) -> None:
    settings = config.load(path)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    # Syntax trees are cyclic, and by default would set off a full collection every few jobs.
    gc.freeze()
    gc.set_threshold(20_000)
    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_serve(path, settings))


async def _serve(path: Path, settings: Config) -> None:
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    while True:
        try:
            settings = await _collect_until_changed(path, settings)
        except ExceptionGroup as errors:
            first: Exception = errors
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from None
        log.info("%s has changed", path)


async def _collect_until_changed(path: Path, settings: Config) -> Config:
    health = Health()
    async with asyncio.TaskGroup() as group:
        collecting = group.create_task(_collect(settings, health))
        changed = await _next_settings(path, settings, health)
        collecting.cancel()
    return changed


async def _collect(settings: Config, health: Health) -> None:
    audit = settings.audit
    async with AsyncExitStack() as stack:
        session = aiohttp.ClientSession(timeout=_TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())
        await stack.enter_async_context(session)
        senders: dict[str, Send] = {"log": write_to_log}
        if settings.webhook.text:
            senders["webhook"] = Webhook(session, health, settings.webhook.text, settings.token.text).send
        news = {channel: asyncio.Event() for channel in senders}
        database = stack.enter_context(closing(Database(settings.database.text, create=True)))
        store = Store(database, list(senders))
        history = History(session, audit.history, settings.principal, settings.keytab, settings.trust)
        intake = Intake(history, store, health, audit, list(news.values()))
        watch = Watch(history, store, intake, health, audit.poll_seconds)

        await stack.enter_async_context(
            listening(audit.listen, audit.port, watch.hint, health, intake.waiting)
        )
        log.info("listening on %s port %d; reading %s", audit.listen, audit.port, audit.history)
        if not audit.rules:
            log.warning("there are no rules, so no query will count as reading personal data")
        await despite_outages(health, store.known, ())  # One caller alone creates the tables.
        async with asyncio.TaskGroup() as group:
            for loop in (*intake.loops(), *watch.loops()):
                group.create_task(loop())
            for channel, send in senders.items():
                group.create_task(deliver(store, health, channel, send, news[channel]))


async def _next_settings(path: Path, settings: Config, health: Health) -> Config:
    """`apply` delivers new rules by replacing the file. A bad one leaves the old settings in force."""
    while True:
        await asyncio.sleep(1)
        try:
            found = config.load(path)
        except UsageError as error:
            health.fails("settings", error)
            continue
        if found != settings:
            return found
        health.works("settings")
