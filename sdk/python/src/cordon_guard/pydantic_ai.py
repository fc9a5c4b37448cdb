"""Guards an agent of Pydantic AI.

Agent(model, tools=tools, output_type=[str, DeferredToolRequests], capabilities=[CordonCapability(session)])
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolDenied, ToolFailed
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from ._guard import Entry, Guard, Options, Prompt, Refusal, Result, Sessions, UserRole, denial, digest, running_tool

__all__ = ["CordonCapability"]


class CordonCapability(AbstractCapability[Any]):
    """Guards an agent, or one run of it.

    session is a Session, or a function from the run's deps to one. role says whose words the user prompts are.
    An ask is a deferred approval, or a denial if approvals is false.
    """

    def __init__(self, session: Sessions, *, role: UserRole = "user", approvals: bool = True) -> None:
        super().__init__()
        self._options = Options(session, role, approvals)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a session cannot come from an agent's spec

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        instructions = request_context.model_request_parameters.instruction_parts or ()
        system = [Prompt(part.content, system=True) for part in instructions]
        await self._options.guard(ctx.deps).acatch_up([*system, *_history(ctx)])
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        guard = self._options.guard(ctx.deps)
        judged = call.tool_name, call.args_as_dict(), call.tool_call_id
        if ctx.tool_call_approved:
            decision = await guard.aapprove(*judged, by=getattr(ctx, "_answered_by", None))
        else:
            decision = await guard.ajudge(*judged)
        if decision.verdict == "ask":
            raise ApprovalRequired({"rule": decision.rule, "reason": decision.reason})
        if not guard.settle(*judged, decision):
            return ToolDenied(denial(decision))
        try:
            with running_tool():
                output = await handler(args)
        except (ToolRetryError, ToolFailedError) as error:
            result = Result(call.tool_name, call.tool_call_id, str(error), failed=True)
            reading = await guard.aread(result, call.args_as_dict())
            if reading.note:
                raise ToolFailed(reading.of(result.text)) from error
            raise
        return await _checked(guard, call, output)


async def _checked(guard: Guard, call: ToolCallPart, output: Any) -> Any:
    """Records a tool's output, and returns it as the model may read it."""
    if isinstance(output, ToolDenied):
        return output
    returned = output if isinstance(output, ToolReturn) else ToolReturn(output)
    part = ToolReturnPart(call.tool_name, returned.return_value)
    results = [Result(call.tool_name, call.tool_call_id, part.model_response_str())]
    if extra := _text(returned.content or ""):
        results.append(Result(call.tool_name, digest(extra), extra))
    readings = [await guard.aread(result, call.args_as_dict()) for result in results]
    for reading in readings:
        if reading.withheld:
            raise ToolFailed(reading.note)
    for reading in readings:
        if reading.note:
            text = reading.of(results[0].text)
            return replace(returned, return_value=[text, *part.files] if part.files else text)
    return output


def _history(ctx: RunContext[Any]) -> Iterator[Entry]:
    calls: dict[str, ToolCallPart] = {}
    for message in ctx.messages:
        if isinstance(message, ModelResponse):
            calls = {call.tool_call_id: call for call in message.tool_calls}
        elif isinstance(message, ModelRequest):
            yield from _request(ctx, message, calls)


def _request(ctx: RunContext[Any], request: ModelRequest, calls: dict[str, ToolCallPart]) -> Iterator[Entry]:
    new = request is ctx.messages[-1]
    tool = next((part.tool_name for part in request.parts if isinstance(part, ToolReturnPart)), None)
    for part in request.parts:
        if isinstance(part, SystemPromptPart):
            yield Prompt(part.content, system=True, new=new)
        elif isinstance(part, UserPromptPart) and (text := _text(part.content)):
            # ToolReturn.content reaches the model in the user's role, beside the results.
            if tool and not (new and part.content == ctx.prompt):
                yield Result(tool, digest(text), text, new=new)
            else:
                yield Prompt(text, id=part.timestamp.isoformat(), new=new)
        elif isinstance(part, ToolReturnPart):
            if new and part.outcome == "denied" and (call := calls.get(part.tool_call_id)):
                yield Refusal(part.tool_name, part.tool_call_id, call.args_as_dict(), part.answered_by)
            else:
                text = part.model_response_str(wrap_if_error=False)
                yield Result(part.tool_name, part.tool_call_id, text, part.outcome != "success", new)


def _text(content: str | Sequence[UserContent]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(c if isinstance(c, str) else c.content for c in content if isinstance(c, str | TextContent))
