"""Usage: client_calls.py blocking|asyncio URL. Does what client_calls.js does."""

import asyncio
import inspect
import sys
import time

import sluice

CALLS = 600


async def main(limits: sluice.Client | sluice.AsyncClient) -> None:
    async def is_degraded() -> bool:
        decision = limits.acquire({"user": "a"})
        return (await decision if inspect.isawaitable(decision) else decision).degraded

    spent, degraded = 0.0, 0
    for _ in range(5):
        await is_degraded()
    for _ in range(CALLS):
        await asyncio.sleep(0.005)
        began = time.perf_counter()
        degraded += await is_degraded()
        spent += time.perf_counter() - began
    print(1e6 * spent / CALLS, degraded / CALLS)


kind, url = sys.argv[1:]
asyncio.run(main(sluice.Client(url) if kind == "blocking" else sluice.AsyncClient(url)))
