"""Waiting, for work and for the database."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from provision.audit.health import Health
from provision.audit.schema import DatabaseError

T = TypeVar("T")


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


async def despite_outages(health: Health, call: Callable[..., T], *arguments: object) -> T:
    """Make a database call in a thread, again and again until it works."""
    while True:
        try:
            result = await asyncio.to_thread(call, *arguments)
        except DatabaseError as error:
            health.fails("database", error)
            await asyncio.sleep(1)
        else:
            health.works("database")
            return result
