"""Delivers settlements and cancels, which must arrive even after an outage."""

import asyncio
import time

from ._errors import Error, Unavailable, Warnings
from ._messages import Reply, Request
from ._servers import Servers

_MOST_WAITING = 10_000
# As long as the server remembers an id by default.
_SECONDS_OF_RETRIES = 300
_LONGEST_PAUSE = 2.0


class Outbox:
    def __init__(self, servers: Servers, warn: Warnings) -> None:
        self._servers = servers
        self._warn = warn
        self._waiting: set[asyncio.Task[None]] = set()

    async def send(self, request: Request) -> Reply | None:
        """Returns None if it has to be sent again later. Raises Refused."""
        try:
            return await self._servers.ask(request)
        except Unavailable:
            self.send_later(request)
            return None

    def send_later(self, request: Request) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._give_up(request, "too many are waiting")
            return
        task = self._servers.connections.spawn(self._retry(request))
        self._waiting.add(task)
        task.add_done_callback(self._waiting.discard)

    async def close(self) -> None:
        """Gives each waiting request its last try."""
        connections = self._servers.connections
        await connections.wait_for_short_work()
        await asyncio.sleep(0)  # A task that is cancelled before it starts would not run at all.
        tasks = [task for task in list(self._waiting) if task.get_loop() is connections.loop]
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    async def _retry(self, request: Request) -> None:
        pause, end = 0.05, time.monotonic() + _SECONDS_OF_RETRIES
        try:
            while True:
                try:
                    await self._servers.ask(request)
                    return
                except Unavailable:
                    if time.monotonic() > end:
                        raise
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        except Error as error:
            self._give_up(request, str(error))
        except asyncio.CancelledError:  # The client, its loop or the program is ending.
            await self._try_last(request)

    async def _try_last(self, request: Request) -> None:
        self._servers.doubt_breakers()
        try:
            await self._servers.ask(request)
        except Error as error:
            self._give_up(request, str(error))

    def _give_up(self, request: Request, cause: str) -> None:
        self._warn(
            "Sluice did not get a %s, so an estimate may stand and a slot be held until its "
            "lease ends: %s",
            request.target,
            cause,
        )
