import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cordon_guard import Cordon
from shop import POLICY, Shop


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    binary = os.environ["CORDON_BIN"]
    home = str(tmp_path_factory.mktemp("home"))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name not in ("PATH", "PYTHONPATH", "PYTEST_CURRENT_TEST"):
                patch.delenv(name)
        patch.setenv("CORDON_BIN", binary)
        patch.setenv("HOME", home)
        patch.setenv("CORDON_HOME", home)
        patch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        yield


@pytest.fixture(scope="session")
def local(environment):
    with Cordon(policy=POLICY) as cordon:
        yield cordon


class Relay(ThreadingHTTPServer):
    """Stands before the real server, to note each request and to spoil some replies."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.spoil = lambda body: None  # or returns a status and a body

    def fail(self, kind):
        self.spoil = lambda body: (503, b'{"error": "the store is gone"}') if body["event"]["kind"] == kind else None

    @property
    def events(self):
        """One word for each request: a prompt's role, an answer, or else call or result."""
        return [
            body.get("answer") or body["event"].get("role") or body["event"]["kind"].removeprefix("tool_")
            for body in self.requests
        ]


class RelayHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers = self.headers
        path = self.path.removeprefix("/api/v1/")
        status, reply = self.server.spoil(body) or (
            200,
            json.dumps(self.server.upstream.post(path, body, {}, 30)).encode(),
        )
        self.send_response(status)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


@pytest.fixture
def relay(local):
    with Relay(local._server()) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def shop(relay):
    return Shop(relay.url)
