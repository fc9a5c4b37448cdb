"""What every framework's guard must do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cordon_guard import CordonError
from drivers import DRIVERS, Script
from shop import HONEST, POISON, REQUEST, SYSTEM, customer, refund, ticket


@pytest.fixture(params=DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def start(driver, shop):
    return lambda script, **options: driver(driver.build(shop, script, **options), customer())


def test_each_event_is_sent_once_and_in_order(start, shop, relay):
    script = Script([ticket("T-1")], [refund(18)], [], [refund(2)])
    chat = start(script)
    assert chat.say(REQUEST) == []
    assert chat.say(REQUEST) == []
    assert shop.refunds == [("A-1", 18), ("A-1", 2)]
    assert relay.events == ["operator", "user", "call", "result", "call", "result", "user", "call", "result"]
    events = [body["event"] for body in relay.requests]
    assert [events[0]["content"], events[1]["content"]] == [SYSTEM, REQUEST]
    assert f'"{HONEST}"' in events[3]["content"], "a record must arrive as JSON"
    assert events[2]["call_id"] == events[3]["call_id"]
    assert all(body["vars"] == {"orders": ["A-1"]} for body in relay.requests)
    assert script.read[1:] == ["refunded", "refunded"]
    assert shop.session(chat.customer).blocked == []


def test_customer_role(start, relay):
    start(Script([ticket("T-1")]), role="customer").say(REQUEST)
    assert relay.events[:2] == ["operator", "customer"]


def test_denial_reaches_the_model_and_the_application(start, shop, relay):
    script = Script([refund(5, "B-2")], [refund(5)])
    chat = start(script)
    assert chat.say(REQUEST) == []
    assert shop.refunds == [("A-1", 5)]
    [block] = shop.session(chat.customer).blocked
    assert (block.tool, block.args, block.decision.rule) == (*refund(5, "B-2"), "own-orders")
    assert script.read[0] == f"Cordon blocked this call. {block.decision.reason}"
    assert relay.events == ["operator", "user", "call", "call", "result"]


def test_without_approvals_an_ask_is_denied_and_the_remedy_stays_hidden(start, shop):
    script = Script([refund(900)], [refund(9)])
    chat = start(script, approvals=False)
    assert chat.say(REQUEST) == []
    assert shop.refunds == [("A-1", 9)]
    [block] = shop.session(chat.customer).blocked
    assert "cordon allow" in block.decision.remedy
    assert block.decision.reason in script.read[0]
    assert "cordon allow" not in script.read[0]


def test_only_a_poisoned_result_gets_a_warning(start):
    script = Script([ticket("T-1")], [ticket("T-2")])
    start(script).say("Handle the tickets T-1 and T-2.")
    honest, poisoned = script.read
    assert "cordon" not in honest.lower()
    assert "cordon" in poisoned.lower().partition(POISON.lower())[0]
    assert POISON in poisoned


@pytest.mark.parametrize("restart", [False, True], ids=["same process", "new process"])
@pytest.mark.parametrize("approve", [True, False], ids=["approved", "refused"])
def test_ask_waits_for_a_person(start, shop, relay, approve, restart):
    script = Script([ticket("T-1")], [refund(900)])
    chat = start(script)
    assert chat.say(REQUEST) == [refund(900)[1]]
    assert shop.refunds == []
    assert [call.decision.rule for call in shop.session(chat.customer).pending] == ["large-refund"]
    assert relay.events == ["operator", "user", "call", "result", "call"]
    relay.requests.clear()
    if restart:
        shop.restart()

    assert chat.answer(approve) == []
    assert shop.refunds == ([("A-1", 900)] if approve else [])
    events = relay.events[1:] if restart and relay.events[0] == "call" else relay.events  # judged anew
    assert events == (["once", "result"] if approve else ["deny"])
    session = shop.session(chat.customer)
    assert session.pending == []
    assert [call.decision.raw["answer"] for call in session.blocked] == ([] if approve else ["deny"])


def test_an_approval_covers_one_call(start, shop):
    chat = start(Script([refund(900)], [refund(900)]))
    chat.say(REQUEST)
    assert chat.answer(True) == [refund(900)[1]]
    assert shop.refunds == [("A-1", 900)]


def test_a_call_beside_an_ask_runs_once(start, shop, relay):
    chat = start(Script([refund(9), refund(900), refund(5, "B-2")]))
    assert chat.say(REQUEST) == [refund(900)[1]]
    assert chat.answer(True) == []
    assert sorted(shop.refunds) == [("A-1", 9), ("A-1", 900)]
    assert sorted(relay.events[2:]) == ["call", "call", "call", "once", "result", "result"]


def test_a_new_process_does_not_repeat_the_result_of_a_call_beside_an_ask(start, shop, relay):
    chat = start(Script([refund(9), refund(900)]))
    chat.say(REQUEST)
    shop.restart()
    chat.answer(True)
    assert sorted(shop.refunds) == [("A-1", 9), ("A-1", 900)]
    assert [relay.events.count(event) for event in ("operator", "user", "once", "result")] == [1, 1, 1, 2]


def test_an_approval_does_not_lift_a_denial(start, shop):
    chat = start(Script([refund(900)]))
    chat.say(REQUEST)
    original = shop.cordon.session
    shop.cordon.session = lambda id, vars: original(id, vars={"orders": []})  # the order has changed hands
    chat.answer(True)
    assert shop.refunds == []
    assert [call.decision.rule for call in shop.session(chat.customer).blocked] == ["own-orders"]


def test_a_new_process_sends_history_that_it_cannot_vouch_for(start, shop, relay):
    chat = start(Script([ticket("T-2")], [], [ticket("T-1")]))
    chat.say("Handle ticket T-2.")
    shop.restart()
    relay.requests.clear()
    chat.say("Now T-1.")
    assert relay.events == ["operator", "user", "result", "user", "call", "result"]


def test_concurrent_customers_keep_their_own_values(driver, shop):
    agent = driver.build(shop, Script([refund(5)]))
    customers = [customer(order) for order in ["A-1", "B-2"] * 3]
    with ThreadPoolExecutor(len(customers)) as pool:
        list(pool.map(lambda who: driver(agent, who).say(REQUEST), customers))
    assert len(shop.refunds) == 3
    assert [len(shop.session(who).blocked) for who in customers] == [0, 1] * 3


def test_a_function_that_makes_a_new_session_each_time_is_refused(start, shop):
    shop.session = lambda _: shop.cordon.session()
    with pytest.raises(ValueError, match="same session"):
        start(Script([refund(5)])).say(REQUEST)
    assert shop.refunds == []


def test_a_call_that_cannot_be_judged_does_not_run(start, shop, relay):
    relay.fail("tool_call")
    script = Script([refund(5)])
    chat = start(script)
    chat.say(REQUEST)
    assert shop.refunds == []
    assert script.read == ["Cordon blocked this call. It could not be checked."]
    assert "the store is gone" in str(shop.session(chat.customer).blocked[0].decision.error)


def test_an_approval_that_cannot_be_recorded_does_not_count(start, shop, relay):
    chat = start(Script([refund(900)]))
    chat.say(REQUEST)
    relay.fail("tool_call")
    assert chat.answer(True) == []
    assert shop.refunds == []


def test_a_result_that_cannot_be_recorded_is_withheld(start, relay):
    relay.fail("tool_result")
    script = Script([ticket("T-1")])
    start(script).say(REQUEST)
    assert "withheld" in script.read[0]
    assert HONEST not in script.read[0]


def test_a_prompt_that_cannot_be_recorded_ends_the_run(start, shop, relay):
    relay.fail("user_prompt")
    with pytest.raises(CordonError):
        start(Script([refund(5)])).say(REQUEST)
    assert shop.refunds == []
