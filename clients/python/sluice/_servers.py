"""Takes a request to the first server that answers it within the deadline."""

import asyncio
import contextlib
import math
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import httpx

from ._breaker import Breaker
from ._connections import Connections
from ._errors import Overloaded, Unavailable
from ._messages import Reply, Request

_NETWORK_ERRORS = (httpx.RequestError, OSError)
_DECISIONS = ("/v1/acquire", "/v1/peek")
_SERVER_IS_FULL = "all connections are in use"


def _raise_if_out_of_descriptors() -> None:
    try:
        socket.socket().close()
    except OSError as error:
        raise Overloaded(f"this process cannot open a connection: {error}") from None


@dataclass
class _Budget:
    """What is left of a request's deadline, and of the wait that it asked for."""

    time: float
    wait: float

    @contextlib.contextmanager
    def spending(self, all_of_it: bool) -> Iterator[float]:
        """Gives one try its timeout: half of what is left, unless it is the last."""
        share, began = self.time if all_of_it else self.time / 2, time.monotonic()
        try:
            yield share
        finally:
            spent = time.monotonic() - began
            self.time -= min(share, max(0, spent - self.wait))
            self.wait = max(0, self.wait - spent)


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
        # The deadline starts behind these queues, or a flood would switch the limits off.
        # Renewals and settlements have their own, so that a flood does not hold them up.
        lanes = self.connections
        async with lanes.decision_lane if request.target in _DECISIONS else lanes.upkeep_lane:
            return await self._ask_in_turn(request)

    def doubt_breakers(self) -> None:
        for server in self._servers:
            server.breaker.allow_a_try()

    async def _ask_in_turn(self, request: Request) -> Reply:
        usable = self._usable()
        failure = Unavailable(self._servers[0].breaker.last_cause)
        denial = None
        budget = _Budget(request.timeout or self.timeout, request.max_wait)
        # A lone server is listed twice, since a stale connection fails at once and leaves time.
        for server in usable * 2 if len(usable) == 1 else usable:
            try:
                with budget.spending(all_of_it=server is usable[-1]) as timeout:
                    reply = await self._try(server, request, budget.wait, timeout)
            except Unavailable as error:
                failure = error
            else:
                if reply.status < 500:
                    return reply.accepted(server.base)
                # Another instance may still have Redis, or not be shutting down.
                denial = reply if reply.is_decision else denial
                kind = Overloaded if reply.complaint == _SERVER_IS_FULL else Unavailable
                failure = kind(f"{server.base}: {reply.complaint}")
                if server is usable[-1]:
                    break
            if budget.time <= 0 or (request.in_doubt and not request.repeatable):
                break
        if denial:
            return denial
        raise failure

    def _usable(self) -> list[_Server]:
        now = time.monotonic()
        for server in self._servers:
            if server.breaker.claim_probe(now):
                self.connections.spawn(self._try(server, Request("/healthz"), 0, self.timeout))
        return [server for server in self._servers if not server.breaker.is_open(now)]

    async def _try(
        self, server: _Server, request: Request, max_wait: float, timeout: float
    ) -> Reply:
        """Raises Unavailable, and tells the breaker why, if no answer came from the server."""
        sent = httpx.Request(
            "GET" if request.body is None else "POST",
            server.base + request.target,
            headers=self._headers,
            content=request.content(max_wait),
        )
        was_in_doubt, request.in_doubt = request.in_doubt, True
        try:
            reply = Reply.of(await self.connections.exchange(sent, max_wait, timeout))
        except _NETWORK_ERRORS as error:
            request.in_doubt = was_in_doubt or not isinstance(error, httpx.ConnectError)
            _raise_if_out_of_descriptors()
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
        raise Unavailable(server.breaker.last_cause)
