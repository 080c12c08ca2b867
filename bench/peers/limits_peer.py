"""Usage: limits_peer.py STRATEGY PORT KEYS CALLERS DECISIONS SECONDS.

Prints decisions, admissions and seconds.
"""

import asyncio
import sys
import time

from limits import RateLimitItemPerDay
from limits.aio.storage import RedisStorage
from limits.aio.strategies import STRATEGIES


async def main(
    strategy: str, port: int, keys: int, callers: int, decisions: int, seconds: float
) -> None:
    storage = RedisStorage(
        f"async+redis://127.0.0.1:{port}", implementation="redispy", max_connections=callers
    )
    limiter = STRATEGIES[strategy](storage)
    limit = RateLimitItemPerDay(1000)
    asked = admitted = 0
    start = time.monotonic()

    async def caller() -> None:
        nonlocal asked, admitted
        while asked < decisions or time.monotonic() - start < seconds:
            asked += 1
            passed = await limiter.hit(limit, str(asked * 7919 % keys))
            admitted += passed

    await asyncio.gather(*(caller() for _ in range(callers)))
    print(asked, admitted, time.monotonic() - start)


port, keys, callers, decisions = map(int, sys.argv[2:6])
asyncio.run(main(sys.argv[1], port, keys, callers, decisions, float(sys.argv[6])))
