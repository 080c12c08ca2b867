"""Kept-alive connections and background tasks, which both belong to one event loop."""

import asyncio
import ssl
import time
from collections import defaultdict
from collections.abc import Coroutine
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

_MOST_IDLE = 128
# Below the server's 75 s, so that it does not close a connection as a request sets out.
_IDLE_LIMITS = httpx.Limits(keepalive_expiry=60)
_TICKS_IN_A_DEADLINE = 4
_LEAST_OF_A_BUSY_TICK = 0.2


class _PersistentTask(asyncio.Task[T]):
    """`asyncio.run` cancels every task as it ends, and then waits for them. This one goes on."""

    def cancel(self, msg: Any = None) -> bool:
        return False


class Connections:
    """Each connection has a transport to itself, since httpx's pool takes quadratic time."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        self.loop = asyncio.get_running_loop()
        # The most requests under way at once. More would only make httpx slower.
        self.decision_lane = asyncio.Semaphore(32)
        self.upkeep_lane = asyncio.Semaphore(16)
        self.waiting_lane = asyncio.Semaphore(64)
        self._tls = tls
        self._idle: defaultdict[bytes, list[httpx.AsyncHTTPTransport]] = defaultdict(list)
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs `work` even if nobody waits for it. It must log its own errors."""
        return self._keep(self.loop.create_task(work))

    def finish(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """The same for short work that nothing may cancel."""
        return self._keep(_PersistentTask(work))

    def _keep(self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()

    async def exchange(self, request: httpx.Request, wait: float, timeout: float) -> httpx.Response:
        """Raises TimeoutError, OSError or httpx.RequestError."""
        # Only a backstop, for versions of httpx that can miss a cancellation while connecting.
        request.extensions = {"timeout": httpx.Timeout(wait + timeout + 10).as_dict()}
        task = self.spawn(self._exchange(request))
        try:
            if wait:
                await asyncio.wait([task], timeout=wait)
            # Time in which this process was busy or stalled says little of the server. So a late
            # tick counts as one, and a busy tick as less.
            tick, left = timeout / _TICKS_IN_A_DEADLINE, timeout
            while left > 0 and not task.done():
                step, cpu_before = min(tick, max(left, 0.001)), time.process_time()
                await asyncio.wait([task], timeout=step)
                left -= max(_LEAST_OF_A_BUSY_TICK * step, step - time.process_time() + cpu_before)
        finally:
            is_answered = task.done()
            task.cancel()
        if not is_answered:
            raise TimeoutError(f"no answer within {wait + timeout:.3g} s")
        if task.cancelled():  # By the end of the loop, which only a persistent task survives.
            return await self.exchange(request, wait, timeout)
        return task.result()

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        idle = self._idle[request.url.netloc]
        transport = (
            idle.pop() if idle else httpx.AsyncHTTPTransport(verify=self._tls, limits=_IDLE_LIMITS)
        )
        try:
            response = await transport.handle_async_request(request)
            await response.aread()
        except BaseException:
            self.finish(transport.aclose())
            raise
        if len(idle) < _MOST_IDLE:
            idle.append(transport)
        else:
            self.finish(transport.aclose())
        return response

    def close_idle(self, netloc: bytes) -> None:
        for transport in self._idle.pop(netloc, []):
            self.finish(transport.aclose())

    async def wait_for_short_work(self) -> None:
        if tasks := [task for task in self._tasks if isinstance(task, _PersistentTask)]:
            await asyncio.wait(tasks)

    async def close(self) -> None:
        for netloc in list(self._idle):
            self.close_idle(netloc)
        await self.wait_for_short_work()
