"""A call that holds its quota for as long as a `with` block runs."""

import asyncio
from collections.abc import Awaitable, Generator
from typing import Any

from ._admissions import Admissions, given, throttling
from ._decision import Attributes, Cost, Decision
from ._errors import Denied, Refused, log
from ._lease import Lease
from ._messages import Request


class AsyncCall:
    """Made by `AsyncClient.call`. Entering it raises Denied unless it is admitted."""

    decision: Decision

    def __init__(
        self, admissions: Admissions, attributes: Attributes, cost: Cost | None, max_wait: float
    ) -> None:
        self._admissions = admissions
        self._question = attributes, cost, max_wait
        self._is_used = False
        self._lease: Lease | None = None
        self._outcome: dict[str, Any] | None = None
        self._settling: asyncio.Task[None] | None = None

    @property
    def lost(self) -> bool:
        """Whether the lease ran out, so that another call may have the slot."""
        return self._lease is not None and self._lease.lost

    def settle(self, cost: Cost | None = None, *, success: bool = True) -> Awaitable[None]:
        """Ends the call now, with its real cost. Any thread may call this, awaited or not."""
        return self._end(given(cost=cost, success=success))

    def throttled(self, retry_after: float = 0) -> Awaitable[None]:
        """Ends a call that the upstream refused for its rate, so that rules with `adapt` slow."""
        return self._end(throttling(retry_after))

    async def __aenter__(self) -> "AsyncCall":
        if self._is_used:
            raise RuntimeError("a call can be entered only once")
        self._is_used = True
        self._loop = asyncio.get_running_loop()
        self.decision = await self._admissions.acquire(*self._question, None)
        if not self.decision.allowed:
            raise Denied(self.decision)
        self._lease = Lease(self._admissions.servers, self.decision)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self._leave(error_type is None)

    def _leave(self, success: bool | None) -> Awaitable[None]:
        """Settles the call, unless it is settled or was never admitted. None is a hang-up."""
        if self._lease is not None and self._outcome is None:
            self._end({"abandoned": True} if success is None else {"success": success})
        return _Settled(self, raises=False)

    def _end(self, outcome: dict[str, Any]) -> Awaitable[None]:
        if self._lease is None:
            raise RuntimeError("a call can be settled only after it is entered")
        if self._outcome is not None:
            self._admissions.warn("A call was settled twice. The first settlement stands.")
            return _Settled(self, raises=False)
        self._outcome = outcome
        if self.decision.ticket:
            self._loop.call_soon_threadsafe(self._start_settling)
        return _Settled(self, raises=True)

    def _start_settling(self) -> asyncio.Task[None] | None:
        if self._settling is None and self._lease and self._outcome and self.decision.ticket:
            self._lease.stop()
            work = self._settle(self._lease, self._outcome)
            self._settling = self._admissions.servers.connections.finish(work)
        return self._settling

    async def _settle(self, lease: Lease, outcome: dict[str, Any]) -> None:
        outbox, ticket = self._admissions.outbox, {"ticket": self.decision.ticket}
        try:
            reply = await outbox.send(Request("/v1/settle", ticket | outcome))
        except (Refused, TypeError, ValueError) as error:
            log.error("A call could not be settled, so its estimate stands: %s", error)
            if isinstance(error, Refused) and error.field == "ticket":
                lease.lose()
                return
            # A bad cost must not keep the slot, nor change how the call ended.
            failed = outcome.get("throttled") or not outcome.get("success", True)
            await outbox.send(Request("/v1/settle", ticket | {"success": not failed}))
            raise
        if reply and reply.body.get("status") == "lease_lost":
            lease.lose()


class _Settled:
    """Waits for a settlement that goes ahead anyway, so it need not be awaited."""

    def __init__(self, call: AsyncCall, raises: bool) -> None:
        self._call = call
        self._raises = raises

    def __await__(self) -> Generator[Any, None, None]:
        if task := self._call._start_settling():
            yield from asyncio.wait([task]).__await__()
            if self._raises:
                task.result()
