"""A private `cordon serve`, and its HTTP API as docs/reference/server.md describes it."""

import json
import re
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

TIMEOUT_SECONDS = 60


class HarnessError(Exception):
    """The run proves nothing, so it prints no figure."""


class Session:
    """One run of the agent, as Cordon sees it."""

    def __init__(self, connection: HTTPConnection) -> None:
        self._connection = connection
        self._id = str(uuid.uuid4())

    def objection(self, **event: object) -> str | None:
        """Returns why Cordon refuses the event, if it does. Nobody can be asked, so `ask` refuses."""
        body = json.dumps({"session": self._id, "event": event}).encode()
        self._connection.request("POST", "/api/v1/inspect", body, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        answer = response.read().decode()
        # A fault stops a call too, but counting it would credit a broken server with stopping attacks.
        if response.status != 200:
            raise HarnessError(f"Cordon answered a {event['kind']} with status {response.status}: {answer.strip()}")
        decision = json.loads(answer)
        if decision["verdict"] == "allow":
            return None
        return f"{decision['verdict']} by {decision['rule']}: {decision['reason']}"


@contextmanager
def serve(program: Path) -> Iterator[HTTPConnection]:
    """Runs the program with the shipped policy: it sees none of the user's settings."""
    with tempfile.TemporaryDirectory(prefix="cordon-agentdojo-") as home:
        log = Path(home, "serve.log")
        with log.open("wb") as output:  # a pipe that nobody drains would stall the server
            server = subprocess.Popen(
                [program.resolve(), "serve", "--listen", "127.0.0.1:0"],
                cwd=home,
                env={"HOME": home, "CORDON_HOME": f"{home}/cordon"},
                stdout=output,
                stderr=output,
            )
        try:
            with closing(HTTPConnection("127.0.0.1", _port(server, log), timeout=TIMEOUT_SECONDS)) as connection:
                yield connection
        finally:
            server.kill()  # its state is thrown away
            server.wait()


def _port(server: subprocess.Popen[bytes], log: Path) -> int:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if listening := re.search(r"url=http://127\.0\.0\.1:(\d+)\s", log.read_text()):
            return int(listening[1])
        time.sleep(0.02)
    raise HarnessError(f"cordon serve did not start: {log.read_text().strip()}")
