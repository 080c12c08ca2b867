"""Renews a ticket while its call runs."""

import asyncio
import math
import time

from ._decision import Decision
from ._errors import Refused, Unavailable, log
from ._messages import Request
from ._servers import Servers

# The server asks for a renewal every third of the lease.
_RENEWALS_IN_A_LEASE = 3


class Lease:
    def __init__(self, servers: Servers, decision: Decision) -> None:
        self._servers = servers
        self._ticket = decision.ticket
        self._interval = decision.renew_after or math.inf
        self._held_until = time.monotonic() + _RENEWALS_IN_A_LEASE * self._interval
        self._lost = False
        self._renewing = (
            servers.connections.spawn(self._keep_renewing()) if decision.renew_after else None
        )

    @property
    def lost(self) -> bool:
        return self._lost or time.monotonic() > self._held_until

    def lose(self) -> None:
        self._lost = True

    def stop(self) -> None:
        self._lost, self._held_until = self.lost, math.inf
        if self._renewing:
            self._renewing.cancel()

    async def _keep_renewing(self) -> None:
        pause = self._interval
        while True:
            await asyncio.sleep(pause)
            asked, pause = time.monotonic(), self._interval
            try:
                await self._servers.ask(Request("/v1/renew", {"ticket": self._ticket}))
                self._held_until = asked + _RENEWALS_IN_A_LEASE * self._interval
            except Unavailable:
                pause = min(1, self._interval / 4)
            except Refused as refusal:
                # Going on keeps the ticket alive, so that the call's cost can still be settled.
                if not self._lost:
                    log.warning("A running call lost its lease: %s", refusal)
                self.lose()
