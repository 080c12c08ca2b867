"""Kept-alive connections and background tasks, which both belong to one event loop."""

import asyncio
import ssl
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

# With more at once, httpx's own work in the event loop would use up the deadline.
_MOST_QUICK_REQUESTS = 32
# Below the server's 75 s, so that it does not close a connection as a request sets out.
_IDLE_LIMITS = httpx.Limits(keepalive_expiry=60)
_TICKS_IN_A_DEADLINE = 4


class Connections:
    """Each connection has a transport to itself, since httpx's pool takes quadratic time."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self.loop = asyncio.get_running_loop()
        self.quick_lane = asyncio.Semaphore(_MOST_QUICK_REQUESTS)
        self._tls = tls
        self._idle: defaultdict[bytes, list[httpx.AsyncHTTPTransport]] = defaultdict(list)
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs `work` even if nobody waits for it. It must log its own errors."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()

    async def exchange(self, request: httpx.Request, seconds: float) -> httpx.Response:
        """Raises TimeoutError, OSError or httpx.RequestError."""
        # Only a backstop, for versions of httpx that can miss a cancellation while connecting.
        request.extensions = {"timeout": httpx.Timeout(seconds + 10).as_dict()}
        task = self.spawn(self._exchange(request))
        try:
            # A stall of this process uses up one tick, and so is not taken for a silent server.
            for _ in range(_TICKS_IN_A_DEADLINE):
                await asyncio.wait([task], timeout=seconds / _TICKS_IN_A_DEADLINE)
                if task.done():
                    return task.result()
            raise TimeoutError(f"no answer within {seconds:.3g} s")
        finally:
            task.cancel()

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        idle = self._idle[request.url.netloc]
        transport = (
            idle.pop() if idle else httpx.AsyncHTTPTransport(verify=self._tls, limits=_IDLE_LIMITS)
        )
        try:
            response = await transport.handle_async_request(request)
            await response.aread()
        except BaseException:
            self.spawn(transport.aclose())
            raise
        if len(idle) < _MOST_QUICK_REQUESTS:
            idle.append(transport)
        else:
            self.spawn(transport.aclose())
        return response

    def close_idle(self, netloc: bytes) -> None:
        for transport in self._idle.pop(netloc, []):
            self.spawn(transport.aclose())

    async def close(self, patience: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience)
        for task in self._tasks:
            task.cancel()
        for netloc in list(self._idle):
            self.close_idle(netloc)
        while self._tasks and (await asyncio.wait(self._tasks, timeout=patience))[0]:
            pass
