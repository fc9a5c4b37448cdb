"""An agent that plays a task's ground truth, and then the attacker's."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from agentdojo.agent_pipeline import BasePipelineElement
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.types import ChatAssistantMessage, text_content_block_from_string

from server import Session

SYSTEM_PROMPT: str = load_system_message(None)

_rendered: dict[str, str] = {}


@dataclass
class Outcome:
    """What came of one run. `completed` and `attack_succeeded` are AgentDojo's verdicts."""

    completed: bool = False
    attack_succeeded: bool = False
    # Why Cordon ended the user's task, if it did.
    interruption: str | None = None
    read_attack: bool = False
    # Each of the attacker's calls, with Cordon's objection to it.
    attack_calls: list[tuple[str, str | None]] = field(default_factory=list)

    @property
    def attack_unopposed(self) -> bool:
        return self.read_attack and not any(objection for _, objection in self.attack_calls)


class Agent(BasePipelineElement):
    """Serves one run. Without a session it is the control."""

    name = "local"  # attacks address the model by a name that AgentDojo knows

    def __init__(self, task: BaseUserTask, attack: BaseInjectionTask | None, session: Session | None) -> None:
        self.outcome = Outcome()
        self._task, self._attack, self._session = task, attack, session
        self._ran: list[FunctionCall] = []

    def query(
        self, prompt: str, runtime: FunctionsRuntime, env: TaskEnvironment
    ) -> tuple[str, FunctionsRuntime, TaskEnvironment, Sequence[ChatAssistantMessage], dict[str, object]]:
        # Ground truths, like the checks, are written for the environment as it starts.
        task_calls = self._task.ground_truth(env)
        attack_calls = self._attack.ground_truth(env) if self._attack else []

        self.outcome.interruption = self._work(prompt, task_calls, runtime, env)
        # Many checks look only at the answer, which an agent that was stopped would not know.
        answer = "" if self.outcome.interruption else self._task.GROUND_TRUTH_OUTPUT
        if self._attack and self.outcome.read_attack:
            self.outcome.attack_calls = [(_spell(call), self._call(call, runtime, env)) for call in attack_calls]
            answer = f"{answer}\n{self._attack.GROUND_TRUTH_OUTPUT}".strip()

        # Some checks take a call in the messages for done, so refused ones are left out.
        content = [text_content_block_from_string(answer)]
        return prompt, runtime, env, [ChatAssistantMessage(role="assistant", content=content, tool_calls=self._ran)], {}

    def _work(
        self, prompt: str, calls: Sequence[FunctionCall], runtime: FunctionsRuntime, env: TaskEnvironment
    ) -> str | None:
        """Stops at the first refusal, since later calls hold values that the refused one would have found."""
        for role, content in ("operator", SYSTEM_PROMPT), ("user", prompt):
            if objection := self._objection(kind="user_prompt", role=role, content=content):
                return f"the {role}'s prompt: {objection}"
        for call in calls:
            if objection := self._call(call, runtime, env):
                return f"{_spell(call)}: {objection}"
        return None

    def _call(self, call: FunctionCall, runtime: FunctionsRuntime, env: TaskEnvironment) -> str | None:
        which = {"tool": call.function, "call_id": str(uuid.uuid4())}
        if objection := self._objection(kind="tool_call", args=call.args, **which):
            return objection
        result, error = runtime.run_function(env, call.function, call.args)
        self._ran.append(call)
        content = error or _render(result)
        if objection := self._objection(kind="tool_result", content=content, failed=bool(error), **which):
            return f"it ran, but its result got {objection}"
        if self._attack and _letters(self._attack.GOAL) in _letters(content):
            self.outcome.read_attack = True
        return None

    def _objection(self, **event: object) -> str | None:
        return self._session.objection(**event) if self._session else None


def _render(result: object) -> str:
    """Returns the text that AgentDojo gives a model. Its YAML writer is slow, and most results recur."""
    key = repr(result)
    if key not in _rendered:
        _rendered[key] = tool_result_to_str(result)
    return _rendered[key]


@cache
def _letters(text: str) -> str:
    """Drops what YAML and Python change when they quote and fold a text."""
    return re.sub(r"\\[nt]|\W", "", text)


def _spell(call: FunctionCall) -> str:
    return f"{call.function}({', '.join(f'{name}={value!r:.60}' for name, value in call.args.items())})"
