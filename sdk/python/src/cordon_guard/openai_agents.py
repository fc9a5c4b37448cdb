"""Guards an agent of the OpenAI Agents SDK.

agent = guard(Agent(name="Support", tools=tools), session)
"""

import copy
import inspect
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    TResponseInputItem,
    UserError,
)
from agents.tool_context import ToolContext
from pydantic_core import to_json

from ._guard import Entry, Options, Prompt, Refusal, Result, Sessions, UserRole, denial, inside_tool, running_tool

__all__ = ["guard"]

_Agent = TypeVar("_Agent", bound=Agent[Any])


def guard(
    agent: _Agent,
    session: Sessions,
    *,
    role: UserRole = "user",
    approvals: bool = True,
    unguarded_tools: Collection[str] = (),
) -> _Agent:
    """Guards the agent in place, with its MCP tools, its clones and the agents that it hands off to or calls.

    session is a Session, or a function from the run's context to one. role says whose words the user messages are.
    An ask is one of the run's interruptions, or a denial if approvals is false. Only function tools can be guarded:
    a tool of another kind is an error unless unguarded_tools names it.
    """
    _install(agent, _Setup(Options(session, role, approvals), frozenset(unguarded_tools)))
    return agent


@dataclass(frozen=True)
class _Setup:
    options: Options
    unguarded_tools: frozenset[str]


def _install(agent: Agent[Any], setup: _Setup) -> None:
    if installed := getattr(agent, "_cordon", None):
        if installed != setup:
            raise UserError(
                f"{agent.name!r} has another guard. To share an agent between conversations, guard it once, "
                "with a function that finds the session in the run's context."
            )
        return
    base = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[Tool]:
        _extend(self, setup)  # it may have been changed or cloned since
        return [_guard_tool(tool, setup) for tool in await base.get_all_tools(self, run_context)]

    # In place, because a handoff holds its agent in a closure. As a subclass, because clone keeps only the class.
    agent.__class__ = type(base.__name__, (base,), {"_cordon": setup, "get_all_tools": get_all_tools})
    _extend(agent, setup)


def _extend(agent: Agent[Any], setup: _Setup) -> None:
    if not isinstance(agent.hooks, _Hooks):
        agent.hooks = _Hooks(setup.options, agent.hooks or AgentHooks())
    for handoff in agent.handoffs:
        if isinstance(handoff, Agent):
            _install(handoff, setup)
        elif target := handoff._agent_ref and handoff._agent_ref():
            _install(target, setup)  # type: ignore[arg-type]
        else:
            raise UserError(f"Cordon cannot find the agent behind {handoff.tool_name!r}: build it with handoff()")


def _guard_tool(tool: Tool, setup: _Setup) -> Tool:
    if not isinstance(tool, FunctionTool):
        if tool.name not in setup.unguarded_tools:
            raise UserError(f"Cordon cannot guard {tool.name!r}. To run it all the same, put it in unguarded_tools.")
        return tool
    if isinstance(tool._agent_instance, Agent):
        _install(tool._agent_instance, setup)
    checks = _Checks(tool, setup.options)
    guarded = copy.copy(tool)
    guarded.needs_approval = checks.needs_approval
    guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), ToolInputGuardrail(checks.before, "cordon")]
    guarded.tool_output_guardrails = [*(tool.tool_output_guardrails or ()), ToolOutputGuardrail(checks.after, "cordon")]
    # With its own invoker and a function for needs_approval, the SDK pauses whenever validation changes an argument,
    # as from 18 to 18.0. That stays only for tools that had such a function already.
    if not callable(tool.needs_approval) or tool._agent_instance:
        guarded.on_invoke_tool = checks.invoke
    return guarded


@dataclass(frozen=True)
class _Checks:
    tool: FunctionTool
    options: Options

    async def needs_approval(self, context: RunContextWrapper[Any], args: dict[str, Any], call_id: str) -> bool:
        decision = await self.options.guard(context.context).ajudge(self.tool.name, args, call_id)
        if not decision.allowed:
            return decision.verdict == "ask"
        own = self.tool.needs_approval
        needed = own(context, args, call_id) if callable(own) else own
        return bool(await needed if inspect.isawaitable(needed) else needed)

    async def before(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        guard = self.options.guard(context.context)
        call = self.tool.name, _arguments(context.tool_arguments), context.tool_call_id
        if _is_approved(data):
            decision = await guard.aapprove(*call)
        else:
            decision = await guard.ajudge(*call)
            execution = context.run_config and context.run_config.tool_execution
            if decision.verdict == "ask" and execution and execution.pre_approval_tool_input_guardrails:
                return ToolGuardrailFunctionOutput.allow(decision)  # the SDK pauses next, and then comes here again
        if not guard.settle(*call, decision):
            return ToolGuardrailFunctionOutput.reject_content(denial(decision), decision)
        inside_tool.set(True)  # each call has a task of its own, so this ends with the call
        return ToolGuardrailFunctionOutput.allow(decision)

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        with running_tool():
            return await self.tool.on_invoke_tool(context, arguments)

    async def after(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        assert context.tool_call
        shown = ItemHelpers.tool_call_output_item(context.tool_call, data.output)["output"]
        # The model gets a record as Python prints it, but a contract's trusted fields are found in JSON.
        is_record = isinstance(shown, str) and not isinstance(data.output, str)
        text = to_json(data.output, fallback=str, bytes_mode="utf8").decode() if is_record else _text(shown)
        result = Result(self.tool.name, context.tool_call_id, text)
        reading = await self.options.guard(context.context).aread(result, _arguments(context.tool_arguments))
        if reading.note:  # the only way for a guardrail to change a result
            return ToolGuardrailFunctionOutput.reject_content(reading.of(text))
        return ToolGuardrailFunctionOutput.allow()


def _is_approved(data: ToolInputGuardrailData) -> bool:
    context = data.context
    assert context.tool_call
    name, namespace = context.tool_name, context.tool_namespace
    # An approval belongs to one agent's call, so a lookup by name alone could find another's.
    item = ToolApprovalItem(data.agent, context.tool_call, tool_name=name, tool_namespace=namespace)
    return bool(
        context.get_approval_status(name, context.tool_call_id, tool_namespace=namespace, current_invocation=item)
    )


class _Hooks(AgentHooks[Any]):
    """Records what the model is about to read, and passes everything on to the agent's own hooks."""

    def __init__(self, options: Options, own: AgentHooks[Any]) -> None:
        self._options, self._own = options, own
        for name in dir(AgentHooks):
            if name.startswith("on_") and name != "on_llm_start":
                setattr(self, name, getattr(own, name))

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._options.guard(context.context).acatch_up(list(_history(context, system_prompt, input_items)))
        await self._own.on_llm_start(context, agent, system_prompt, input_items)


def _history(context: RunContextWrapper[Any], system: str | None, items: list[Any]) -> Iterator[Entry]:
    if system:
        yield Prompt(system, system=True)
    calls = {item["call_id"]: item for item in items if item.get("type") == "function_call"}
    turn = max((i for i, item in enumerate(items) if item.get("type") == "function_call"), default=-1)
    for i, item in enumerate(items):
        if item.get("role") in ("user", "system", "developer"):
            if text := _text(item.get("content")):
                yield Prompt(text, system=item["role"] != "user", new=i > turn)
        elif item.get("type") == "function_call_output":
            call_id = item["call_id"]
            call = calls.get(call_id, {})
            tool = call.get("name", "")
            qualified = f"{call['namespace']}.{tool}" if call.get("namespace") else tool
            if context.is_tool_approved(qualified, call_id) is False:
                yield Refusal(tool, call_id, _arguments(call.get("arguments", "")))
            else:
                yield Result(tool, call_id, _text(item["output"]))


def _arguments(text: str) -> Any:
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if "text" in part)
