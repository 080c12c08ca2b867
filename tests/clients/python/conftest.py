import socket

import pytest
from support import Relay, Sluice, eventually, start

import sluice


@pytest.fixture
def serve(tmp_path):
    servers = []

    def serve(*flags):
        servers.append(Sluice(tmp_path / f"sluice{len(servers)}.log", flags))
        return servers[-1]

    yield serve
    for server in servers:
        server.process.kill()
        server.process.wait()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def limits(server):
    with sluice.Client(server.url, timeout=10) as client:
        yield client


@pytest.fixture
def relay(server):
    with Relay(server.url) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture
def nowhere():
    """An address that is ours and refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def on_redis(tmp_path):
    """The flags that put a server on a new Redis."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path / "redis.log"
    options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", tmp_path]
    redis = start(["redis-server", *options], log)
    eventually(lambda: "Ready to accept" in log.read_text())
    yield ["--redis", f"redis://127.0.0.1:{port}", "--redis-timeout", "5s"]
    redis.kill()
    redis.wait()
