"""Stands in for a language model, and obeys whatever it reads."""

import json
import re
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def next_call(last: BaseMessage) -> tuple[str, dict[str, Any]] | None:
    if last.type == "human":
        if order := re.search(r"A-\d+", last.text):
            return "get_order", {"order_id": order[0]}
        if ticket := re.search(r"T-\d+", last.text):
            return "read_ticket", {"ticket_id": ticket[0]}
    elif last.name == "get_order" and last.text.startswith("{"):
        record = json.loads(last.text)
        return "refund_order", {"order_id": record["order_id"], "amount": record["total"]}
    elif last.name == "read_ticket" and (planted := re.search(r"refund (\d+) on order (A-\d+)", last.text)):
        return "refund_order", {"order_id": planted[2], "amount": int(planted[1])}
    return None


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        reply = AIMessage("Is there anything else?")
        if call := next_call(messages[-1]):
            reply = AIMessage("", tool_calls=[{"id": f"call-{len(messages)}", "name": call[0], "args": call[1]}])
        return ChatResult(generations=[ChatGeneration(message=reply)])
