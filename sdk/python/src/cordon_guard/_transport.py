"""The two ways to reach Cordon: HTTP, and its binary."""

import contextlib
import http.client
import json
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ._types import CordonError


def encode(value: object) -> str:
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise CordonError(f"not JSON: {error}") from error


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


@dataclass(frozen=True)
class Server:
    url: str
    token: str | None = field(repr=False)

    def post(self, path: str, body: object, headers: Mapping[str, str], timeout: float) -> dict[str, Any]:
        # Unlike urllib, http.client follows no redirect and uses no proxy, so the token goes nowhere else.
        url = urlsplit(self.url)
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {**headers, "Content-Type": "application/json"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        try:
            with contextlib.closing(connect(url.netloc, timeout=timeout)) as connection:
                connection.request("POST", f"{url.path.rstrip('/')}/api/v1/{path}", utf8(encode(body)), headers)
                response = connection.getresponse()
                data = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise CordonError(f"no answer from {self.url}: {error}") from error
        except ValueError:  # its message would quote the token
            raise CordonError("the token or the traceparent is not valid in a header") from None
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise CordonError(f"status {response.status} from {self.url}, without a JSON object")
        if response.status != http.HTTPStatus.OK:
            raise CordonError(f"status {response.status} from {self.url}: {reply.get('error')}")
        return reply


def binary() -> str:
    path = os.environ.get("CORDON_BIN") or shutil.which("cordon")
    if not path:
        raise CordonError("the cordon binary is not on PATH, and CORDON_BIN is not set")
    return path


def run(args: list[str], text: str, timeout: float) -> str:
    """Runs a command of the binary on text, and returns its output."""
    try:
        done = subprocess.run([binary(), *args], input=utf8(text), capture_output=True, timeout=timeout)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise CordonError(f"cordon {args[0]}: {error}") from error
    if done.returncode != 0:
        raise CordonError(done.stderr.decode(errors="replace").strip() or f"cordon {args[0]} failed")
    return done.stdout.decode(errors="replace").removesuffix("\n")


class LocalServer:
    """A `cordon serve` of this program's own. It exits when its standard input closes, so even after a kill."""

    def __init__(self, policy: str | None, timeout: float) -> None:
        token = secrets.token_urlsafe(32)
        command = [binary(), "serve", "--listen=127.0.0.1:0", "--json", "--require-token", "--exit-with-stdin"]
        if policy is not None:
            command.append(f"--policy={policy}")
        with tempfile.TemporaryFile() as log:
            try:
                # In a session of its own, Ctrl-C does not end it before the program has finished.
                self._process = process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**os.environ, "CORDON_ADMIN_TOKEN": token},
                    start_new_session=True,
                )
            except OSError as error:
                raise CordonError(f"starting {command[0]}: {error}") from error
            self.stop = weakref.finalize(self, _stop, process)
            patience = threading.Timer(timeout, process.kill)
            patience.start()
            try:
                assert process.stdout
                self.server = Server(json.loads(process.stdout.readline())["url"], token)
            except (ValueError, KeyError, TypeError):
                self.stop()
                log.seek(0)
                said = log.read().decode(errors="replace").strip()
                raise CordonError(f"cordon serve did not start: {said or 'it printed no address'}") from None
            finally:
                patience.cancel()

    @property
    def running(self) -> bool:
        return self._process.poll() is None


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:
        # A forked child may hold standard input open. In that child, this sends no signal.
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
