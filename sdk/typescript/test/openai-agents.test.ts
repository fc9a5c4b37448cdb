import assert from "node:assert/strict";
import { test } from "node:test";

import { Agent, type AgentInputItem, handoff, run, setTracingDisabled, tool, webSearchTool } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { guard, restore } from "cordon-guard/openai-agents";
import type { z } from "zod";

import { call, Chat, refund, schemas, system } from "./harness.js";
import { type Driver, guardSuite } from "./suite.js";

setTracingDisabled(true);

function agentOf(chat: Chat, { needsApproval = false } = {}): Agent {
  const step = modelResponder(({ request }) => {
    const calls = chat.next(request.input).map(({ name, args, id }) => functionCall(name, args, { callId: id }));
    return calls.length > 0 ? calls : [assistantMessage("Done.")];
  });
  const tools = Object.entries<z.ZodObject>(schemas).map(([name, parameters]) =>
    tool({
      name,
      description: name,
      parameters,
      needsApproval,
      errorFunction: (_, error) => String(error),
      execute: (args) => chat.execute(name, args),
    }),
  );
  return new Agent({ name: "support", instructions: system, tools, model: new ScriptedModel(Array.from({ length: 9 }, () => step)) });
}

function drive(chat: Chat, { stream = false, agent = agentOf(chat) } = {}): Driver {
  let history: AgentInputItem[] = [];
  let saved = "";

  async function go(guarded: Agent, input: Parameters<typeof run<Agent>>[1]) {
    const result = stream ? await run(guarded, input, { stream }) : await run(guarded, input);
    if ("completed" in result) await result.completed;
    [history, saved] = [result.history, result.state.toString()];
    return result.interruptions.map(({ rawItem }) => ("callId" in rawItem ? rawItem.callId : ""));
  }

  return {
    say: (content) => go(guard(chat.session, agent), [...history, { role: "user", content }]),
    async resume(approved) {
      const guarded = guard(chat.session, agent);
      const state = await restore<undefined, Agent>(chat.session, guarded, saved);
      for (const item of state.getInterruptions()) {
        if ("callId" in item.rawItem && approved.includes(item.rawItem.callId)) state.approve(item);
        else state.reject(item);
      }
      return go(guarded, state);
    },
  };
}

guardSuite("run", drive);
guardSuite("a streamed run", (chat) => drive(chat, { stream: true }));

test("a tool's own approval still holds", async () => {
  for (const restart of [false, true]) {
    const chat = new Chat([[refund("A-1", 20)]]);
    const agent = drive(chat, { agent: agentOf(chat, { needsApproval: true }) });
    const waiting = await agent.say("Refund A-1.");
    assert.deepEqual([waiting.length, chat.ran], [1, []]);
    if (restart) chat.restart();
    await agent.resume(waiting);
    assert.deepEqual([chat.ran, chat.blocks], [["A-1 20"], []]);
  }
});

test("always approving a tool does not answer Cordon's later asks", async () => {
  const chat = new Chat([[refund("A-1", 300)], [refund("A-2", 900)], [refund("A-2", 9)]]);
  const agent = guard(chat.session, agentOf(chat));
  const { state, interruptions } = await run(agent, "Refund A-1 and A-2.");
  for (const item of interruptions) state.approve(item, { alwaysApprove: true });
  await run(agent, state);
  assert.deepEqual(chat.ran, ["A-1 300", "A-2 9"]);
});

test("agents behind handoffs are guarded, in a cycle too", async () => {
  for (const link of [(agent: Agent) => agent, (agent: Agent) => handoff(agent)]) {
    const chat = new Chat([[call("transfer_to_support", {})], [refund("A-7", 1), refund("A-1", 2)], [refund("A-1", 300)]]);
    const support = agentOf(chat);
    const triage = new Agent({ name: "triage", model: support.model, handoffs: [link(support)] });
    support.handoffs.push(link(triage));
    const agent = drive(chat, { agent: triage });
    const waiting = await agent.say("Refund A-1.");
    chat.restart();
    await agent.resume(waiting);
    assert.deepEqual(chat.ran, ["A-1 2", "A-1 300"]);
    assert.deepEqual(
      chat.blocks.map(({ decision }) => decision.rule),
      ["own-orders", "large-refund"],
    );
  }
});

test("the tools of MCP servers are guarded", async () => {
  const chat = new Chat([[refund("A-7", 1), refund("A-1", 2), refund("A-1", 300)]]);
  const nothing = async () => undefined;
  const agent = agentOf(chat).clone({
    tools: [],
    mcpServers: [
      {
        name: "shop",
        cacheToolsList: false,
        connect: nothing,
        close: nothing,
        invalidateToolsCache: nothing,
        listTools: async () => [
          { name: "refund_order", inputSchema: { type: "object", properties: {}, required: [], additionalProperties: true } },
        ],
        callTool: async (name, args) => [{ type: "text", text: JSON.stringify(await chat.execute(name, args ?? {})) }],
      },
    ],
  });
  const driver = drive(chat, { agent });
  await driver.resume(await driver.say("Refund A-1."));
  assert.deepEqual(chat.ran, ["A-1 2", "A-1 300"]);
  assert.equal(chat.exchanges.at(-1)?.event.content, '{"receipt":"R-77"}');
});

test("a hosted tool must be named as unguarded", async () => {
  const chat = new Chat([]);
  const agent = agentOf(chat).clone({ tools: [webSearchTool()] });
  await assert.rejects(run(guard(chat.session, agent), "Hello."), /cannot stop calls of the tool web_search/);
  assert.equal((await run(guard(chat.session, agent, { unguarded: ["web_search"] }), "Hello.")).finalOutput, "Done.");
});
