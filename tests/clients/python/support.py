"""Real servers on free loopback ports, and a relay that makes their network fail."""

import contextlib
import json
import os
import re
import signal
import socket
import socketserver
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[3]
PROGRAM = os.environ.get("SLUICE_TEST_PROGRAM", ROOT / "build/sluice")


def eventually(condition):
    end = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.01)
    return value


def fetch(url, body=None, **headers):
    """Returns the status, the headers and the text."""
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(urllib.request.Request(url, data, headers), timeout=30)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.headers, reply.read().decode()


def start(line, log):
    with log.open("w") as output:
        line = ["setpriv", "--pdeathsig=KILL", *map(str, line)]
        return subprocess.Popen(line, stdout=output, stderr=output)


class Sluice:
    def __init__(self, log, flags):
        rules = ROOT / "tests/clients/rules.yaml"
        line = [PROGRAM, "serve", "--rules", rules, "--listen", "127.0.0.1:0", "--threads", "2"]
        self.process = start([*line, *flags], log)
        self.url = eventually(lambda: re.search(r"listening on (\S+) ", log.read_text()))[1]

    def used(self, **attributes):
        """What is used of each matching rule, by its name."""
        text = fetch(f"{self.url}/v1/peek", {"attributes": attributes})[2]
        return {limit["name"]: limit["used"] for limit in json.loads(text)["limits"]}

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Relay(socketserver.ThreadingTCPServer):
    """`fault` may become "lose a reply", "hold replies" or "bad gateway"."""

    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.port_behind = int(url.rsplit(":", 1)[1])
        self.fault = None
        self.connections = 0
        self.seen = b""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, caller, _):
        self.connections += 1
        with socket.create_connection(("127.0.0.1", self.port_behind)) as server:
            threading.Thread(target=self._pass_replies, args=(server, caller), daemon=True).start()
            with contextlib.suppress(OSError):
                while data := caller.recv(65536):
                    self.seen += data
                    server.sendall(data)
                server.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, server, caller):
        with contextlib.suppress(OSError):
            while data := server.recv(65536):
                if self.fault == "lose a reply":
                    self.fault = None
                    caller.shutdown(socket.SHUT_RDWR)
                elif self.fault == "bad gateway":
                    caller.sendall(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
                elif self.fault != "hold replies":
                    caller.sendall(data)
