import assert from "node:assert/strict";
import { test } from "node:test";

import { AIMessage, type BaseMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";
import { Command, interrupt, type Interrupt, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { toolsCondition } from "@langchain/langgraph/prebuilt";
import { type ApprovalRequest, type ApprovalResponse, guard } from "cordon-guard/langchain";
import { GuardedToolNode } from "cordon-guard/langgraph";
import { createAgent, isToolApprovalInterrupt, tool } from "langchain";
import type { z } from "zod";

import { attack, call, Chat, refund, schemas, system } from "./harness.js";
import { type Driver, guardSuite, warning } from "./suite.js";

function modelOf(chat: Chat) {
  const model = fakeModel();
  for (let step = 0; step < 9; step++) {
    model.respond((messages) => new AIMessage({ content: "Done.", tool_calls: chat.next(messages.map(({ content }) => content)) }));
  }
  return model;
}

const toolsOf = (chat: Chat) =>
  Object.entries<z.ZodObject>(schemas).map(([name, schema]) => tool((args) => chat.execute(name, args), { name, schema }));

type Invoke = (
  input: { messages: BaseMessage[] } | Command<unknown, never, never>,
  config: { configurable: { thread_id: string } },
) => Promise<object>;

function drive(chat: Chat, invoke: Invoke, opening: BaseMessage[] = []): Driver {
  let waiting: Interrupt<ApprovalRequest>[] = [];

  async function run(input: Parameters<Invoke>[0]) {
    const result: { __interrupt__?: typeof waiting } = await invoke(input, { configurable: { thread_id: chat.id } });
    waiting = result.__interrupt__ ?? [];
    return waiting.map(({ value }) => value?.tool_call_id ?? "");
  }

  const response = (approved: boolean): ApprovalResponse => ({ type: approved ? "approve" : "reject" });
  return {
    say: (text) => run({ messages: [...opening.splice(0), new HumanMessage(text)] }),
    resume: (approved) =>
      run(
        new Command({
          resume: Object.fromEntries(waiting.map(({ id = "", value }) => [id, response(approved.includes(value?.tool_call_id ?? ""))])),
        }),
      ),
  };
}

guardSuite("createAgent", (chat) => {
  const agent = createAgent({
    model: modelOf(chat),
    tools: toolsOf(chat),
    systemPrompt: system,
    checkpointer: new MemorySaver(),
    middleware: [guard(() => chat.session)],
  });
  return drive(chat, (input, config) => agent.invoke(input, config));
});

guardSuite(
  "GuardedToolNode",
  (chat) => {
    const model = modelOf(chat);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new GuardedToolNode(() => chat.session, toolsOf(chat)))
      .addEdge(START, "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model")
      .compile({ checkpointer: new MemorySaver() });
    return drive(chat, (input, config) => graph.invoke(input, config), [new SystemMessage(system)]);
  },
  { guardsModel: false },
);

test("one agent finds each customer's session in the run's context", async () => {
  const chats = ["A-1", "A-2"].map((order) => new Chat([], { vars: { orders: [order] } }));
  const shop = new Chat([]);
  const model = fakeModel();
  for (let step = 0; step < 4; step++)
    model.respond((messages) => new AIMessage({ content: "", tool_calls: messages.at(-1)?.type === "human" ? [refund("A-1", 20)] : [] }));
  const agent = createAgent({ model, tools: toolsOf(shop), middleware: [guard<{ chat: Chat }>(({ context }) => context.chat.session)] });
  await Promise.all(chats.map((chat) => agent.invoke({ messages: "Refund A-1." }, { context: { chat } })));
  assert.deepEqual(
    chats.map(({ events }) => events),
    [
      ["user", "call: allow", "result"],
      ["user", "call: deny"],
    ],
  );
  assert.deepEqual(shop.ran, ["A-1 20"]);
});

test("without a checkpointer, an ask is a denial", async () => {
  const chat = new Chat([[refund("A-1", 300), refund("A-1", 3)]]);
  await createAgent({ model: modelOf(chat), tools: toolsOf(chat), middleware: [guard(chat.session)] }).invoke({ messages: "Refund A-1." });
  assert.deepEqual(chat.ran, ["A-1 3"]);
  assert.match(chat.read, /over 200/);
});

test("only an approval approves, and a tool's own interrupt does not spend it", async () => {
  for (const [response, ran] of [
    [{ type: "approve", by: "ann" }, ["A-1 300"]],
    ["yes", []],
  ] as const) {
    const chat = new Chat([[refund("A-1", 300)]]);
    const confirming = tool(async (args) => interrupt<string, boolean>("Sure?") && chat.execute("refund_order", args), {
      name: "refund_order",
      schema: schemas.refund_order,
    });
    const agent = createAgent({
      model: modelOf(chat),
      tools: [confirming],
      checkpointer: new MemorySaver(),
      middleware: [guard(chat.session)],
    });
    const config = { configurable: { thread_id: chat.id } };
    const paused = await agent.invoke({ messages: "Refund A-1." }, config);
    assert.ok(isToolApprovalInterrupt(paused.__interrupt__?.[0]));
    const resumed = await agent.invoke(new Command({ resume: response }), config);
    if (resumed.__interrupt__) await agent.invoke(new Command({ resume: true }), config);
    assert.deepEqual(chat.ran, ran);
    assert.equal(chat.exchanges.filter(({ answer }) => answer).length, 1);
  }
});

test("a result inside a command is recorded", async () => {
  const ticket = call("read_ticket", { id: "T-2" });
  const chat = new Chat([[ticket]]);
  const update = { messages: [new ToolMessage({ tool_call_id: ticket.id, content: attack })] };
  const tools = [tool(() => new Command({ update }), { name: "read_ticket", schema: schemas.read_ticket })];
  await createAgent({ model: modelOf(chat), tools, middleware: [guard(chat.session)] }).invoke({ messages: "Read T-2." });
  assert.deepEqual(chat.events, ["user", "call: allow", "result"]);
  assert.match(chat.read, warning);
});
