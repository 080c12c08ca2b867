"""A request to the server, and its reply."""

import contextlib
import json
from dataclasses import dataclass
from typing import Any

import httpx

from ._errors import Refused

_MOST_BODY_BYTES = 64 * 1024


@dataclass
class Request:
    target: str
    body: dict[str, Any] | None = None
    """None makes it a GET."""
    max_wait: float = 0
    """How long the server may hold it, on top of the deadline."""
    timeout: float | None = None
    """Replaces the client's deadline."""
    repeatable: bool = True
    in_doubt: bool = False
    """Becomes true if a server may have got a copy that it did not answer."""

    def content(self, max_wait: float) -> bytes | None:
        if self.body is None:
            return None
        wait = {"max_wait_ms": max(1, round(max_wait * 1000))} if self.max_wait else {}
        content = json.dumps(self.body | wait, allow_nan=False, default=_as_dict).encode()
        # The server may hang up on more, which would pass for an outage and be allowed.
        if len(content) > _MOST_BODY_BYTES:
            raise Refused("the request is larger than 64 KiB", 413, "body")
        return content


def _as_dict(value: Any) -> dict[str, Any]:
    if not hasattr(value, "keys"):
        raise TypeError(f"Sluice takes text, integers and booleans, not {type(value).__name__}")
    return dict(value)


@dataclass
class Reply:
    status: int
    headers: httpx.Headers
    body: dict[str, Any]
    """Empty if it is not a JSON object, and so not Sluice's."""

    @classmethod
    def of(cls, response: httpx.Response) -> "Reply":
        body = None
        with contextlib.suppress(ValueError):
            body = response.json()
        return cls(response.status_code, response.headers, body if isinstance(body, dict) else {})

    @property
    def is_decision(self) -> bool:
        return isinstance(self.body.get("allowed"), bool)

    @property
    def complaint(self) -> str:
        return str(self.body.get("detail") or self.body.get("status") or "this is not Sluice")

    def accepted(self, server: str) -> "Reply":
        """Raises Refused unless it is a success or a decision."""
        if self.is_decision or (self.status < 300 and self.body):
            return self
        raise Refused(f"{server}: {self.complaint}", self.status, self.body.get("field"))
