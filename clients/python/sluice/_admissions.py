"""Gets decisions, and takes back an admission whose caller will never hear of it."""

import asyncio
import math
import secrets
import time
from collections.abc import Mapping
from typing import Any

from ._decision import Attributes, Cost, Decision, decision_without_server, read_decision
from ._errors import Overloaded, Refused, Unavailable, Warnings
from ._idle_inputs import IdleInputs
from ._lease import Lease
from ._messages import Reply, Request
from ._outbox import Outbox
from ._servers import Servers


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def question(attributes: Attributes, cost: Cost | None) -> dict[str, Any]:
    if not isinstance(attributes, Mapping):
        raise TypeError(f"attributes must be a mapping, not {type(attributes).__name__}")
    return given(attributes=attributes, cost=cost)


def throttling(retry_after: float) -> dict[str, Any]:
    return {"throttled": True, "retry_after_ms": math.ceil(max(0, retry_after) * 1000)}


def decision_in(reply: Reply) -> Decision:
    if not reply.is_decision:
        raise Refused("the answer is no decision; is this Sluice's address?", reply.status)
    return read_decision(reply.status, reply.headers, reply.body)


class Admissions:
    def __init__(self, servers: Servers, allow_on_error: bool, ids: bool) -> None:
        self.servers = servers
        self.warn = Warnings()
        self.outbox = Outbox(servers, self.warn)
        self._allow_on_error = allow_on_error
        self._ids = ids
        self._idle_inputs = IdleInputs()

    async def peek(self, attributes: Attributes, cost: Cost | None) -> Decision:
        return (await self._decide(Request("/v1/peek", question(attributes, cost))))[0]

    async def acquire(
        self, attributes: Attributes, cost: Cost | None, max_wait: float, callers_id: str | None
    ) -> Decision:
        if not 0 <= max_wait < math.inf:
            raise ValueError("max_wait must be a number of seconds, 0 or more")
        # An id of the caller's is never cancelled here, since the caller may send it again.
        own_id = secrets.token_urlsafe(16) if self._ids and callers_id is None else None
        # The client waits for a leaky bucket's turn itself, so that the deadline can stay short.
        body = question(attributes, cost) | given(id=own_id or callers_id, hold=False)
        request = Request("/v1/acquire", body, repeatable="id" in body)
        cancel = Request("/v1/cancel", {"id": own_id})
        decision = None
        try:
            decision, turn = await self._decide_within(request, max_wait)
            if turn > 0:
                await self._wait_for_turn(decision, turn)
        except asyncio.CancelledError:
            if own_id and (decision or request.in_doubt):
                await self._take_back(cancel)
            elif decision and decision.ticket and callers_id is None:
                failure = {"ticket": decision.ticket, "success": False}
                await self._take_back(Request("/v1/settle", failure))
            raise
        self._idle_inputs.look_at(attributes, cost, decision)
        # A copy may still wait in a frozen server, and take a slot when that wakes up.
        if own_id and request.in_doubt and not (decision.allowed and decision.limits):
            self.outbox.send_later(cancel)
        return decision

    async def _decide_within(self, request: Request, max_wait: float) -> tuple[Decision, float]:
        """A request that waits in the server takes a connection, so only so many may."""
        if not max_wait:
            return await self._decide(request)
        lane, end = self.servers.connections.waiting_lane, time.monotonic() + max_wait
        if lane.locked():
            # A call that has room must not stand in line behind those that have none.
            decision, _ = answer = await self._decide(request)
            if decision.allowed or not decision.retry_after or decision.status != 429:
                return answer
            try:
                async with asyncio.timeout(end - time.monotonic()):
                    await lane.acquire()
            except TimeoutError:
                return await self._decide(request)
        else:
            await lane.acquire()
        try:
            request.max_wait = max(0.001, end - time.monotonic())
            return await self._decide(request)
        finally:
            lane.release()

    async def _decide(self, request: Request) -> tuple[Decision, float]:
        """Also returns the seconds until the request's turn."""
        try:
            reply = await self.servers.ask(request)
        except Overloaded as error:
            self.warn("Calls are denied, for want of a connection to Sluice: %s", error)
            return decision_without_server("overloaded", str(error)), 0
        except Unavailable as error:
            reason = "ok" if self._allow_on_error else "unavailable"
            outcome = "allowed" if self._allow_on_error else "denied"
            self.warn("Sluice gives no answer, so calls are %s unchecked: %s", outcome, error)
            return decision_without_server(reason, str(error)), 0
        return decision_in(reply), reply.body["wait_ms"] / 1000

    async def _wait_for_turn(self, decision: Decision, seconds: float) -> None:
        lease = Lease(self.servers, decision)
        try:
            await asyncio.sleep(seconds)
        finally:
            lease.stop()

    async def _take_back(self, request: Request) -> None:
        async def send() -> None:
            try:
                await self.outbox.send(request)
            except Refused as refusal:
                self.warn("Sluice refused to take back a cancelled call: %s", refusal)

        # Waiting lets it arrive before the program ends.
        await asyncio.wait([self.servers.connections.finish(send())])
