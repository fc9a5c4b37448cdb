"""Guards an AI agent's tool calls against prompt injection.

    session = Cordon(policy="cordon.yaml").session(vars={"orders": ["A-1"]})
    session.prompt(text, role="customer")
    if session.call("refund_order", args, call_id="1").allowed:
        ...

The modules langchain, openai_agents and pydantic_ai do this for a whole agent.
"""

from ._client import Cordon, Session
from ._types import Answer, Call, CordonError, Decision, Fact, Finding, Report, Role, Verdict

__all__ = [
    "Answer",
    "Call",
    "Cordon",
    "CordonError",
    "Decision",
    "Fact",
    "Finding",
    "Report",
    "Role",
    "Session",
    "Verdict",
]
