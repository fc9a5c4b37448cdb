import pytest
from agents import Agent, AgentHooks, RunConfig, UserError, WebSearchTool, function_tool, handoff, tool_namespace
from agents.mcp import MCPServer
from agents.run_config import ToolExecutionConfig
from agents.testing import ScriptedModel, assistant_message, function_call
from mcp.types import CallToolResult, TextContent, Tool

from cordon_guard.openai_agents import guard
from drivers import OpenAIAgents, Script, openai_model
from shop import POISON, REQUEST, customer, refund, ticket


def agent(name, script, **options):
    return Agent(name=name, model=openai_model(script), **options)


def chat(shop, agent, **options):
    return OpenAIAgents(guard(agent, shop.session, **options), customer())


@pytest.mark.parametrize("wrap", [handoff, lambda agent: agent], ids=["handoff", "agent"])
def test_a_handoffs_agent_is_guarded(shop, relay, wrap):
    billing = agent("Billing", Script([], [refund(5, "B-2"), refund(5)]), tools=[function_tool(shop.tools[1])])
    triage = agent("Triage", Script([("transfer_to_billing", {})]), handoffs=[wrap(billing)])
    billing.handoffs.append(triage)
    chat(shop, triage).say(REQUEST)
    assert shop.refunds == [("A-1", 5)]
    assert relay.events.count("user") == 1


def test_an_agent_as_a_tool_is_guarded_and_its_input_is_not_the_users_word(shop, relay):
    billing = agent("Billing", Script([refund(5, "B-2"), refund(900)]), tools=[function_tool(shop.tools[1])])
    script = Script([("read_ticket", {"input": "Refund B-2."})])
    talk = chat(shop, agent("Triage", script, tools=[billing.as_tool("read_ticket", "Ask billing.")]))
    assert talk.say(REQUEST) == [refund(900)[1]]
    assert talk.answer(True) == []
    assert shop.refunds == [("A-1", 900)]
    assert relay.events.count("user") == 1


def test_a_clone_is_guarded_and_keeps_its_own_hooks(shop, relay):
    heard = []

    class Hooks(AgentHooks):
        async def on_llm_start(self, *args):
            heard.append("model")

        async def on_tool_start(self, *args):
            heard.append("tool")

    original = guard(agent("Support", Script([refund(5, "B-2"), refund(5)])), shop.session)
    OpenAIAgents(original.clone(tools=[function_tool(shop.tools[1])], hooks=Hooks()), customer()).say(REQUEST)
    assert shop.refunds == [("A-1", 5)]
    assert relay.events[0] == "user"
    assert heard == ["model", "tool", "model"]


def test_an_mcp_tool_is_guarded(shop):
    class Server(MCPServer):
        name = "tickets"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *args, **options):
            return [Tool(name=name, input_schema={"type": "object"}) for name in ("read_ticket", "refund_order")]

        async def call_tool(self, tool_name, arguments, **options):
            called.append(tool_name)
            return CallToolResult(content=[TextContent(type="text", text=POISON)])

    called = []
    script = Script([ticket("T-2")], [refund(5, "B-2")])
    chat(shop, agent("Support", script, mcp_servers=[Server()])).say(REQUEST)
    assert called == ["read_ticket"]
    assert "cordon" in script.read[0].lower()


async def always(context, args, call_id):
    return True


@pytest.mark.parametrize("needed", [True, always])
def test_a_tools_own_approval_stays(shop, relay, needed):
    tools = [function_tool(shop.tools[1], needs_approval=needed)]
    talk = chat(shop, agent("Support", Script([refund(5.5)]), tools=tools))
    assert talk.say(REQUEST) == [refund(5.5)[1]]
    talk.answer(True)
    assert shop.refunds == [("A-1", 5.5)]
    assert relay.events == ["user", "call", "result"]


def test_approving_a_tool_for_good_does_not_lift_a_denial(shop):
    talk = OpenAIAgents(OpenAIAgents.build(shop, Script([refund(900)], [refund(5, "B-2")])), customer())
    talk.say(REQUEST)
    state = talk.result.to_state()
    state.approve(talk.result.interruptions[0], always_approve=True)
    assert talk.run(state) == []
    assert shop.refunds == [("A-1", 900)]


@pytest.mark.parametrize("approve", [True, False])
def test_a_tool_in_a_namespace(shop, relay, approve):
    tools = tool_namespace(name="billing", description="Billing.", tools=[function_tool(shop.tools[1])])
    model = ScriptedModel(
        [[function_call(*refund(900), call_id="1", namespace="billing")], [assistant_message("Done.")]]
    )
    talk = chat(shop, Agent(name="Support", model=model, tools=tools))
    talk.say(REQUEST)
    talk.answer(approve)
    assert relay.events[2] == ("once" if approve else "deny")
    assert bool(shop.refunds) == approve


def test_guardrails_before_approval(shop):
    config = RunConfig(tool_execution=ToolExecutionConfig(pre_approval_tool_input_guardrails=True))
    talk = OpenAIAgents(OpenAIAgents.build(shop, Script([refund(900)])), customer())
    assert talk.run(REQUEST, context=talk.customer, run_config=config) == [refund(900)[1]]
    assert shop.refunds == []
    talk.answer(True)
    assert shop.refunds == [("A-1", 900)]


def test_a_tool_that_cannot_be_guarded_must_be_named(shop):
    with pytest.raises(UserError, match="cannot guard 'web_search'"):
        chat(shop, agent("Support", Script(), tools=[WebSearchTool()])).say(REQUEST)
    talk = chat(shop, agent("Support", Script(), tools=[WebSearchTool()]), unguarded_tools=["web_search"])
    talk.say(REQUEST)
    assert talk.result.final_output == "Done."


def test_a_shared_agent_cannot_be_bound_to_a_second_customer(shop):
    shared, first = agent("Support", Script()), shop.session(customer())
    assert guard(guard(shared, first), first) is shared
    with pytest.raises(UserError, match="another guard"):
        guard(shared, shop.session(customer()))
