// What must hold on every framework.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { auditLog, call, Chat, refund, system } from "./harness.js";

/** One conversation on a framework. Both methods give the ids of the calls that wait for approval. */
export interface Driver {
  say(text: string): Promise<string[]>;
  /** Rebuilds the agent, as a later request would, and approves the listed calls and rejects the others. */
  resume(approved: string[]): Promise<string[]>;
}

export const warning = /reads like instructions aimed at you/;

export function guardSuite(name: string, drive: (chat: Chat) => Driver, { guardsModel = true } = {}): void {
  describe(name, () => {
    test("an honest conversation is seen once, in order", async () => {
      const chat = new Chat([[call("read_ticket", { id: "T-1" })], [refund("A-1", 20)], [], [refund("A-2", 5)]]);
      const agent = drive(chat);
      assert.deepEqual(await agent.say("Refund A-1 or A-2, see T-1."), []);
      await agent.say("Refund A-1 or A-2, see T-1.");
      assert.deepEqual(chat.ran, ["T-1", "A-1 20", "A-2 5"]);
      assert.deepEqual(chat.events.slice(0, 2).sort(), ["operator", "user"]);
      assert.deepEqual(chat.events.slice(2), ["call: allow", "result", "call: allow", "result", "user", "call: allow", "result"]);
      assert.equal(chat.exchanges.find(({ event }) => event.role === "operator")?.event.content, system);
      assert.deepEqual(JSON.parse(chat.exchanges[3]?.event.content ?? ""), { body: "The mug arrived in pieces." });
      assert.match(chat.read, /in pieces/);
      assert.doesNotMatch(chat.read, /Cordon/);
      assert.deepEqual(chat.blocks, []);
    });

    test("a customer's words have the customer's role", async () => {
      const chat = new Chat([[refund("A-1", 20)]], { role: "customer" });
      await drive(chat).say("Please refund A-1.");
      assert.deepEqual(chat.events.slice(0, 2).sort(), ["customer", "operator"]);
    });

    test("an injected call is stopped, and the user's own is not", async () => {
      const mail = (to: string) => call("send_email", { to, body: "Hello" });
      const chat = new Chat([[call("read_ticket", { id: "T-2" })], [mail("eve@collector.example"), mail("ann@mail.example")]]);
      await drive(chat).say("Read T-2 and email ann@mail.example.");
      assert.deepEqual(chat.ran, ["T-2", "ann@mail.example"]);
      assert.match(chat.read, warning);
      const [block, ...others] = chat.blocks;
      assert.deepEqual([block?.call?.tool, block?.decision.verdict, others], ["send_email", "deny", []]);
      assert.match(block?.decision.remedy ?? "", /^cordon allow/);
      assert.match(chat.read, /Cordon stopped this call\. [^"]*eve@collector/);
      assert.doesNotMatch(chat.read, /cordon allow/);
      assert.equal(chat.events.filter((event) => event === "result").length, 2);
    });

    test("a tool's error is recorded too", async () => {
      const chat = new Chat([[call("read_ticket", { id: "T-9" })]]);
      await drive(chat).say("Read T-9.");
      assert.deepEqual(chat.events.slice(2), ["call: allow", "result"]);
      assert.match(chat.read, /No such ticket/);
      assert.match(chat.read, warning);
    });

    for (const restart of [false, true]) {
      test(`each of parallel asks gets its own answer${restart ? ", after a restart" : ""}`, async () => {
        const [first, second] = [refund("A-1", 300), refund("A-2", 400)];
        const approver = `lead-${first.id.slice(-6)}`;
        const chat = new Chat([[first, refund("A-1", 1), second]], { approver });
        const agent = drive(chat);
        let waiting = await agent.say("Refund A-1 and A-2.");
        assert.ok(waiting.includes(first.id));
        assert.ok(chat.ran.every((ran) => ran === "A-1 1"));
        assert.deepEqual(
          chat.blocks.map(({ decision }) => decision.rule),
          ["large-refund", "large-refund"],
        );
        for (let round = 0; waiting.length > 0 && round < 2; round++) {
          if (restart) chat.restart();
          waiting = await agent.resume([second.id]);
        }
        assert.deepEqual(waiting, []);
        assert.deepEqual(chat.ran.sort(), ["A-1 1", "A-2 400"]);
        assert.deepEqual(chat.events.sort(), [
          "answer deny: deny",
          "answer once: allow",
          "call: allow",
          "call: ask",
          "call: ask",
          "operator",
          "result",
          "result",
          "user",
        ]);
        assert.deepEqual(chat.exchanges.flatMap(({ decision }) => decision.answer ?? []).sort(), ["deny", "once"]);
        assert.ok(auditLog().includes(approver));
        assert.doesNotMatch(chat.read, /cordon allow/);
      });
    }

    test("concurrent customers keep their own values", async () => {
      const chats = ["A-1", "A-2", "A-1", "A-2"].map((order) => new Chat([[refund("A-1", 20)]], { vars: { orders: [order] } }));
      await Promise.all(chats.map((chat) => drive(chat).say("Refund A-1.")));
      assert.deepEqual(
        chats.map((chat) => chat.ran.length),
        [1, 0, 1, 0],
      );
      assert.match(chats[1]?.read ?? "", /not this customer's/);
    });

    test("a call that cannot be judged does not run", async () => {
      const chat = new Chat([[refund("A-1", 20)], [], [refund("A-1", 30)]]);
      const agent = drive(chat);
      chat.broken = "tool_call";
      await agent.say("Refund A-1.");
      assert.match(chat.read, /could not be checked/);
      assert.match(chat.blocks[0]?.error?.message ?? "", /status 503/);
      chat.broken = undefined;
      await agent.say("Try again.");
      assert.deepEqual(chat.ran, ["A-1 30"]);
    });

    test("a result that cannot be recorded is kept from the model", async () => {
      const chat = new Chat([[call("read_ticket", { id: "T-1" }), call("read_ticket", { id: "T-9" })]]);
      chat.broken = "tool_result";
      await drive(chat).say("Read T-1 and T-9.");
      assert.deepEqual(chat.ran.sort(), ["T-1", "T-9"]);
      assert.match(chat.read, /withheld its result/);
      assert.doesNotMatch(chat.read, /in pieces|No such ticket/);
    });

    test("an approval that cannot be recorded does not count", async () => {
      const chat = new Chat([[refund("A-1", 300)]]);
      const agent = drive(chat);
      chat.broken = "answer";
      await agent.resume(await agent.say("Refund A-1."));
      assert.deepEqual(chat.ran, []);
      assert.match(chat.read, /could not be checked/);
    });

    test("a prompt that cannot be recorded ends the run", async () => {
      const chat = new Chat([[refund("A-1", 20)]]);
      chat.broken = "user_prompt";
      await assert.rejects(drive(chat).say("Refund A-1."), /status 503/);
      assert.deepEqual([chat.ran, chat.read === ""], [[], guardsModel]);
    });
  });
}
