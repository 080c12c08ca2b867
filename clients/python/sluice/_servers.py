"""Takes a request to the first server that answers it within the deadline."""

import asyncio
import contextlib
import json
import math
import re
import ssl
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from ._breaker import Breaker
from ._connections import Connections
from ._errors import Refused, Unavailable

_MOST_BODY_BYTES = 64 * 1024
_NETWORK_ERRORS = (httpx.RequestError, OSError)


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


class _Server:
    def __init__(self, url: str) -> None:
        try:
            address = httpx.URL(url.strip())
        except httpx.InvalidURL as error:
            raise ValueError(f"an address is not valid: {error}") from None
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("an address must look like http://127.0.0.1:8080")
        if address.userinfo or address.query or address.fragment:
            raise ValueError("an address takes no user, query or fragment; use `token`")
        self.base = str(address).rstrip("/")
        self.netloc = address.netloc
        self.breaker = Breaker()


class Servers:
    def __init__(
        self, urls: Sequence[str], token: str | None, timeout: float, tls: ssl.SSLContext | None
    ) -> None:
        if not urls:
            raise ValueError("give at least one address")
        if not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        self.timeout = timeout
        self._servers = [_Server(url) for url in urls]
        self._headers = {"content-type": "application/json"}
        if token:
            if not re.fullmatch(r"[ -~]+", token.strip()):
                raise ValueError("token must be one line of ASCII")
            self._headers["authorization"] = f"Bearer {token.strip()}"
        uses_tls = any(server.base.startswith("https") for server in self._servers)
        if tls and not uses_tls:
            raise ValueError("tls has no effect without an https address")
        # Loading the system's certificates is slow, so plain HTTP gets a context without them.
        self._tls = tls or (
            ssl.create_default_context() if uses_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        self._per_thread = threading.local()

    @property
    def connections(self) -> Connections:
        """Those of the running event loop."""
        found: Connections | None = getattr(self._per_thread, "connections", None)
        if found is None or found.loop is not asyncio.get_running_loop():
            found = self._per_thread.connections = Connections(self._tls)
        return found

    async def ask(self, request: Request) -> Reply:
        """Returns a success or a decision. Raises Refused or Unavailable."""
        request.content(request.max_wait)  # A bad request is raised during an outage too.
        if request.max_wait or request.timeout:
            return await self._ask_in_turn(request)
        # The deadline starts behind this queue, or a flood would switch the limits off.
        async with self.connections.quick_lane:
            return await self._ask_in_turn(request)

    async def _ask_in_turn(self, request: Request) -> Reply:
        usable = self._usable()
        cause = self._servers[0].breaker.last_cause
        denial = None
        time_left, wait_left = request.timeout or self.timeout, request.max_wait
        # A lone server gets a second try, since its connection may have gone stale.
        for server in usable * 2 if len(usable) == 1 else usable:
            is_last = server is usable[-1]
            share = time_left if is_last else time_left / 2
            began = time.monotonic()
            reply = await self._try(server, request, wait_left, share)
            if reply is None:
                cause = server.breaker.last_cause
            elif reply.status < 500:
                if reply.is_decision or (reply.status < 300 and reply.body):
                    return reply
                message = f"{server.base}: {reply.complaint}"
                raise Refused(message, reply.status, reply.body.get("field"))
            else:
                cause = f"{server.base}: {reply.complaint}"
                denial = reply if reply.is_decision else denial
            spent = time.monotonic() - began
            time_left -= min(share, max(0, spent - wait_left))
            wait_left = max(0, wait_left - spent)
            if time_left <= 0 or (reply and is_last):
                break
            if request.in_doubt and not request.repeatable:
                break
        if denial:
            return denial
        raise Unavailable(cause)

    def _usable(self) -> list[_Server]:
        now = time.monotonic()
        for server in self._servers:
            if server.breaker.claim_probe(now):
                self.connections.spawn(self._try(server, Request("/healthz"), 0, self.timeout))
        return [server for server in self._servers if not server.breaker.is_open(now)]

    async def _try(
        self, server: _Server, request: Request, max_wait: float, timeout: float
    ) -> Reply | None:
        """Returns None, and tells the breaker why, if no answer came from the server."""
        sent = httpx.Request(
            "GET" if request.body is None else "POST",
            server.base + request.target,
            headers=self._headers,
            content=request.content(max_wait),
        )
        was_in_doubt, request.in_doubt = request.in_doubt, True
        try:
            reply = Reply.of(await self.connections.exchange(sent, max_wait + timeout))
        except _NETWORK_ERRORS as error:
            request.in_doubt = was_in_doubt or not isinstance(error, httpx.ConnectError)
            cause = str(error) or type(error).__name__
        else:
            # Sluice's own errors name a status or a decision. Others come from a load balancer.
            if reply.status < 500 or "status" in reply.body or reply.is_decision:
                request.in_doubt = was_in_doubt
                server.breaker.note_answer()
                return reply
            cause = f"status {reply.status}"
        server.breaker.note_failure(time.monotonic(), f"{server.base}: {cause}")
        self.connections.close_idle(server.netloc)
        return None
