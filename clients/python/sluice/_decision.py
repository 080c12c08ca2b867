"""What a caller states, and what it is answered."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Attributes = Mapping[str, str | int | bool | None]
"""What rules match on and count by. A value of None is the same as leaving it out."""

Cost = int | Mapping[str, int]
"""A number of requests, or amounts by unit, such as {"tokens": 900}."""

_HEADERS_FOR_END_CLIENTS = ("retry-after", "ratelimit", "x-ratelimit", "sluice-degraded")


@dataclass(frozen=True)
class Limit:
    """The state of one rule that applied. `reset_after` is in seconds."""

    name: str
    allowed: bool
    limit: int
    used: int
    remaining: int
    reset_after: float
    shadow: bool


@dataclass(frozen=True)
class Decision:
    """The answer to one request. It is true if the request is allowed. Times are in seconds."""

    allowed: bool
    reason: str
    status: int
    """The HTTP status that fits: 200, 429 or 503."""
    degraded: bool
    """Whether a failure policy answered: the server's `on_failure`, or the client's `on_error`."""
    retry_after: float | None
    """None if waiting will not help."""
    headers: Mapping[str, str]
    """Retry-After, RateLimit and the like, with lower-case names, to pass on to an end client."""
    limits: tuple[Limit, ...] = ()
    detail: str = ""
    ticket: str | None = field(default=None, repr=False)
    renew_after: float | None = None

    def __bool__(self) -> bool:
        return self.allowed


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def read_decision(status: int, headers: Mapping[str, str], body: Mapping[str, Any]) -> Decision:
    return Decision(
        allowed=body["allowed"],
        reason=body["reason"],
        status=status,
        degraded=body["degraded"],
        retry_after=_seconds(body["retry_after_ms"]),
        headers={
            name: value
            for name, value in headers.items()
            if name.startswith(_HEADERS_FOR_END_CLIENTS)
        },
        limits=tuple(
            Limit(
                name=limit["name"],
                allowed=limit["allowed"],
                limit=limit["limit"],
                used=limit["used"],
                remaining=limit["remaining"],
                reset_after=limit["reset_after_ms"] / 1000,
                shadow=limit.get("shadow", False),
            )
            for limit in body["limits"]
        ),
        detail=body.get("detail", ""),
        ticket=body.get("ticket"),
        renew_after=_seconds(body.get("renew_after_ms")),
    )


def decision_without_server(reason: str, cause: str) -> Decision:
    allowed = reason == "ok"
    return Decision(
        allowed=allowed,
        reason=reason,
        status=200 if allowed else 503,
        degraded=True,
        retry_after=0 if allowed else 1,
        headers={"sluice-degraded": "true"} | ({} if allowed else {"retry-after": "1"}),
        detail=cause,
    )


def denying_rules(decision: Decision) -> list[str]:
    return [limit.name for limit in decision.limits if not limit.allowed and not limit.shadow]
