import asyncio
import os
import pickle
import ssl
import subprocess
import time
import types
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import sluice


def test_a_decision_has_the_servers_answer(limits):
    assert limits.peek({"user": 42}).allowed
    assert limits.acquire(types.MappingProxyType({"user": 42, "plan": None}), 2)
    denial = limits.acquire({"user": "42"})
    assert not denial
    assert (denial.reason, denial.status, denial.degraded) == ("over_limit", 429, False)
    assert 3500 < denial.retry_after <= 3600
    assert [(limit.name, limit.used, limit.remaining) for limit in denial.limits] == [
        ("per-user", 2, 0)
    ]
    assert set(denial.headers) == {"retry-after", "ratelimit", "ratelimit-policy"}
    assert limits.acquire({"user": "7"}, 3).retry_after is None


def test_an_id_of_the_callers_is_charged_once_and_can_be_cancelled(limits, server):
    assert all(limits.acquire({"user": "a"}, id="order-1") for _ in range(3))
    assert server.used(user="a") == {"per-user": 1}
    assert limits.cancel("order-1")
    assert server.used(user="a") == {"per-user": 0}


def test_a_ticket_can_be_handled_by_hand(limits, server):
    decision = limits.acquire({"team": "a"}, {"tokens": 900})
    assert decision.renew_after == 300
    limits.renew(decision.ticket)
    assert limits.settle(decision.ticket, {"tokens": 5}) == "ok"
    assert server.used(team="a") == {"slots": 0, "tokens": 5}
    with pytest.raises(sluice.Refused, match="already settled"):
        limits.renew(decision.ticket)
    for throttled in (False, True):
        limits.settle(limits.acquire({"model": "m"}).ticket, throttled=throttled)
        assert (limits.peek({"model": "m"}).limits[0].limit < 100) == throttled


def test_a_turn_in_a_queue_may_come_after_the_deadline(server):
    limits = sluice.Client(server.url, timeout=0.4)
    began = time.monotonic()
    decisions = [limits.acquire({"queue": "q"}) for _ in range(2)]
    assert time.monotonic() - began >= 0.6
    assert all(decision.allowed and not decision.degraded for decision in decisions)


def test_a_wrong_token_is_raised(serve, monkeypatch):
    monkeypatch.setenv("SLUICE_TOKEN", "right")
    server = serve()
    assert sluice.Client(server.url, "right\n", timeout=10).acquire({"user": "a"}).limits
    for token in (None, "wrong"):
        with pytest.raises(sluice.Refused, match="token") as raised:
            sluice.Client(server.url, token, timeout=10).acquire({"user": "a"})
        assert pickle.loads(pickle.dumps(raised.value)).status == 401


def test_a_refused_host_is_raised(server, monkeypatch):
    async def resolve(self, host, port, **options):
        return await real(self, "127.0.0.1", port, **options)

    real = asyncio.BaseEventLoop.getaddrinfo
    monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", resolve)
    limits = sluice.Client(server.url.replace("127.0.0.1", "sluice.test"), timeout=10)
    with pytest.raises(sluice.Refused, match="--allow-host"):
        limits.acquire({"user": "a"})


@pytest.mark.parametrize(
    "attributes, cost, error, words",
    [
        ({"user": "a"}, -1, sluice.Refused, "cost"),
        ({"user": 1.5}, None, sluice.Refused, "attributes.user"),
        ({"user": "x" * 5000}, None, sluice.Refused, "user"),
        ({"user": "x" * 5_000_000}, None, sluice.Refused, "64 KiB"),
        ({"user": "\ud800"}, None, sluice.Refused, "UTF-8"),
        ({"user": uuid.uuid4()}, None, TypeError, "UUID"),
        (None, None, TypeError, "attributes"),
    ],
    ids=range(7),
)
def test_a_bad_request_is_raised_and_opens_no_breaker(limits, attributes, cost, error, words):
    for _ in range(4):
        with pytest.raises(error, match=words):
            limits.acquire(attributes, cost)
    assert not limits.acquire({"user": "a"}).degraded


def test_a_wrong_path_is_raised(server):
    with pytest.raises(sluice.Refused, match="404"):
        sluice.Client(f"{server.url}/limits", timeout=10).acquire({"user": "a"})


@pytest.mark.parametrize(
    "url, options",
    [
        ("127.0.0.1:8080", {}),
        ("redis://127.0.0.1", {}),
        ("http://me:secret@127.0.0.1", {}),
        ("http://127.0.0.1:port", {}),
        ([], {}),
        ("http://127.0.0.1", {"on_error": "open"}),
        ("http://127.0.0.1", {"timeout": 0}),
        ("http://127.0.0.1", {"token": "two\nlines"}),
        ("http://127.0.0.1", {"tls": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}),
    ],
)
def test_bad_settings_are_refused_at_once(url, options):
    with pytest.raises(ValueError):
        sluice.Client(url, **options)


def test_attributes_and_units_that_no_rule_limits_are_reported_once(limits, caplog):
    assert limits.acquire({"usr": "secret"}) and limits.acquire({"usr": "secret"})
    for _ in range(2):
        limits.acquire({"team": "a"}, {"tokens": 1, "token": 9})
    assert len(caplog.messages) == 2 and "counts the 'token' in" in caplog.text
    assert "['usr']" in caplog.text and "secret" not in caplog.text


def test_tls_checks_the_certificate(serve, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    url = serve("--tls-cert", cert, "--tls-key", key).url
    trusting = sluice.Client(url, timeout=10, tls=ssl.create_default_context(cafile=cert))
    assert trusting.acquire({"user": "a"}).limits
    assert "CERTIFICATE" in sluice.Client(url, timeout=10).acquire({"user": "a"}).detail


def test_threads_share_a_client(limits):
    with ThreadPoolExecutor(16) as pool:
        decisions = list(pool.map(lambda n: limits.acquire({"user": n % 10}), range(200)))
    assert sum(map(bool, decisions)) == 20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_client_survives_a_fork(limits, server):
    assert limits.acquire({"user": "a"})
    if (child := os.fork()) == 0:
        os._exit(0 if limits.acquire({"user": "a"}).limits else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert limits.acquire({"user": "a"}).reason == "over_limit"


def test_an_async_client_outlives_its_event_loop(server):
    limits = sluice.AsyncClient(server.url, timeout=10)
    assert [asyncio.run(limits.acquire({"user": "a"})).status for _ in range(3)] == [200, 200, 429]


def test_the_admin_routes(serve, on_redis):
    limits = sluice.Client(serve(*on_redis).url, timeout=10)
    customer = {"customer": "acme & 世"}
    assert limits.override("monthly", customer, 20, lifetime=3600)
    assert [limits.credit("monthly", customer, 5, id="invoice") for _ in range(2)] == [True, False]
    assert limits.acquire(customer, 24).limits[0].limit == 25
    assert [item["limit"] for item in limits.overrides()] == [20]
    assert [item["attributes"] for item in limits.usage("monthly", above=0.9)] == [customer]
    assert limits.usage("monthly", above=1) == []
    assert any(rule["applies"] for rule in limits.explain(customer)["rules"])
    assert limits.reset(customer, rules=["monthly"]).limits
    assert limits.override("monthly", customer, None)
    assert limits.peek(customer).limits[0].limit == 15

    assert limits.block(customer, note="unpaid")
    assert limits.acquire(customer).reason == "blocked"
    assert limits.blocks() == [{"attributes": customer, "note": "unpaid"}]
    assert [limits.unblock(customer) for _ in range(2)] == [True, False]
    with pytest.raises(sluice.Refused, match="null"):
        limits.block({"plan": "free", "user": None})


def test_a_list_has_every_page(serve, on_redis):
    limits = sluice.Client(serve(*on_redis).url, timeout=10)
    for customer in range(1200):
        limits.acquire({"customer": customer})
    assert len({item["attributes"]["customer"] for item in limits.usage("monthly")}) == 1200
