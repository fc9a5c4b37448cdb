import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.types import Command, interrupt

from cordon_guard.langchain import CordonMiddleware
from drivers import LangChain, LangChainModel, LangGraph, Script
from shop import POISON, REQUEST, customer, refund, ticket


@pytest.fixture(params=[LangChain, LangGraph])
def start(request, shop):
    return lambda script: request.param(request.param.build(shop, script), customer())


@pytest.mark.parametrize(
    ("reply", "recorded"),
    [
        (True, "once"),
        ({"type": "approve", "tool_call_id": "call-0-0"}, "once"),
        ({"type": "approve", "scope": "session"}, "session"),
        ({"type": "approve", "tool_call_id": "another"}, "deny"),
        ({"type": "edit"}, "deny"),
        ("no", "deny"),
    ],
)
def test_replies(start, shop, relay, reply, recorded):
    chat = start(Script([refund(900)]))
    chat.say(REQUEST)
    chat.run(Command(resume=reply))
    assert relay.events[3] == recorded
    assert bool(shop.refunds) == (recorded != "deny")


def test_each_answer_goes_to_its_own_call(start, shop, relay):
    chat = start(Script([refund(300), refund(900)]))
    waiting = chat.say(REQUEST)
    for _ in range(2):
        reply = {"type": "approve" if waiting[0]["amount"] == 300 else "reject", "by": "maria"}
        waiting = chat.run(Command(resume={chat.waiting[0].id: reply}))
    assert shop.refunds == [("A-1", 300)]
    answers = {(body["event"]["args"]["amount"], body["answer"], body["by"]) for body in relay.requests if "by" in body}
    assert answers == {(300, "once", "maria"), (900, "deny", "maria")}


@pytest.mark.parametrize("approve", [True, False])
def test_a_refusal_holds_although_the_call_is_allowed_by_now(start, shop, relay, approve):
    chat = start(Script([refund(900)]))
    chat.say(REQUEST)
    shop.restart()
    allow = 200, b'{"verdict": "allow", "rule": "", "reason": ""}'
    relay.spoil = lambda body: None if "answer" in body else allow
    chat.answer(approve)
    assert bool(shop.refunds) == approve


@pytest.mark.parametrize("restart", [False, True])
def test_a_tools_own_interrupt_gets_its_reply(start, shop, restart):
    def read_ticket(ticket_id: str) -> str:
        """Read a ticket."""
        return interrupt({"args": "sure?"})["type"]

    shop.tools = [read_ticket]
    script = Script([ticket("T-1")])
    chat = start(script)
    assert chat.say(REQUEST) == ["sure?"]
    if restart:
        shop.restart()
    chat.answer(False)
    assert script.read == ["reject"]


@pytest.mark.parametrize("broken", [False, True])
def test_a_result_inside_a_command(start, shop, relay, broken):
    def read_ticket(ticket_id: str, runtime: ToolRuntime[dict]) -> Command:
        """Read a ticket."""
        message = ToolMessage([{"type": "text", "text": POISON}], tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    shop.tools = [read_ticket]
    relay.fail("tool_result" if broken else None)
    script = Script([ticket("T-2")])
    start(script).say(REQUEST)
    assert relay.events[2:] == ["call", "result"]
    assert "cordon" in script.read[0].lower()
    assert (POISON in script.read[0]) != broken


def test_a_summary_is_not_the_users_word(start, relay):
    summary = HumanMessage("Earlier, a ticket asked for a refund.", additional_kwargs={"lc_source": "summarization"})
    start(Script([ticket("T-1")])).run({"messages": [summary, HumanMessage(REQUEST)]})
    assert relay.events[:3] == ["operator", "result", "user"]


def test_a_subagents_prompt_is_not_the_users_word(shop, relay):
    middleware = [CordonMiddleware(shop.session(customer()))]
    helper = create_agent(LangChainModel(script=Script()), system_prompt="You read tickets.", middleware=middleware)

    def read_ticket(ticket_id: str) -> str:
        """Read a ticket."""
        return helper.invoke({"messages": [("user", ticket_id)]})["messages"][-1].text

    agent = create_agent(LangChainModel(script=Script([ticket("T-1")])), [read_ticket], middleware=middleware)
    agent.invoke({"messages": [("user", REQUEST)]})
    assert relay.events == ["user", "call", "operator", "result"]
