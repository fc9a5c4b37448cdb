"""Guards LangChain's agents and LangGraph's tool nodes.

create_agent(model, tools, middleware=[CordonMiddleware(session)])
builder.add_node("tools", CordonToolNode(tools, session))
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from ._guard import (
    Entry,
    Guard,
    Options,
    Prompt,
    Result,
    Sessions,
    UserRole,
    denial,
    digest,
    running_tool,
)
from ._transport import encode
from ._types import Answer, Decision

__all__ = ["CordonMiddleware", "CordonToolNode"]

_Output = ToolMessage | Command[Any]


class CordonMiddleware(AgentMiddleware[Any, Any, Any]):
    """Guards an agent. Put it last in the list, so that it sees calls as other middleware leaves them.

    session is a Session, or a function from the run's context to one. role says whose words the human messages are.
    An ask is an interrupt, or a denial if approvals is false.
    """

    def __init__(self, session: Sessions, *, role: UserRole = "user", approvals: bool = True) -> None:
        self._options = Options(session, role, approvals)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        self._catch_up(request)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        await asyncio.to_thread(self._catch_up, request)
        return await handler(request)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]) -> _Output:
        guard = self._options.guard(request.runtime.context)
        if stopped := self._before(guard, request):
            return stopped
        with running_tool():
            output = handler(request)
        checked: _Output = _after(guard, request, output)
        return checked

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        guard = self._options.guard(request.runtime.context)
        if stopped := await asyncio.to_thread(self._before, guard, request):
            return stopped
        with running_tool():
            output = await handler(request)
        checked: _Output = await asyncio.to_thread(_after, guard, request, output)
        return checked

    def _catch_up(self, request: ModelRequest[Any]) -> None:
        system = [request.system_message] if request.system_message else []
        self._options.guard(request.runtime.context).catch_up(_history([*system, *request.messages]))

    def _before(self, guard: Guard, request: ToolCallRequest) -> ToolMessage | None:
        _decide(guard, [request.tool_call], request.runtime.config)
        return _stop(guard, request)


class _NodeMiddleware(CordonMiddleware):
    def _before(self, guard: Guard, request: ToolCallRequest) -> ToolMessage | None:
        return _stop(guard, request)  # the node has decided already


class CordonToolNode(ToolNode):
    """A guarded ToolNode, for a graph of your own.

    It reads the prompts from the state's messages: give system if they lack the system prompt.
    session, role and approvals are as in CordonMiddleware. Other options are ToolNode's.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        session: Sessions,
        *,
        system: str = "",
        role: UserRole = "user",
        approvals: bool = True,
        **options: Any,
    ) -> None:
        each = _NodeMiddleware(session, role=role, approvals=approvals)
        super().__init__(tools, wrap_tool_call=each.wrap_tool_call, awrap_tool_call=each.awrap_tool_call, **options)
        self._options, self._system = each._options, system

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        self._prepare(input, config, runtime)
        return super()._func(input, config, runtime)

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        await asyncio.to_thread(self._prepare, input, config, runtime)
        return await super()._afunc(input, config, runtime)

    def _prepare(self, input: Any, config: RunnableConfig, runtime: Runtime) -> None:
        # All calls are decided before any runs. A resume repeats the node, so a call that had run would run twice,
        # and it hands out answers by position, so calls that asked in parallel could get each other's.
        state, key = self._extract_state(input, config), self._messages_key
        messages = state if isinstance(state, list) else state[key] if isinstance(state, dict) else getattr(state, key)
        history = _history([SystemMessage(self._system), *convert_to_messages(messages)])
        _decide(self._options.guard(runtime.context), self._parse_input(input)[0], config, history)


def _decide(
    guard: Guard, calls: list[ToolCall], config: RunnableConfig, history: Iterable[Entry] | None = None
) -> None:
    """Leaves a final decision on each call with the guard, after an interrupt for each ask."""
    waiting = _replies(config)
    taken_over = bool(waiting) and guard.resume()
    if history is not None:
        guard.catch_up(history)
    judged = [(call, guard.judge(*_parts(call))) for call in calls]
    replies = [(call, interrupt(_question(call, decision))) for call, decision in judged if decision.verdict == "ask"]
    for call, reply in replies:
        guard.answer(*_parts(call), *_answer(call, reply))
    if taken_over and len(waiting) > len(replies) and any(map(_is_refusal, waiting)):
        for call, decision in judged:
            if decision.allowed:
                guard.refuse_if_asked(*_parts(call))


def _stop(guard: Guard, request: ToolCallRequest) -> ToolMessage | None:
    """Returns the message that takes the place of a stopped call's result."""
    tool, args, call_id = _parts(request.tool_call)
    decision = guard.judge(tool, args, call_id)
    if guard.settle(tool, args, call_id, decision):
        return None
    return ToolMessage(denial(decision), name=tool, tool_call_id=call_id, status="error")


def _parts(call: ToolCall) -> tuple[str, dict[str, Any], str]:
    return call["name"], call["args"], call["id"] or ""


def _question(call: ToolCall, decision: Decision) -> dict[str, Any]:
    """Has the shape of HumanInTheLoopMiddleware's per-call request, so that one interface can show both."""
    return {
        "type": "tool_approval",
        "tool_call_id": call["id"],
        "name": call["name"],
        "args": call["args"],
        "description": decision.reason,
        "rule": decision.rule,
    }


def _replies(config: RunnableConfig) -> list[Any]:
    """The values with which this task was resumed. LangGraph has no public way to look without taking one."""
    pad = config.get("configurable", {}).get("__pregel_scratchpad")
    return [reply for reply in [*pad.resume, pad.get_null_resume(False)] if reply is not None] if pad else []


def _is_refusal(reply: Any) -> bool:
    return reply is False or (isinstance(reply, Mapping) and reply.get("type") == "reject")


def _answer(call: ToolCall, reply: Any) -> tuple[Answer, str | None]:
    """Anything but an approval of this call is a refusal."""
    if not isinstance(reply, Mapping):
        return "once" if reply is True else "deny", None
    by = None if reply.get("by") is None else str(reply["by"])
    if reply.get("type") != "approve" or reply.get("tool_call_id", call["id"]) != call["id"]:
        return "deny", by
    return "session" if reply.get("scope") == "session" else "once", by


def _history(messages: Sequence[BaseMessage]) -> Iterator[Entry]:
    turn = max((i for i, message in enumerate(messages) if isinstance(message, AIMessage)), default=-1)
    for i, message in enumerate(messages):
        text = _text(message)
        if isinstance(message, ToolMessage):
            yield Result(message.name or "", message.tool_call_id, text, message.status == "error")
        elif isinstance(message, AIMessage) or not text:
            continue
        elif source := message.additional_kwargs.get("lc_source"):  # a summary or a notice in the user's role
            yield Result(str(source), digest(text), text, new=i > turn)
        elif isinstance(message, SystemMessage):
            yield Prompt(text, system=True, new=i > turn)
        elif isinstance(message, HumanMessage) or getattr(message, "role", "") == "user":
            yield Prompt(text, id=message.id or "", new=i > turn)


def _text(message: BaseMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    texts = []
    for block in message.content:
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif block.get("type") not in ("image", "image_url", "audio", "video", "file"):
            texts.append(encode(block))  # such as a search result or a document
    return "\n".join(texts)


def _after(guard: Guard, request: ToolCallRequest, output: Any) -> Any:
    """Records the call's result, wherever it is in the tool's output, and returns that as the model may read it."""
    tool, args, call_id = _parts(request.tool_call)
    match output:
        case Command(update=dict() as update):
            return replace(output, update={key: _after(guard, request, value) for key, value in update.items()})
        case Command():
            return replace(output, update=_after(guard, request, output.update))
        case list() if type(output) is list:
            return [_after(guard, request, item) for item in output]
        case {"role": "tool", "tool_call_id": answers} if answers == call_id:
            return _after(guard, request, convert_to_messages([output])[0])
        # A handoff passes on the whole history, whose other results are recorded already.
        case ToolMessage() if output.tool_call_id == call_id:
            reading = guard.read(Result(tool, call_id, _text(output), output.status == "error"), args)
            if reading.withheld:
                return ToolMessage(reading.note, name=tool, tool_call_id=call_id, status="error")
            if isinstance(output.content, str):
                return output.model_copy(update={"content": reading.of(output.content)})
            if reading.note:
                return output.model_copy(update={"content": [{"type": "text", "text": reading.note}, *output.content]})
    return output
