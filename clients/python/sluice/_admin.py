"""The routes that need the admin token."""

import math
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict
from urllib.parse import urlencode

from ._admissions import decision_in, given
from ._decision import Attributes, Decision
from ._errors import Unavailable, log
from ._messages import Reply, Request
from ._servers import Servers

# These may scan Redis, and no end client waits for them.
_TIMEOUT = 30


class Override(TypedDict):
    rule: str
    attributes: dict[str, str]
    limit: int
    burst: NotRequired[int]
    for_ms: NotRequired[int]


class Ban(TypedDict):
    attributes: dict[str, str]
    for_ms: NotRequired[int]
    note: NotRequired[str]


class Usage(TypedDict):
    attributes: dict[str, str]
    limit: int
    used: int
    remaining: int
    reset_after_ms: int
    blocked: NotRequired[bool]
    limit_assumed: NotRequired[bool]
    share: NotRequired[float]


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else math.ceil(seconds * 1000)


class Admin:
    """Each method raises Refused or Unavailable. A change returns whether it changed anything."""

    _servers: Servers

    async def override(
        self,
        rule: str,
        attributes: Attributes,
        limit: int | None,
        *,
        burst: int | None = None,
        lifetime: float | None = None,
    ) -> bool:
        """Gives one key another limit, for `lifetime` seconds or for good. None removes it."""
        body = given(rule=rule, attributes=attributes, burst=burst, for_ms=_milliseconds(lifetime))
        return await self._change("/v1/override", body | {"limit": limit})

    async def credit(self, rule: str, attributes: Attributes, amount: int, *, id: str) -> bool:
        """Adds to a fixed window's current period, once for each `id`."""
        body = given(rule=rule, attributes=attributes, amount=amount, id=id)
        return await self._change("/v1/credit", body)

    async def block(
        self, attributes: Attributes, *, lifetime: float | None = None, note: str | None = None
    ) -> bool:
        """Bans every request that has all these attributes, for `lifetime` seconds or for good."""
        body = given(attributes=attributes, for_ms=_milliseconds(lifetime), note=note)
        return await self._change("/v1/block", body)

    async def unblock(self, attributes: Attributes) -> bool:
        """Lifts a ban."""
        return await self.block(attributes, lifetime=0)

    async def reset(
        self, attributes: Attributes, *, rules: Sequence[str] | None = None
    ) -> Decision:
        """Clears the counters of `rules`, or of all matching rules, shared counters included."""
        reply = await self._ask("/v1/reset", given(attributes=attributes, rules=rules))
        if reply.status >= 500:
            raise Unavailable(reply.complaint)
        decision = decision_in(reply)
        if not decision.limits:
            log.warning("A reset cleared nothing: no rule of Sluice matches its attributes.")
        return decision

    async def explain(
        self, attributes: Attributes, *, request: str | None = None
    ) -> dict[str, Any]:
        """Says which rules apply, and why. `request` is an HTTP request as text."""
        return (await self._ask("/v1/explain", given(attributes=attributes, request=request))).body

    async def overrides(self) -> list[Override]:
        return await self._list("/v1/overrides")

    async def blocks(self) -> list[Ban]:
        return await self._list("/v1/blocks")

    async def usage(self, rule: str, *, above: float = 0) -> list[Usage]:
        """Lists the keys that have used at least the fraction `above` of their limit."""
        return await self._list("/v1/usage", rule=rule, above=above)

    async def _ask(self, target: str, body: dict[str, Any] | None = None) -> Reply:
        timeout = max(_TIMEOUT, self._servers.timeout)
        return await self._servers.ask(Request(target, body, timeout=timeout))

    async def _change(self, path: str, body: dict[str, Any]) -> bool:
        answer = (await self._ask(path, body)).body
        if "warning" in answer:
            log.warning("Sluice warns of %s: %s", path, answer["warning"])
        return bool(answer["changed"])

    async def _list(self, path: str, **query: object) -> list[Any]:
        items = []
        while True:
            page = (await self._ask(f"{path}?{urlencode(query)}")).body
            items += page["items"]
            if page["cursor"] is None:
                return items
            query["cursor"] = page["cursor"]
