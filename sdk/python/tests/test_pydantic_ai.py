import pytest
from pydantic_ai import DeferredToolResults, ModelRetry, Tool, ToolApproved, ToolFailed, ToolReturn

from drivers import PydanticAI, Script
from shop import POISON, REQUEST, customer, refund, ticket


def start(shop, script):
    return PydanticAI(PydanticAI.build(shop, script), customer())


@pytest.mark.parametrize(("order", "refunds"), [("A-1", [("A-1", 300)]), ("B-2", [])])
def test_edited_arguments_are_judged(shop, order, refunds):
    chat = start(shop, Script([refund(900)]))
    chat.say(REQUEST)
    chat.answer(ToolApproved(override_args=refund(300, order)[1]))
    assert shop.refunds == refunds


@pytest.mark.parametrize("approve", [True, False])
def test_who_answered_is_recorded(shop, relay, approve):
    chat = start(shop, Script([refund(900)]))
    chat.say(REQUEST)
    results = DeferredToolResults(approvals={"call-0-0": approve}, answered_by={"call-0-0": "maria"})
    chat.run(deferred_tool_results=results)
    assert [body["by"] for body in relay.requests if "answer" in body] == ["maria"]


@pytest.mark.parametrize(("order", "refunds"), [("A-1", [("A-1", 5)]), ("B-2", [])])
def test_a_tools_own_approval_stays(shop, order, refunds):
    shop.tools = [Tool(shop.tools[1], requires_approval=True)]
    chat = start(shop, Script([refund(5, order)]))
    assert chat.say(REQUEST) == [refund(5, order)[1]]
    chat.answer(True)
    assert shop.refunds == refunds


def test_a_prompt_that_comes_with_an_answer_is_recorded(shop, relay):
    chat = start(shop, Script([refund(900)]))
    chat.say(REQUEST)
    shop.restart()
    chat.run(user_prompt="Thanks.", deferred_tool_results=DeferredToolResults(approvals={"call-0-0": True}))
    assert relay.events[-3:] == ["once", "result", "user"]


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize("error", [ModelRetry, ToolFailed])
def test_an_errors_text_is_a_result(shop, relay, error, broken):
    def read_ticket(ticket_id: str):
        raise error(POISON)

    shop.tools = [read_ticket]
    relay.fail("tool_result" if broken else None)
    script = Script([ticket("T-2")])
    start(shop, script).say(REQUEST)
    assert relay.events[2:] == ["call", "result"]
    assert relay.requests[3]["event"]["failed"]
    assert "cordon" in script.read[0].lower()
    assert (POISON in script.read[0]) != broken


def test_a_tools_extra_content_is_not_the_users_word(shop, relay):
    def read_ticket(ticket_id: str):
        return ToolReturn("See below.", content=POISON)

    shop.tools = [read_ticket]
    script = Script([ticket("T-2")])
    start(shop, script).say(REQUEST)
    assert relay.events == ["operator", "user", "call", "result", "result"]
    assert "cordon" in script.read[0].lower()
