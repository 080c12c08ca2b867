"""Real FastAPI and Flask applications, each behind its usual server."""

import asyncio
import gc
import json
import socket
import threading
import time

import fastapi
import fastapi.responses
import flask
import pytest
import uvicorn
import werkzeug.serving
from support import eventually, fetch

import sluice


def endless():
    while True:
        yield b"more"
        time.sleep(0.01)


def attributes_in(query):
    return dict(pair.split("=") for pair in query.split("&")) if query else None


def serve_fastapi(url, **options):
    app = fastapi.FastAPI()
    app.add_middleware(
        sluice.AsgiMiddleware,
        limits=sluice.AsyncClient(url, **options),
        attributes=lambda scope: attributes_in(scope["query_string"].decode()),
        cost={"tokens": 100},
    )

    @app.get("/status/{code}")
    async def status(code: int):
        return fastapi.Response("hello", code)

    @app.get("/settle")
    def settle_from_a_thread(request: fastapi.Request):
        request.state.sluice.settle({"tokens": 7})

    @app.get("/crash")
    def crash():
        raise KeyError

    @app.get("/stream")
    def stream():
        return fastapi.responses.StreamingResponse(endless())

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="on"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    return listener.getsockname()[1], lambda: setattr(server, "should_exit", True)


def serve_flask(url, **options):
    app = flask.Flask(__name__)
    app.wsgi_app = sluice.WsgiMiddleware(
        app.wsgi_app,
        sluice.Client(url, **options),
        lambda environ: attributes_in(environ["QUERY_STRING"]),
        cost={"tokens": 100},
    )

    @app.get("/status/<int:code>")
    def status(code):
        return "hello", code

    @app.get("/settle")
    def settle():
        flask.request.environ["sluice.call"].settle({"tokens": 7})
        return ""

    @app.get("/crash")
    def crash():
        raise KeyError

    @app.get("/stream")
    def stream():
        return endless()

    server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server.port, server.shutdown


@pytest.fixture(params=[serve_fastapi, serve_flask])
def application(request):
    def start(url, **options):
        port, stop = request.param(url, **{"timeout": 10} | options)
        request.addfinalizer(stop)
        return f"http://127.0.0.1:{port}"

    return start


def test_it_sets_the_headers_and_answers_429(application, server):
    app = application(server.url)
    status, headers, text = fetch(f"{app}/status/201?user=a")
    assert (status, text) == (201, "hello")
    assert headers["RateLimit"].startswith('"per-user";r=1')
    assert headers["RateLimit-Policy"] == '"per-user";q=2;w=3600'
    fetch(f"{app}/status/200?user=a")
    status, headers, text = fetch(f"{app}/status/200?user=a")
    assert (status, headers["Content-Type"]) == (429, "application/problem+json")
    assert 3500 < int(headers["Retry-After"]) <= 3600
    assert json.loads(text)["violated-policies"] == ["per-user"]
    assert "RateLimit" not in fetch(f"{app}/status/200")[1]


def test_errors_count_as_failures(application, server):
    app = application(server.url)
    for path, failures in [("status/302", 0), ("status/401", 1), ("crash", 2)]:
        fetch(f"{app}/{path}?email=a&team=a")
        eventually(lambda: server.used(team="a")["slots"] == 0)
        assert server.used(email="a") == {"login": failures}


def test_a_handler_settles_the_real_cost(application, server):
    assert fetch(f"{application(server.url)}/settle?team=a")[0] == 200
    eventually(lambda: server.used(team="a") == {"slots": 0, "tokens": 7})


def test_a_stream_holds_its_slot_until_the_client_hangs_up(application, server):
    app = application(server.url)
    with socket.create_connection(("127.0.0.1", int(app.rsplit(":", 1)[1]))) as client:
        client.sendall(b"GET /stream?only=a&email=a&buyer=a HTTP/1.1\r\nHost: app\r\n\r\n")
        assert b" 200 " in client.recv(100)
        assert fetch(f"{app}/status/200?only=a")[0] == 429
    eventually(lambda: server.used(only="a") == {"one": 0})
    assert server.used(email="a", buyer="a") == {"login": 1, "paid": 1}


@pytest.mark.parametrize("on_error, expected", [("allow", 200), ("deny", 503)])
def test_an_outage_is_marked(application, nowhere, on_error, expected):
    app = application(f"http://{nowhere}", on_error=on_error)
    status, headers, text = fetch(f"{app}/status/200?user=a")
    assert (status, headers["Sluice-Degraded"]) == (expected, "true")
    assert nowhere not in text


def test_a_wrong_token_is_a_server_error(application, serve, monkeypatch):
    monkeypatch.setenv("SLUICE_TOKEN", "right")
    assert fetch(f"{application(serve().url, token='wrong')}/status/200?user=a")[0] == 500


def test_a_wsgi_reply_that_nobody_closes_frees_its_slot(limits, server):
    app = flask.Flask(__name__)
    app.get("/")(lambda: "hello")
    app.wsgi_app = sluice.WsgiMiddleware(app.wsgi_app, limits, lambda environ: {"only": "a"})
    assert [app.test_client().get("/").text for _ in range(2)] == ["hello", "hello"]
    assert app.test_client().get("/").status_code == 200
    gc.collect()
    eventually(lambda: server.used(only="a") == {"one": 0})


def test_websockets_are_limited_too(server):
    async def app(scope, receive, send):
        await send({"type": "websocket.accept"})

    async def user(scope):
        return {"user": "a"}

    async def main():
        async def send(message):
            sent.append(message.get("status", message["type"]))

        sent = []
        async with sluice.AsyncClient(server.url, timeout=10) as limits:
            for extensions in ({}, {}, {}, {"websocket.http.response": {}}):
                scope = {"type": "websocket", "extensions": extensions}
                await sluice.AsgiMiddleware(app, limits, user)(scope, None, send)
        return sent[:4]

    assert asyncio.run(main()) == ["websocket.accept", "websocket.accept", "websocket.close", 429]
