"""The client for asyncio."""

import asyncio
import functools
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Literal, ParamSpec, TypeVar

from ._admin import Admin
from ._admissions import Admissions, given, throttling
from ._call import AsyncCall
from ._decision import Attributes, Cost, Decision
from ._messages import Request
from ._servers import Servers
from ._tools import (
    AttributesOfCall,
    CostOfCall,
    CostOfResult,
    PauseForError,
    attributes_for,
    cost_for,
    pause_for,
    refuse_if_lazy,
)

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Admin):
    """Asks the first server at `url` that answers. Make one, and keep it. Times are in seconds.

    If none answers within `timeout`, a decision follows `on_error` and is marked `degraded`.
    `ids=False` spares Redis a record of each admission, but a lost request is then not retried.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        token: str | None = None,
        *,
        timeout: float = 0.2,
        on_error: Literal["allow", "deny"] = "allow",
        ids: bool = True,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if on_error not in ("allow", "deny"):
            raise ValueError('on_error must be "allow" or "deny"')
        self._servers = Servers([url] if isinstance(url, str) else url, token, timeout, tls)
        self._admissions = Admissions(self._servers, on_error == "allow", ids)

    async def acquire(
        self,
        attributes: Attributes,
        cost: Cost | None = None,
        *,
        max_wait: float = 0,
        id: str | None = None,
    ) -> Decision:
        """Decides and charges. If the decision has a ticket, settle it; `call` does that itself."""
        return await self._admissions.acquire(attributes, cost, max_wait, id)

    async def peek(self, attributes: Attributes, cost: Cost | None = None) -> Decision:
        """Decides, and charges nothing."""
        return await self._admissions.peek(attributes, cost)

    def call(
        self, attributes: Attributes, cost: Cost | None = None, *, max_wait: float = 0
    ) -> AsyncCall:
        """For `async with`: holds the quota until the block ends. An exception is a failure."""
        return AsyncCall(self._admissions, attributes, cost, max_wait)

    def wrap(
        self,
        attributes: AttributesOfCall,
        cost: CostOfCall = None,
        *,
        max_wait: float = 0,
        used: CostOfResult = None,
        throttled: PauseForError = None,
    ) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Coroutine[Any, Any, T]]]:
        """Decorates an async function, so that each run of it is a `call`.

        `attributes` and `cost` may be functions of its arguments. `used` gives the real cost from
        its result. `throttled` says if an error is an upstream's 429: True, or seconds to pause.
        """

        def decorate(tool: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
            refuse_if_lazy(tool, awaits=True)

            @functools.wraps(tool)
            async def limited(*args: P.args, **kwargs: P.kwargs) -> T:
                stated = attributes_for(attributes, *args, **kwargs)
                estimate = cost_for(cost, *args, **kwargs)
                async with self.call(stated, estimate, max_wait=max_wait) as call:
                    try:
                        result = await tool(*args, **kwargs)
                    except Exception as error:
                        if (pause := pause_for(throttled, error)) is not None:
                            await call.throttled(pause)
                        raise
                    await call.settle(used(result) if used else None)
                    return result

            return limited

        return decorate

    async def settle(
        self,
        ticket: str,
        cost: Cost | None = None,
        *,
        success: bool = True,
        throttled: bool = False,
        retry_after: float = 0,
    ) -> str:
        """Ends the call of a ticket from `acquire`, and returns the server's status for it.

        `throttled` reports an upstream's 429, and `retry_after` the pause that it asked for.
        """
        if retry_after and not throttled:
            raise ValueError("retry_after needs throttled=True")
        body = given(ticket=ticket, cost=cost, success=success)
        body |= throttling(retry_after) if throttled else {}
        sending = self._admissions.outbox.send(Request("/v1/settle", body))
        reply = await asyncio.shield(self._servers.connections.finish(sending))
        return str(reply.body["status"]) if reply else "queued"

    async def renew(self, ticket: str) -> None:
        """Extends a ticket's leases. Raises Refused if they are lost."""
        await self._servers.ask(Request("/v1/renew", {"ticket": ticket}))

    async def cancel(self, id: str) -> bool:
        """Takes back the request with this id. Returns whether it had been charged."""
        return bool((await self._servers.ask(Request("/v1/cancel", {"id": id}))).body["changed"])

    async def aclose(self) -> None:
        """Gives unsent settlements a last try, and closes the connections that are idle."""
        await self._admissions.outbox.close()
        await self._servers.connections.close()

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
