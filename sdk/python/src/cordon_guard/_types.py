from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

Verdict = Literal["allow", "ask", "deny"]
Role = Literal["user", "operator", "customer"]
Answer = Literal["once", "session", "deny"]


class CordonError(Exception):
    """Cordon could not decide. Do not run the call, and keep the result from the model."""


@dataclass(frozen=True)
class Decision:
    """What the firewall says to one event. It is true only if the verdict is allow."""

    verdict: Verdict
    rule: str = ""
    reason: str = ""
    """What was stopped and why, for the model."""
    remedy: str = ""
    """The command that lifts the block, for the operator only."""
    warning: str = ""
    """A note for the model about the text that it is about to read."""
    error: CordonError | None = None
    """Set if a guard stopped the call because Cordon could not decide."""
    raw: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The server's whole reply."""

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    def __bool__(self) -> bool:
        return self.allowed

    @classmethod
    def _parse(cls, reply: dict[str, Any]) -> Self:
        rule, reason = reply.get("rule"), reply.get("reason")
        remedy, warning = reply.get("remedy", ""), reply.get("warning", "")
        match reply.get("verdict"), rule, reason, remedy, warning:
            case verdict, str(rule), str(reason), str(remedy), str(warning) if verdict in get_args(Verdict):
                return cls(reply["verdict"], rule, reason, remedy, warning, raw=reply)
        raise CordonError("the server's reply is not a decision")


@dataclass(frozen=True)
class Call:
    """A tool call that a guard stopped or holds for approval."""

    tool: str
    args: Any
    call_id: str
    decision: Decision


@dataclass(frozen=True)
class Finding:
    """A passage that a scan found. The offsets count bytes of UTF-8."""

    kind: str
    rule: str
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Report:
    """What a scan found."""

    injection: bool
    score: float
    findings: list[Finding]

    @classmethod
    def _parse(cls, reply: dict[str, Any]) -> Self:
        try:
            findings = [Finding(f["kind"], f["rule"], f["start"], f["end"], f["score"]) for f in reply["findings"]]
            if isinstance(reply["injection"], bool):
                return cls(reply["injection"], float(reply["score"]), findings)
        except (KeyError, TypeError, ValueError):
            pass
        raise CordonError("the server's reply is not a scan's report")


@dataclass(frozen=True)
class Fact:
    """A tool's event, sorted by the scope."""

    value: str
    kind: Literal["asset", "lead", "third_party_intel"]
    sources: list[str]
