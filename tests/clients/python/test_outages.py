import asyncio
import resource
import subprocess
import sys
import time

import pytest
from support import ROOT, eventually

import sluice


def test_connections_are_kept_alive(relay):
    limits = sluice.Client(relay.url, timeout=10)
    for user in range(20):
        limits.acquire({"user": user})
    assert relay.connections == 1


def test_a_lost_reply_is_asked_for_again_and_charged_once(relay, server):
    relay.fault = "lose a reply"
    decision = sluice.Client(relay.url, timeout=10).acquire({"user": "a"})
    assert decision.allowed and not decision.degraded
    assert relay.seen.count(b"/v1/acquire") == 2
    assert server.used(user="a") == {"per-user": 1}


def test_without_ids_only_an_unsent_request_is_retried(relay, server, nowhere):
    limits = sluice.Client([f"http://{nowhere}", relay.url, server.url], timeout=10, ids=False)
    relay.fault = "lose a reply"
    assert limits.acquire({"user": "a"}).degraded
    assert b'"id"' not in relay.seen
    assert server.used(user="a") == {"per-user": 1}


@pytest.mark.parametrize("on_error, status", [("allow", 200), ("deny", 503)])
def test_a_dead_server_follows_on_error_and_is_logged_once(nowhere, caplog, on_error, status):
    limits = sluice.Client(f"http://{nowhere}", on_error=on_error)
    for decision in [limits.acquire({"user": "a"}) for _ in range(5)]:
        assert (decision.allowed, decision.status) == (on_error == "allow", status)
        assert decision.degraded and decision.headers["sluice-degraded"] == "true"
    assert len(caplog.messages) == 1 and nowhere in caplog.text
    with pytest.raises(sluice.Unavailable):
        limits.overrides()


def test_the_servers_own_denial_in_an_outage_stands(serve, nowhere):
    limits = sluice.Client(serve("--redis", f"redis://{nowhere}").url, timeout=10)
    for _ in range(5):
        decision = limits.acquire({"payer": "a"})
        assert (decision.allowed, decision.reason) == (False, "store_unavailable")


@pytest.mark.parametrize("fault", ["hold replies", "bad gateway"])
def test_an_open_breaker_sends_only_probes_until_the_server_is_back(relay, fault):
    limits = sluice.Client(relay.url)
    relay.fault = fault
    assert all(limits.acquire({"user": "a"}).degraded for _ in range(3))
    sent = relay.seen.count(b"/v1/acquire")
    assert all(limits.acquire({"user": "a"}).degraded for _ in range(200))
    assert relay.seen.count(b"/v1/acquire") <= max(sent, 3)
    relay.fault = None
    eventually(lambda: not limits.acquire({"user": "b"}).degraded)
    assert b"/healthz" in relay.seen


def test_the_next_address_answers_for_a_dead_and_a_frozen_one(serve, on_redis, nowhere):
    first, second = serve(*on_redis), serve(*on_redis)
    limits = sluice.Client([f"http://{nowhere}", first.url, second.url], timeout=1)
    with first.frozen():
        decisions = [limits.acquire({"user": "a"}) for _ in range(5)]
    assert [decision.status for decision in decisions] == [200, 200, 429, 429, 429]
    assert not any(decision.degraded for decision in decisions)
    assert first.used(user="a") == {"per-user": 2}


def test_a_request_that_a_frozen_server_admits_later_is_taken_back(server):
    limits = sluice.Client(server.url)
    with server.frozen(), limits.call({"team": "a"}) as call:
        assert call.decision.degraded
    eventually(lambda: not limits._client._admissions.outbox._waiting)
    assert server.used(team="a")["slots"] == 0


def test_a_settlement_arrives_after_an_outage(relay, server):
    limits = sluice.Client(relay.url, timeout=0.5)
    relay.fault = "bad gateway"
    ticket = sluice.Client(server.url, timeout=10).acquire({"team": "a"}, {"tokens": 900}).ticket
    assert all(limits.peek({"team": "a"}).degraded for _ in range(3))
    assert limits.settle(ticket, {"tokens": 7}) == "queued"
    assert server.used(team="a")["slots"] == 1
    relay.fault = None
    eventually(lambda: server.used(team="a") == {"slots": 0, "tokens": 7})


def test_a_flood_does_not_switch_the_limits_off(server):
    async def flood():
        async with sluice.AsyncClient(server.url, timeout=1) as limits:
            return await asyncio.gather(*(limits.acquire({"user": "a"}) for _ in range(3000)))

    assert sum(map(bool, asyncio.run(flood()))) == 2


def test_a_flood_of_waiting_calls_keeps_to_its_limit_and_holds_up_no_other_tenant(serve):
    async def wait(limits, only, max_wait):
        async with limits.call({"only": only}, max_wait=max_wait) as call:
            return call.decision.degraded

    async def main(url):
        async with sluice.AsyncClient(url, timeout=1) as limits:
            ticket = (await limits.acquire({"only": "a"})).ticket
            flood = [asyncio.create_task(wait(limits, "a", 60)) for _ in range(300)]
            await asyncio.sleep(0)
            with pytest.raises(sluice.Denied, match="over_limit"):
                await wait(limits, "a", 0.1)
            assert await wait(limits, "b", 60) is False
            await limits.settle(ticket)
            assert set(await asyncio.gather(*flood)) == {False}

    asyncio.run(main(serve("--max-connections", "150").url))


def test_the_lack_of_a_connection_denies_whatever_on_error_says(serve):
    url = serve("--max-connections", "1").url
    with sluice.Client(url, timeout=10) as first, sluice.Client(url, timeout=10) as second:
        assert first.acquire({"user": "a"})
        assert "all connections" in second.acquire({"user": "b"}).detail
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limit[1]))
        try:
            decision = second.acquire({"user": "b"})
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    assert (decision.allowed, decision.reason) == (False, "overloaded")
    assert "this process" in decision.detail


def test_a_program_that_ends_gives_a_waiting_settlement_its_last_try(relay, limits):
    relay.fault = "bad gateway"
    code = f"""if True:
        import sluice
        limits = sluice.Client("{relay.url}", timeout=10)
        [limits.peek({{}}) for _ in range(3)]
        print(limits.settle("{limits.acquire({"team": "a"}).ticket}"))"""
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, cwd=ROOT / "clients/python", capture_output=True, text=True)
    assert done.stdout == "queued\n" and "did not get a /v1/settle" in done.stderr
    assert b"/v1/settle" in relay.seen


def test_a_stall_of_the_caller_is_no_outage(server):
    async def stall():
        async with sluice.AsyncClient(server.url, timeout=0.6) as limits:
            asking = asyncio.create_task(limits.acquire({"user": "a"}))
            await asyncio.sleep(0)
            time.sleep(0.8)
            return await asking

    assert not asyncio.run(stall()).degraded
