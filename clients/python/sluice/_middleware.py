"""Makes each request to an ASGI or WSGI application a scoped call."""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ._async_client import AsyncClient
from ._client import Call, Client
from ._decision import Attributes, Cost, Decision, denying_rules
from ._errors import Denied
from ._tools import cost_for

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
AsgiApplication = Callable[[Scope, Receive, Send], Awaitable[None]]

_QUOTA_EXCEEDED = "https://iana.org/assignments/http-problem-types#quota-exceeded"
_HEADS = ("http.response.start", "websocket.accept", "websocket.http.response.start")


def _denial(decision: Decision) -> tuple[list[tuple[str, str]], bytes]:
    """The headers and the body. The decision's detail is for operators, so it is left out."""
    problem = {"title": HTTPStatus(decision.status).phrase, "status": decision.status}
    if decision.status == 429 and (rules := denying_rules(decision)):
        problem |= {"type": _QUOTA_EXCEEDED, "violated-policies": rules}
    body = json.dumps(problem).encode()
    content = {"content-type": "application/problem+json", "content-length": str(len(body))}
    return [*decision.headers.items(), *content.items()], body


def _success_of(status: int, is_whole: bool) -> bool | None:
    """None if a good reply was cut short, so that hanging up never gets quota back."""
    if status >= 400:
        return False
    return True if is_whole else None


def _as_bytes(headers: Iterable[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers]


class AsgiMiddleware:
    """Limits HTTP requests and WebSockets. `attributes` takes the scope; None exempts it.

    The application finds the call in `scope["state"]["sluice"]`. Unless it settles that itself, a
    whole reply with a status below 400 is a success.
    """

    def __init__(
        self,
        app: AsgiApplication,
        limits: AsyncClient,
        attributes: Callable[[Scope], Attributes | None | Awaitable[Attributes | None]],
        *,
        cost: Cost | Callable[[Scope], Cost] | None = None,
        max_wait: float = 0,
    ) -> None:
        if not isinstance(limits, AsyncClient):
            raise TypeError("AsgiMiddleware needs an AsyncClient")
        self._app = app
        self._limits = limits
        self._attributes = attributes
        self._cost = cost
        self._max_wait = max_wait

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated: Any = self._attributes(scope) if scope["type"] in ("http", "websocket") else None
        if inspect.isawaitable(stated):
            stated = await stated
        if stated is None:
            return await self._app(scope, receive, send)
        call = self._limits.call(stated, cost_for(self._cost, scope), max_wait=self._max_wait)
        try:
            await call.__aenter__()
        except Denied as denied:
            return await self._deny(denied.decision, scope, send)
        status, is_whole = 500, False

        async def send_with_headers(message: Message) -> None:
            nonlocal status, is_whole
            if message["type"] in _HEADS:
                status = message.get("status", 101)
                added = _as_bytes(call.decision.headers.items())
                message = {**message, "headers": [*(message.get("headers") or ()), *added]}
            await send(message)
            # A framework ends a stream without its last part when the client hangs up.
            is_whole = not message.get("more_body", message["type"] == "http.response.start")

        try:
            scope.setdefault("state", {})["sluice"] = call
            await self._app(scope, receive, send_with_headers)
        finally:
            await call._leave(_success_of(status, is_whole))

    async def _deny(self, decision: Decision, scope: Scope, send: Send) -> None:
        kind = "http.response" if scope["type"] == "http" else "websocket.http.response"
        if scope["type"] == "websocket" and kind not in (scope.get("extensions") or ()):
            return await send({"type": "websocket.close"})
        headers, body = _denial(decision)
        head = {"status": decision.status, "headers": _as_bytes(headers)}
        await send({"type": f"{kind}.start", **head})
        await send({"type": f"{kind}.body", "body": body})


class WsgiMiddleware:
    """Limits requests. `attributes` takes the environ; None exempts the request.

    The application finds the call in `environ["sluice.call"]`. Unless it settles that itself, a
    whole reply with a status below 400 is a success.
    """

    def __init__(
        self,
        app: WSGIApplication,
        limits: Client,
        attributes: Callable[[WSGIEnvironment], Attributes | None],
        *,
        cost: Cost | Callable[[WSGIEnvironment], Cost] | None = None,
        max_wait: float = 0,
    ) -> None:
        if not isinstance(limits, Client):
            raise TypeError("WsgiMiddleware needs a blocking Client")
        self._app = app
        self._limits = limits
        self._attributes = attributes
        self._cost = cost
        self._max_wait = max_wait

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        stated = self._attributes(environ)
        if stated is None:
            return self._app(environ, start_response)
        call = self._limits.call(stated, cost_for(self._cost, environ), max_wait=self._max_wait)
        try:
            environ["sluice.call"] = call.__enter__()
        except Denied as denied:
            headers, body = _denial(denied.decision)
            status = HTTPStatus(denied.decision.status)
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]
        reply = _WsgiReply(call, start_response)
        try:
            reply.body = self._app(environ, reply.start)
        except BaseException:
            call._leave(False)
            raise
        # Without a ticket there is nothing to settle, and the server can still send files itself.
        return reply if call.decision.ticket else reply.body


class _WsgiReply:
    """Holds a call until the server has sent the body, or has given up on it."""

    body: Iterable[bytes]

    def __init__(self, call: Call, start_response: StartResponse) -> None:
        self._call = call
        self._start_response = start_response
        self._status = 500

    def start(
        self, status: str, headers: list[tuple[str, str]], exc_info: Any = None
    ) -> Callable[[bytes], object]:
        self._status = int(status[:3])
        headers = [*headers, *self._call.decision.headers.items()]
        return self._start_response(status, headers, exc_info)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.body:  # `yield from` would close the body a second time.
            yield chunk
        self._call._leave(_success_of(self._status, is_whole=True))

    def close(self) -> None:
        try:
            if hasattr(self.body, "close"):
                self.body.close()
        finally:
            self._call._leave(_success_of(self._status, is_whole=False))

    def __del__(self) -> None:
        # Test clients may never close a reply. This does not wait, since any thread can get here.
        self._call._call._leave(_success_of(self._status, is_whole=False))
