import asyncio
import functools
import json
import logging
import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, ParamSpec, Self, TypeVar
from urllib.parse import urlsplit

from ._transport import LocalServer, Server, encode, run
from ._types import Answer, Call, CordonError, Decision, Fact, Report, Role

P = ParamSpec("P")
T = TypeVar("T")
Channel = Literal["prompt", "tool_result", "tool_description"]

log = logging.getLogger("cordon_guard")

REMEMBERED_SESSIONS = 10_000
REMEMBERED_BLOCKS = 100


def threaded(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Makes the async twin of a method that blocks."""

    @functools.wraps(function)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(function, *args, **kwargs)

    return twin


@dataclass
class Memory:
    """What the guards in this process have told the firewall about one session."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    seen: set[str] = field(default_factory=set)
    judged: dict[str, Call] = field(default_factory=dict)
    """By id, the calls that have a decision and have yet to run."""
    blocked: deque[Call] = field(default_factory=lambda: deque(maxlen=REMEMBERED_BLOCKS))
    started: bool = False
    """This process has read the conversation's history."""
    resumed: bool = False
    """This process took over a run that another one paused."""


class Cordon:
    """A connection to the firewall. Share one between threads and tasks.

    It uses the server at url, or else at CORDON_URL. With neither, it starts the local binary on first use, with the
    policy file. Every failure is a CordonError. Each method that blocks has an async twin, with an "a" before its name.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        policy: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> None:
        if url and policy is not None:
            raise ValueError("policy is for the local binary: the server at url has its own")
        self._remote: Server | None = None
        if url := url or os.environ.get("CORDON_URL"):
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
                raise ValueError("Cordon's URL must look like http://HOST:PORT or https://HOST")
            if policy is not None:
                log.warning("CORDON_URL is set, so that server's policy applies and %s does not", policy)
            self._remote = Server(url, token or os.environ.get("CORDON_TOKEN"))
        self._policy = None if policy is None else os.path.abspath(policy)
        self._timeout = timeout
        self._local: LocalServer | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._memories: dict[str, Memory] = {}
        self._remembering = threading.Lock()

    def session(
        self,
        id: str | None = None,
        *,
        vars: Mapping[str, Any] | None = None,
        end_user: str | None = None,
        traceparent: str | None = None,
    ) -> "Session":
        """Returns the conversation with this id, or a new one. vars are the values that the policy's rules read."""
        if id == "":
            raise ValueError("a session's id cannot be empty")
        name = uuid.uuid4().hex if id is None else id
        with self._remembering:
            # Putting it back at the end keeps the least recently used one first.
            memory = self._memories[name] = self._memories.pop(name, Memory())
            if len(self._memories) > REMEMBERED_SESSIONS:
                del self._memories[next(iter(self._memories))]
        return Session(self, name, memory, vars, end_user, traceparent)

    def scan(self, text: str, *, channel: Channel = "tool_result") -> Report:
        """Looks for injections, secrets and personal data in text. Nothing is stored."""
        return Report._parse(self._post("scan", {"text": text, "channel": channel}, {}))

    def fence(self, text: str, *, source: str) -> str:
        """Puts untrusted text between markers that it cannot close."""
        return run(["prompt", "fence", f"--source={source}"], text, self._timeout)

    def system(self, body: str = "", *, role: str = "main", rule: str = "") -> str:
        """Ends a system prompt with the role's rule on untrusted data."""
        return run(["prompt", "system", f"--role={role}", f"--rule={rule}"], body, self._timeout)

    def anchor(self, text: str = "", *, goals: Iterable[str], constraints: Iterable[str] = ()) -> str:
        """Ends a planner's input with its goals, each "GOAL" or "ID=GOAL". Fence the untrusted parts of text first."""
        return run(
            ["prompt", "anchor", *_flags("goal", goals), *_flags("constraint", constraints)], text, self._timeout
        )

    def facts(self, events: Iterable[Mapping[str, Any]], *, scope: Iterable[str], **flags: str) -> list[Fact]:
        """Sorts a tool's events by scope. flags are those of `cordon facts`, such as value_field="host"."""
        mapping = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        lines = "".join(encode(dict(event)) + "\n" for event in events)
        output = run(["facts", "--json", *_flags("scope", scope), *mapping, "-"], lines, self._timeout)
        try:
            rows = [json.loads(line) for line in output.split("\n") if line]
            return [Fact(row["value"], row["class"], row["sources"]) for row in rows]
        except (KeyError, TypeError, ValueError) as error:
            raise CordonError("cordon facts printed something other than facts") from error

    def close(self) -> None:
        """Stops the local server, if there is one. The end of the program does so too."""
        with self._starting:
            self._closed = True
            if self._local:
                self._local.stop()

    ascan = threaded(scan)
    afence = threaded(fence)
    asystem = threaded(system)
    aanchor = threaded(anchor)
    afacts = threaded(facts)
    aclose = threaded(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _server(self) -> Server:
        with self._starting:
            if self._closed:
                raise CordonError("the client is closed")
            if self._remote:
                return self._remote
            # Sessions are in the store, so a server that takes a dead one's place knows them.
            if not (self._local and self._local.running):
                self._local = LocalServer(self._policy, self._timeout)
            return self._local.server

    def _post(self, path: str, body: object, headers: Mapping[str, str]) -> dict[str, Any]:
        return self._server().post(path, body, headers, self._timeout)


def _flags(name: str, values: Iterable[str]) -> list[str]:
    return [f"--{name}={value}" for value in ([values] if isinstance(values, str) else values)]


class Session:
    """One conversation, from Cordon.session. Send it each prompt, call and result, in order."""

    def __init__(
        self,
        cordon: Cordon,
        id: str,
        memory: Memory,
        vars: Mapping[str, Any] | None,
        end_user: str | None,
        traceparent: str | None,
    ) -> None:
        self.id = id
        self._cordon = cordon
        self._memory = memory
        # A copy, so that a tool which changes the application's objects cannot change what the rules read.
        self._fields = _present(
            session=id, vars=None if vars is None else json.loads(encode(dict(vars))), end_user=end_user
        )
        self._headers = _present(traceparent=traceparent)

    @property
    def blocked(self) -> list[Call]:
        """The latest calls that a guard in this process stopped, or whose result it withheld."""
        return list(self._memory.blocked)

    @property
    def pending(self) -> list[Call]:
        """The calls that a guard in this process holds for a person's answer."""
        return [call for call in list(self._memory.judged.values()) if call.decision.verdict == "ask"]

    def prompt(self, text: str, *, role: Role = "user") -> Decision:
        """Records a prompt. A system prompt is the operator's; a customer lacks the user's authority."""
        return self._send("inspect", {"kind": "user_prompt", "content": text, "role": role})

    def call(self, tool: str, args: Any, *, call_id: str | None = None) -> Decision:
        """Judges a tool call. Run it only if the decision is allowed."""
        return self._send("inspect", _present(kind="tool_call", tool=tool, args=args, call_id=call_id))

    def result(self, tool: str, content: Any, *, call_id: str | None = None, failed: bool = False) -> Decision:
        """Records a result, as text or as JSON. Show it to the model only if allowed, and with any warning."""
        text = content if isinstance(content, str) else encode(content)
        event = _present(kind="tool_result", tool=tool, content=text, call_id=call_id, failed=failed)
        return self._send("inspect", event)

    def answer(
        self, tool: str, args: Any, answer: Answer, *, call_id: str | None = None, by: str | None = None
    ) -> Decision:
        """Records a person's answer to a call that got ask. Run the call only if the new decision is allowed."""
        event = _present(kind="tool_call", tool=tool, args=args, call_id=call_id)
        return self._send("answer", event, answer=answer, by=by)

    def scan(self, text: str, *, channel: Channel = "tool_result") -> Report:
        """The same as Cordon.scan: the session does not remember the text."""
        return self._cordon.scan(text, channel=channel)

    aprompt = threaded(prompt)
    acall = threaded(call)
    aresult = threaded(result)
    aanswer = threaded(answer)
    ascan = threaded(scan)

    def _send(self, path: str, event: dict[str, Any], **more: Any) -> Decision:
        reply = self._cordon._post(path, {**self._fields, "event": event, **_present(**more)}, self._headers)
        decision = Decision._parse(reply)
        if notices := reply.get("notices"):
            log.warning("%s", notices)
        return decision


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
