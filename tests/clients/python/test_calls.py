import asyncio
import inspect
import os
import pickle
import random
import signal
import threading
import time

import pytest
from support import eventually

import sluice


def test_a_call_holds_its_quota_until_it_is_settled(limits, server, caplog):
    with limits.call({"team": "a"}, cost={"tokens": 900}) as call:
        assert server.used(team="a") == {"slots": 1, "tokens": 900}
        call.settle({"tokens": 400})
        assert server.used(team="a") == {"slots": 0, "tokens": 400}
        call.settle({"tokens": 1})
    with limits.call({"team": "a"}, cost={"tokens": 100}):
        pass
    assert server.used(team="a") == {"slots": 0, "tokens": 500}
    assert len(caplog.messages) == 1 and "settled twice" in caplog.text


def test_an_exception_is_a_failure_and_a_denial_is_raised(limits):
    for _ in range(3):
        with limits.call({"email": "a"}):
            pass
    for _ in range(2):
        with pytest.raises(KeyError), limits.call({"email": "a"}):
            raise KeyError
    with pytest.raises(sluice.Denied, match=r"over_limit \(login\); try again in") as raised:
        with limits.call({"email": "a"}):
            pytest.fail("a denied call ran")
    assert pickle.loads(pickle.dumps(raised.value)).decision.status == 429


@pytest.mark.parametrize("amount, error", [(-1, sluice.Refused), (object(), TypeError)])
def test_a_bad_cost_is_raised_and_still_frees_the_slot(limits, server, amount, error):
    with pytest.raises(error), limits.call({"team": "a", "buyer": "a"}, {"tokens": 9}) as call:
        call.settle({"tokens": amount})
    assert server.used(team="a", buyer="a") == {"slots": 0, "tokens": 9, "paid": 1}


def test_a_long_call_renews_its_lease(limits, server):
    with limits.call({"job": "a"}) as call:
        time.sleep(1.5)
        assert server.used(job="a") == {"short": 1}
    assert not call.lost


def test_a_call_learns_that_its_lease_is_lost(limits, server, caplog):
    with limits.call({"job": "a"}) as call:
        with server.frozen():
            eventually(lambda: call.lost)
            time.sleep(0.1)
        eventually(lambda: "lost its lease" in caplog.text)
    assert call.lost


def test_a_call_waits_for_room_beyond_the_deadline(server):
    limits = sluice.Client(server.url, timeout=0.4)
    ticket = limits.acquire({"only": "a"}).ticket
    threading.Timer(0.8, limits.settle, [ticket]).start()
    with limits.call({"only": "a"}, max_wait=20) as call:
        assert not call.decision.degraded


def test_a_throttled_call_pauses_its_rule(limits):
    with limits.call({"model": "m"}) as call:
        call.throttled(30)
    denial = limits.acquire({"model": "m"})
    assert 20 < denial.retry_after <= 31 and denial.limits[0].limit < 100


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored, and Python leaves it so."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_an_interrupt_frees_the_slot_before_it_is_raised(relay, server, interruptible):
    def interrupt():
        eventually(lambda: server.used(team="a")["slots"] == 1)
        os.kill(os.getpid(), signal.SIGINT)

    relay.fault = "hold replies"
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt), sluice.Client(relay.url, timeout=10).call({"team": "a"}):
        pytest.fail("an interrupted call ran")
    assert server.used(team="a")["slots"] == 0


def test_calls_cancelled_at_random_moments_leave_no_slot_held(serve, on_redis):
    server, dice = serve(*on_redis), random.Random(1)
    reached = {"waiting": 0, "working": 0, "leaving": 0, "done": 0}

    async def work(limits, progress):
        async with limits.call({"team": "a"}, max_wait=dice.choice([0, 30])):
            progress.append("working")
            await asyncio.sleep(dice.uniform(0, 0.02))
            progress.append("leaving")
        progress.append("done")

    async def cancel_some(limits):
        for _ in range(40):
            progress = ["waiting"]
            task = asyncio.create_task(work(limits, progress))
            for _ in range(dice.choice([1, 1, 3])):
                await asyncio.sleep(dice.choice([0, 0.002, 0.03, 0.15]) * dice.random())
                task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() or isinstance(task.exception(), sluice.Denied | None)
            reached[progress[-1]] += 1

    async def main():
        async with sluice.AsyncClient(server.url, timeout=10) as limits:
            await asyncio.gather(*(cancel_some(limits) for _ in range(25)))

    asyncio.run(main())
    assert sum(reached.values()) == 1000 and reached["waiting"] and reached["working"], reached
    assert server.used(team="a")["slots"] == 0


@pytest.mark.parametrize("ids", [True, False])
def test_a_call_cancelled_before_its_turn_frees_its_slot(server, ids):
    async def main():
        async with sluice.AsyncClient(server.url, timeout=10, ids=ids) as limits:
            await limits.acquire({"queue": "q"})
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.3), limits.call({"queue": "q", "team": "a"}):
                    pytest.fail("it ran before its turn")

    asyncio.run(main())
    assert server.used(team="a")["slots"] == 0


def test_an_async_settlement_counts_whether_or_not_it_is_awaited(server):
    async def main():
        async with sluice.AsyncClient(server.url, timeout=10) as limits:
            async with limits.call({"team": "a"}, {"tokens": 100}) as call:
                call.settle({"tokens": 1})
            async with limits.call({"team": "a"}, {"tokens": 100}) as call:
                await call.settle({"tokens": 2})
                assert server.used(team="a") == {"slots": 0, "tokens": 3}

    asyncio.run(main())


@pytest.mark.parametrize("is_async", [False, True])
def test_a_wrapped_tool(server, is_async):
    def search(team: str, source: str = "web") -> int:
        """Searches."""
        if source == "busy":
            raise ConnectionError(30)
        return 7

    async def search_async(team: str, source: str = "web") -> int:
        """Searches."""
        return search(team, source)

    limits = (sluice.AsyncClient if is_async else sluice.Client)(server.url, timeout=10)
    tool = limits.wrap(
        lambda team, source="web": {"team": team, "model": source},
        cost={"tokens": 100},
        used=lambda result: {"tokens": result},
        throttled=lambda error: error.args[0] if isinstance(error, ConnectionError) else None,
    )(search_async if is_async else search)
    finish = asyncio.run if is_async else lambda result: result

    assert (tool.__doc__, inspect.signature(tool)) == ("Searches.", inspect.signature(search))
    assert finish(tool("a")) == 7
    with pytest.raises(ConnectionError):
        finish(tool("a", source="busy"))
    with pytest.raises(sluice.Denied, match="provider"):
        finish(tool("a", source="busy"))
    assert server.used(team="a") == {"slots": 0, "tokens": 7}


@pytest.mark.parametrize("is_throttling", [False, True])
def test_a_tools_throttling_may_be_told_by_a_boolean(limits, is_throttling):
    with pytest.raises(ValueError):
        limits.wrap({"model": "m"}, throttled=lambda error: is_throttling)(lambda: int(""))()
    assert (limits.peek({"model": "m"}).limits[0].limit < 100) == is_throttling


def test_settlements_survive_the_end_of_their_event_loop(server):
    limits = sluice.AsyncClient(server.url, timeout=10)

    async def work(holding, end):
        async with limits.call({"team": "a"}):
            await holding.wait()
            await end.wait()

    async def main(turns):
        holding, end = asyncio.Barrier(11), asyncio.Event()
        tasks = [asyncio.create_task(work(holding, end)) for _ in range(10)]
        await holding.wait()
        end.set()
        for _ in range(turns):
            await asyncio.sleep(0)
        return tasks

    for turns in range(8):
        asyncio.run(main(turns))
        assert server.used(team="a")["slots"] == 0


def test_closing_a_client_leaves_its_calls_running(limits, server):
    with limits.call({"job": "a"}) as call:
        limits.close()
        time.sleep(1.2)
        assert server.used(job="a") == {"short": 1}
    assert not call.lost


def test_a_tool_that_would_run_outside_its_call_is_refused(limits):
    async def asynchronous():
        pass

    def generator():
        yield

    for tool in (asynchronous, generator):
        with pytest.raises(TypeError):
            limits.wrap({"team": "a"})(tool)
