"""One guarded agent for each framework, with a scripted model, behind one interface.

A script has a list of calls for each of the model's turns. After an empty list or the script's end, the model
answers in words. A chat's say and answer return the arguments of the calls that wait for a person.
"""

import asyncio
import json

import agents
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from cordon_guard.langchain import CordonMiddleware, CordonToolNode
from cordon_guard.openai_agents import guard
from cordon_guard.pydantic_ai import CordonCapability
from shop import SYSTEM


class Script:
    def __init__(self, *turns):
        self.turns = turns
        self.read = None  # the results in the model's latest request

    def calls(self, turn, read):
        self.read = read
        calls = self.turns[turn] if turn < len(self.turns) else []
        return [(f"call-{turn}-{i}", tool, args) for i, (tool, args) in enumerate(calls)]


class LangChainModel(BaseChatModel):
    script: Script

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        calls = self.script.calls(turn, [message.text for message in messages if isinstance(message, ToolMessage)])
        calls = [{"id": call_id, "name": tool, "args": args} for call_id, tool, args in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "Done.", tool_calls=calls))])


class LangChain:
    @staticmethod
    def build(shop, script, **options):
        middleware = [CordonMiddleware(shop.session, **options)]
        model = LangChainModel(script=script)
        return create_agent(
            model, shop.tools, system_prompt=SYSTEM, middleware=middleware, checkpointer=InMemorySaver()
        )

    def __init__(self, agent, customer):
        self.agent, self.customer = agent, customer

    def say(self, text):
        return self.run({"messages": [("user", text)]})

    def answer(self, approve):
        return self.run(Command(resume={self.waiting[0].id: {"type": "approve" if approve else "reject"}}))

    def run(self, value):
        config = {"configurable": {"thread_id": self.customer["chat"]}}
        self.waiting = self.invoke(value, config, context=self.customer).get("__interrupt__", [])
        return [question.value["args"] for question in self.waiting]

    def invoke(self, *args, **options):
        return self.agent.invoke(*args, **options)


class AsyncLangChain(LangChain):
    def invoke(self, *args, **options):
        return asyncio.run(self.agent.ainvoke(*args, **options))


class LangGraph(LangChain):
    @staticmethod
    def build(shop, script, **options):
        model = LangChainModel(script=script)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke([("system", SYSTEM), *state["messages"]])]})
        graph.add_node("tools", CordonToolNode(shop.tools, shop.session, system=SYSTEM, **options))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.compile(checkpointer=InMemorySaver())


class AsyncLangGraph(AsyncLangChain, LangGraph):
    pass


def openai_model(script):
    def respond(request):
        items = request.input
        turns = {item["call_id"].split("-")[1] for item in items if item.get("type") == "function_call"}
        turn = len(turns) + sum(item.get("role") == "assistant" for item in items)
        calls = script.calls(turn, [item["output"] for item in items if item.get("type") == "function_call_output"])
        output = [function_call(tool, args, call_id=call_id) for call_id, tool, args in calls]
        return ModelStep(output=output or [assistant_message("Done.", item_id=f"message-{turn}")])

    return ScriptedModel([ModelStep.respond(respond)] * 40)


class OpenAIAgents:
    @staticmethod
    def build(shop, script, **options):
        tools = [agents.function_tool(tool) for tool in shop.tools]
        agent = agents.Agent(name="Support", instructions=SYSTEM, model=openai_model(script), tools=tools)
        return guard(agent, shop.session, **options)

    def __init__(self, agent, customer):
        self.agent, self.customer, self.result = agent, customer, None

    def say(self, text):
        history = self.result.to_input_list() if self.result else []
        return self.run([*history, {"role": "user", "content": text}], context=self.customer)

    def answer(self, approve):
        state = asyncio.run(agents.RunState.from_string(self.agent, self.result.to_state().to_string()))
        (state.approve if approve else state.reject)(state.get_interruptions()[0])
        return self.run(state)

    def run(self, value, **options):
        self.result = asyncio.run(self.start(value, **options))
        return [json.loads(item.arguments) for item in self.result.interruptions]

    async def start(self, value, **options):
        return await agents.Runner.run(self.agent, value, **options)


class StreamedOpenAIAgents(OpenAIAgents):
    async def start(self, value, **options):
        result = agents.Runner.run_streamed(self.agent, value, **options)
        async for _ in result.stream_events():
            pass
        return result


class PydanticAI:
    @staticmethod
    def build(shop, script, **options):
        def respond(messages, info):
            turn = sum(isinstance(message, ModelResponse) for message in messages)
            parts = [part for message in messages for part in message.parts]
            calls = script.calls(turn, [p.model_response_str() for p in parts if isinstance(p, ToolReturnPart)])
            return ModelResponse(
                [ToolCallPart(tool, args, call_id) for call_id, tool, args in calls] or [TextPart("Done.")]
            )

        return pydantic_ai.Agent(
            FunctionModel(respond),
            instructions=SYSTEM,
            tools=shop.tools,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[CordonCapability(shop.session, **options)],
        )

    def __init__(self, agent, customer):
        self.agent, self.customer, self.history = agent, customer, []

    def say(self, text):
        return self.run(user_prompt=text)

    def answer(self, approve):
        answers = {self.waiting[0].tool_call_id: approve}
        return self.run(deferred_tool_results=pydantic_ai.DeferredToolResults(approvals=answers))

    def run(self, **options):
        result = asyncio.run(self.agent.run(message_history=self.history, deps=self.customer, **options))
        self.history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
        self.waiting = getattr(result.output, "approvals", [])
        return [call.args_as_dict() for call in self.waiting]


DRIVERS = [LangChain, AsyncLangChain, LangGraph, AsyncLangGraph, OpenAIAgents, StreamedOpenAIAgents, PydanticAI]
