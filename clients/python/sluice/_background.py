"""One event loop on a thread of its own, which does the work of all blocking clients."""

import asyncio
import atexit
import concurrent.futures
import os
import threading
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")

_SECONDS_FOR_CLEAN_UP = 1

# By process id. A forked child keeps its parent's loop here, because closing what that loop holds
# would take the parent's sockets out of the poller that they share.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:
            threading.Thread(target=loop.run_forever, name="sluice", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]


def run(work: Awaitable[T]) -> T:
    """Blocks until `work` is done. An interrupt cancels it, and lets it clean up."""
    loop = _loop()
    started: list[asyncio.Future[T]] = []
    finished: concurrent.futures.Future[asyncio.Future[T]] = concurrent.futures.Future()

    def start() -> None:
        started.append(asyncio.ensure_future(work))
        started[0].add_done_callback(finished.set_result)

    try:
        loop.call_soon_threadsafe(start)
        task = finished.result()
    except BaseException:
        loop.call_soon_threadsafe(lambda: [task.cancel() for task in started])
        concurrent.futures.wait([finished], _SECONDS_FOR_CLEAN_UP)
        raise
    return task.result()


async def _end_tasks() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=_SECONDS_FOR_CLEAN_UP)


@atexit.register
def _finish() -> None:
    """Ends the loop's tasks as `asyncio.run` would, which gives settlements their last try."""
    if os.getpid() in _loops:
        run(_end_tasks())
