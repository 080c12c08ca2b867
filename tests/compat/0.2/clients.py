"""A program written against release 0.2's Python client. Usage: clients.py URL"""

import asyncio
import sys

import sluice

url = sys.argv[1]

with sluice.Client([url], None, timeout=10, on_error="deny", ids=True, tls=None) as limits:
    decision = limits.acquire({"user": "py"}, {"tokens": 10}, max_wait=1, id="py-1")
    assert decision and decision.allowed and not decision.degraded
    assert (decision.reason, decision.status, decision.retry_after) == ("ok", 200, 0)
    assert decision.renew_after > 0 and decision.detail == "" and "ratelimit" in decision.headers
    limit = decision.limits[0]
    assert (limit.name, limit.limit, limit.used, limit.remaining) == ("tokens", 100, 10, 90)
    assert limit.allowed and not limit.shadow and limit.reset_after > 0
    limits.renew(decision.ticket)
    outcome = {"success": True, "throttled": False, "retry_after": 0}
    assert limits.settle(decision.ticket, {"tokens": 1}, **outcome) == "ok"
    assert not limits.cancel("py-1")

    with limits.call({"user": "py"}, cost={"tokens": 10}, max_wait=1) as call:
        assert isinstance(call, sluice.Call) and call.decision.allowed and not call.lost
        call.settle({"tokens": 2}, success=True)
    with limits.call({"user": "py"}, {"tokens": 10}) as call:
        call.throttled(retry_after=0)
    options = {"max_wait": 0, "used": lambda n: {"tokens": n}, "throttled": lambda error: False}
    assert limits.wrap(lambda n: {"user": "py"}, cost={"tokens": 10}, **options)(abs)(-4) == 4
    assert limits.peek({"user": "py"}, {"tokens": 1}).limits[0].used == 7

    key = {"customer": "py"}
    assert limits.override("monthly", key, 20, burst=None, lifetime=60)
    assert limits.credit("monthly", key, 5, id="py")
    assert limits.acquire(key).limits[0].limit == 25
    assert key in [item["attributes"] for item in limits.overrides()]
    assert key in [item["attributes"] for item in limits.usage("monthly", above=0)]
    assert limits.explain(key, request=None)["rules"]
    assert limits.reset(key, rules=["monthly"]).limits
    assert limits.block(key, lifetime=60, note="why") and limits.blocks()[0]["note"] == "why"
    try:
        with limits.call(key):
            sys.exit("a banned call ran")
    except sluice.Denied as denied:
        assert denied.decision.reason == "blocked"
    assert limits.unblock(key)
    try:
        limits.acquire(key, -1)
        sys.exit("a bad cost was taken")
    except sluice.Refused as refused:
        assert (refused.status, refused.field) == (400, "cost")
    assert issubclass(sluice.Unavailable, sluice.Error)

    def site(environ, start_response):
        environ["sluice.call"].settle({"tokens": 3})
        start_response("200 OK", [])
        return [b"hello"]

    wsgi = sluice.WsgiMiddleware(
        app=site, limits=limits, attributes=lambda _: {"user": "py"}, cost={"tokens": 9}, max_wait=0
    )
    assert list(wsgi({}, lambda *_: None)) == [b"hello"]
limits.close()


async def main():
    async def api(scope, receive, send):
        assert isinstance(scope["state"]["sluice"], sluice.AsyncCall)
        await scope["state"]["sluice"].settle({"tokens": 5})

    async with sluice.AsyncClient(url, token=None, timeout=10) as limits:
        asgi = sluice.AsgiMiddleware(
            app=api, limits=limits, attributes=lambda _: {"user": "py"}, cost={"tokens": 9}
        )
        await asgi({"type": "http"}, None, None)
        async with limits.call({"user": "py"}, {"tokens": 1}):
            assert (await limits.peek({"user": "py"})).limits[0].used == 16
    await limits.aclose()


asyncio.run(main())
