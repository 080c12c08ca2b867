"""Gets decisions, and takes back an admission whose caller will never hear of it."""

import asyncio
import math
import secrets
from collections.abc import Mapping
from typing import Any

from ._decision import Attributes, Cost, Decision, decision_without_server, read_decision
from ._errors import Refused, Unavailable, Warnings, log
from ._lease import Lease
from ._outbox import Outbox
from ._servers import Reply, Request, Servers


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def question(attributes: Attributes, cost: Cost | None) -> dict[str, Any]:
    if not isinstance(attributes, Mapping):
        raise TypeError(f"attributes must be a mapping, not {type(attributes).__name__}")
    return given(attributes=attributes, cost=cost)


def settlement(cost: Cost | None, success: bool, throttled: float | None) -> dict[str, Any]:
    if throttled is None:
        return given(cost=cost, success=success)
    return given(cost=cost, throttled=True, retry_after_ms=math.ceil(max(0, throttled) * 1000))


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
        self._has_reported_no_rule = False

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
        request = Request("/v1/acquire", body, max_wait, repeatable="id" in body)
        cancel = Request("/v1/cancel", {"id": own_id})
        decision = None
        try:
            decision, turn = await self._decide(request)
            if turn > 0:
                await self._wait_for_turn(decision, turn)
        except asyncio.CancelledError:
            if own_id and (decision or request.in_doubt):
                await self._take_back(cancel)
            elif decision and decision.ticket and callers_id is None:
                failure = {"ticket": decision.ticket, "success": False}
                await self._take_back(Request("/v1/settle", failure))
            raise
        # A copy may still wait in a frozen server, and take a slot when that wakes up.
        if own_id and request.in_doubt and not (decision.allowed and decision.limits):
            self.outbox.send_later(cancel)
        return decision

    async def _decide(self, request: Request) -> tuple[Decision, float]:
        """Also returns the seconds until the request's turn."""
        try:
            reply = await self.servers.ask(request)
        except Unavailable as error:
            outcome = "allowed" if self._allow_on_error else "denied"
            self.warn("Sluice gives no answer, so calls are %s unchecked: %s", outcome, error)
            return decision_without_server(self._allow_on_error, str(error)), 0
        decision = decision_in(reply)
        if decision.allowed and not decision.limits and not self._has_reported_no_rule:
            self._has_reported_no_rule = True
            stated = (request.body or {}).get("attributes", {})
            log.warning(
                "No rule of Sluice limits a call with the attributes %s. This is said only once.",
                [name for name, value in stated.items() if value is not None],
            )
        return decision, reply.body["wait_ms"] / 1000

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

        # Waiting lets it arrive before the program ends. A second cancellation does not stop it.
        await asyncio.wait([self.servers.connections.spawn(send())])
