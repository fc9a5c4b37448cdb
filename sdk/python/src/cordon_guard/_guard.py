"""What the frameworks' guards share: each event is sent once, and every failure stops something."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal

from ._client import Session, log, threaded
from ._transport import encode, utf8
from ._types import Answer, Call, CordonError, Decision, Role

Sessions = Session | Callable[[Any], Session]
"""One conversation's session, or a function that finds it from the context that the application gave the run."""

UserRole = Literal["user", "customer"]

inside_tool = ContextVar("inside_tool", default=False)
"""Set while a tool runs. The "user" of an agent that a tool starts is the model."""


@contextmanager
def running_tool() -> Iterator[None]:
    token = inside_tool.set(True)
    try:
        yield
    finally:
        inside_tool.reset(token)


@dataclass(frozen=True)
class Prompt:
    text: str
    system: bool = False
    id: str = ""
    new: bool = False
    """It may have come after the run was paused."""


@dataclass(frozen=True)
class Result:
    tool: str
    call_id: str
    text: str
    failed: bool = False
    new: bool = False


@dataclass(frozen=True)
class Refusal:
    """A call that a person refused. Some frameworks tell only the model."""

    tool: str
    call_id: str
    args: Any
    by: str | None = None


Entry = Prompt | Result | Refusal


@dataclass(frozen=True)
class Reading:
    """What the model may read of a result."""

    note: str
    withheld: bool = False

    def of(self, text: str) -> str:
        if self.withheld:
            return self.note
        return f"{self.note}\n\n{text}" if self.note else text


def denial(decision: Decision) -> str:
    """What the model reads about a stopped call. The remedy is left out, or a customer could read it."""
    return f"Cordon blocked this call. {decision.reason}"


def digest(text: str) -> str:
    return hashlib.sha256(utf8(text)).hexdigest()[:32]


@dataclass(frozen=True)
class Options:
    sessions: Sessions
    role: UserRole
    approvals: bool

    def guard(self, context: Any) -> "Guard":
        if isinstance(self.sessions, Session):
            return Guard(self.sessions, self)
        session = self.sessions(context)
        # With a new session for each event, no call would be judged in the light of earlier results.
        if not session._memory.started and self.sessions(context).id != session.id:
            raise ValueError("the function must return the same session for a conversation: give it an id")
        return Guard(session, self)


class Guard:
    """Guards one session. Only catch_up raises CordonError; elsewhere a failure is a denial."""

    def __init__(self, session: Session, options: Options) -> None:
        self.session = session
        self.options = options
        self.memory = session._memory

    def catch_up(self, history: Iterable[Entry]) -> None:
        """Records whatever the model is about to read and the firewall has not seen."""
        entries, memory = list(history), self.memory
        with memory.lock:
            if any(isinstance(entry, Refusal) for entry in entries):
                self.resume()
            repeats: Counter[str] = Counter()
            for entry in entries:
                if isinstance(entry, Prompt):
                    if inside_tool.get() and not entry.system:
                        continue
                    key = f"{entry.system} {entry.id} {digest(entry.text)}"
                    repeats[key] += 1  # a second "yes" is a prompt of its own
                    key = f"prompt {repeats[key]} {key}"
                else:
                    key = f"call {entry.call_id}"
                if key not in memory.seen:
                    self._record(entry)
                    memory.seen.add(key)
            memory.started, memory.resumed = True, False

    def _record(self, entry: Entry) -> None:
        if isinstance(entry, Refusal):
            call = self.memory.judged.pop(entry.call_id, None)
            if self.memory.resumed or (call and call.decision.verdict == "ask"):
                args = call.args if call else entry.args
                decision = self.answer(entry.tool, args, entry.call_id, "deny", entry.by)
                self.settle(entry.tool, args, entry.call_id, decision)
            return
        if self.memory.resumed and not entry.new:
            return  # the process that paused the run has sent it
        if isinstance(entry, Prompt):
            role: Role = "operator" if entry.system else self.options.role
            decision = self.session.prompt(entry.text, role=role)
        else:
            self.memory.judged.pop(entry.call_id, None)  # something else has ended that call
            decision = self.session.result(entry.tool, entry.text, call_id=entry.call_id, failed=entry.failed)
        if not decision.allowed:
            raise CordonError(f"the model may not read this conversation: {decision.reason}")

    def resume(self) -> bool:
        """Notes that a person's answer has come, and reports whether it was another process that asked."""
        self.memory.resumed = not self.memory.started
        return self.memory.resumed

    def judge(self, tool: str, args: Any, call_id: str) -> Decision:
        """Judges a call. If the same call was judged and has not run, that decision stands."""
        known = self.memory.judged.get(call_id)
        if known and known.tool == tool and _same(known.args, args):
            return known.decision
        decision = _closed(lambda: self.session.call(tool, args, call_id=call_id))
        if decision.verdict == "ask" and not self.options.approvals:
            decision = replace(decision, verdict="deny")
        self.memory.judged[call_id] = Call(tool, args, call_id, decision)
        return decision

    def approve(self, tool: str, args: Any, call_id: str, by: str | None = None) -> Decision:
        """Judges a call that a person approved in the framework. An approval lifts an ask, never a deny."""
        self.resume()
        decision = self.judge(tool, args, call_id)
        return self.answer(tool, args, call_id, "once", by) if decision.verdict == "ask" else decision

    def answer(self, tool: str, args: Any, call_id: str, answer: Answer, by: str | None) -> Decision:
        decision = _closed(lambda: self.session.answer(tool, args, answer, call_id=call_id, by=by))
        if answer == "deny" or decision.verdict == "ask":
            decision = replace(decision, verdict="deny")
        self.memory.judged[call_id] = Call(tool, args, call_id, decision)
        return decision

    def refuse_if_asked(self, tool: str, args: Any, call_id: str) -> None:
        """Makes a refusal hold for a call that was asked about, although the policy allows it by now."""
        allowed = self.memory.judged[call_id]
        decision = self.answer(tool, args, call_id, "deny", None)
        if not decision.error and "answer" not in decision.raw:  # the refusal was of something else
            self.memory.judged[call_id] = allowed

    def settle(self, tool: str, args: Any, call_id: str, decision: Decision) -> bool:
        """Spends a call's last decision, and reports whether the call may run."""
        self.memory.judged.pop(call_id, None)
        if not decision.allowed:
            self._block(Call(tool, args, call_id, replace(decision, verdict="deny")))
            self.memory.seen.add(f"call {call_id}")
        return decision.allowed

    def read(self, result: Result, args: Any) -> Reading:
        """Records the result of a call that ran."""
        decision = _closed(
            lambda: self.session.result(result.tool, result.text, call_id=result.call_id, failed=result.failed)
        )
        self.memory.seen.add(f"call {result.call_id}")
        if decision.allowed:
            return Reading(decision.warning)
        self._block(Call(result.tool, args, result.call_id, decision))
        return Reading(f"The tool ran, but Cordon withheld its result. {decision.reason}", withheld=True)

    def _block(self, call: Call) -> None:
        log.info("stopped %r in session %r: %s", call.tool, self.session.id, call.decision.rule or "undecided")
        self.memory.blocked.append(call)

    acatch_up = threaded(catch_up)
    ajudge = threaded(judge)
    aapprove = threaded(approve)
    aread = threaded(read)


def _closed(decide: Callable[[], Decision]) -> Decision:
    try:
        return decide()
    except CordonError as error:
        # The error may name the server or a file, so the model does not get it.
        log.error("could not decide: %s", error)
        return Decision("deny", reason="It could not be checked.", error=error)


def _same(a: Any, b: Any) -> bool:
    try:
        return encode(a) == encode(b)  # with ==, True would equal 1
    except CordonError:
        return False
