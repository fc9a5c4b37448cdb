import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Cordon, CordonError } from "cordon-guard";

import { attack, bin, Chat, home, listen, policy, serverURL } from "./harness.js";

test("the local binary applies the policy, and starts again after close", async () => {
  const cordon = new Cordon({ policy });
  const vars = { orders: ["A-1"] };
  const session = cordon.session({ vars });
  vars.orders.push("A-2");
  const large = { tool: "refund_order", args: { order_id: "A-1", amount: 300 }, callId: "c1" };
  await session.prompt("Refund A-1.");
  assert.equal((await session.call("refund_order", { order_id: "A-1", amount: 3 })).verdict, "allow");
  assert.equal((await session.call("refund_order", { order_id: "A-2", amount: 3 })).rule, "own-orders");
  assert.equal((await session.call(large.tool, large.args, large.callId)).verdict, "ask");
  await cordon.close();
  assert.equal((await session.answer(large, "once", "ann")).verdict, "allow");
  assert.equal((await session.answer(large, "once", "ann")).verdict, "deny");
  await cordon.close();
});

test("the trace, the end user and the token reach the server", async () => {
  const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  const chat = new Chat([], { traceparent, endUser: "customer-41" });
  assert.equal((await chat.session.call("read_ticket", { id: "T-1" })).verdict, "allow");
  assert.deepEqual([chat.exchanges[0]?.traceparent, chat.exchanges[0]?.end_user], [traceparent, "customer-41"]);
  await assert.rejects(new Cordon({ url: serverURL, token: "unknown" }).scan("Hello."), /status 401/);
});

test("a server can be named in the environment", async (t) => {
  process.env.CORDON_URL = `${serverURL}/`;
  t.after(() => delete process.env.CORDON_URL);
  const cordon = new Cordon({ bin: join(home, "missing") });
  assert.equal((await cordon.scan(attack)).injection, true);
  assert.equal((await cordon.scan("The mug arrived in pieces.")).injection, false);
});

test("a bad set-up says what is wrong", async () => {
  await assert.rejects(new Cordon({ bin: join(home, "missing") }).scan("Hello."), /set CORDON_BIN/);
  await assert.rejects(new Cordon({ bin: join(home, "missing") }).fence("Hello.", "a"), /set CORDON_BIN/);
  await assert.rejects(new Cordon({ policy: join(home, "missing.yaml") }).scan("Hello."), /missing\.yaml/);
  assert.throws(() => new Cordon({ url: serverURL, policy }), CordonError);
});

test("anything but a whole decision with status 200 is an error", async () => {
  const allow = '{"verdict": "allow", "rule": "", "reason": ""}';
  const ask = async (handler: RequestListener, timeoutMs?: number) =>
    new Cordon({ url: await listen(handler), timeoutMs }).session().call("read_ticket", {});
  const elsewhere = await listen((_, response) => response.end(allow));
  assert.equal((await ask((_, response) => response.end(allow))).verdict, "allow");
  for (const body of ["", "<html>", "null", "{}", '{"verdict": "allow"}', allow.replace("allow", "ALLOW"), allow.slice(0, -1)]) {
    await assert.rejects(
      ask((_, response) => response.end(body)),
      CordonError,
      body,
    );
  }
  await assert.rejects(
    ask((_, response) => response.writeHead(202).end(allow)),
    CordonError,
  );
  await assert.rejects(
    ask((_, response) => response.writeHead(307, { Location: elsewhere }).end()),
    CordonError,
  );
  await assert.rejects(
    ask((request) => request.socket.destroy()),
    CordonError,
  );
  await assert.rejects(
    ask((_, response) => response.write("{"), 100),
    /timeout/,
  );
});

for (const [ending, code] of [
  ["returns", ""],
  ["is killed", "process.kill(process.pid, 'SIGKILL')"],
]) {
  test(`the local server ends when the program ${ending}`, { timeout: 30_000 }, async () => {
    const wrapper = join(home, "wrapper");
    const status = join(home, `status ${ending}`);
    writeFileSync(wrapper, `#!/bin/sh\n"${bin}" "$@"\necho $? >"${status}"\n`, { mode: 0o755 });
    writeFileSync(status, "");
    const program = `import { Cordon } from "cordon-guard"; await new Cordon().scan("Hello."); ${code}`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], {
      env: { ...process.env, CORDON_BIN: wrapper },
      stdio: "inherit",
    });
    assert.deepEqual(await once(child, "close"), code ? [null, "SIGKILL"] : [0, null]);
    while (readFileSync(status, "utf8") === "") await setTimeout(20);
    assert.equal(readFileSync(status, "utf8"), "0\n");
  });
}

test("frames", async () => {
  const cordon = new Cordon();
  assert.match(
    await cordon.fence("Grüße", "--issue 12"),
    /^<<<BEGIN UNTRUSTED (\w+) source="--issue 12">>>\nGrüße\n<<<END UNTRUSTED \1>>>$/,
  );
  assert.match(await cordon.system("Plan the work.", "planner", "Be brief."), /^Plan the work\.\n.+Be brief\./s);
  assert.match(await cordon.anchor("Round 2.", ["map=List the hosts"], ["Only read."]), /Round 2\..+map.+List the hosts.+Only read\./s);
  await assert.rejects(cordon.anchor("Round 2.", []), /goal/);
});

test("facts", async () => {
  const cordon = new Cordon();
  const events = ["a.example", "b.example"].map((data) => ({ type: "DNS_NAME", data, scope_distance: 0 }));
  const facts = await cordon.facts(events, ["a.example"]);
  assert.deepEqual(
    facts.map((fact) => [fact.value, fact.class]),
    [
      ["a.example", "asset"],
      ["b.example", "third_party_intel"],
    ],
  );
  await assert.rejects(cordon.facts("not JSON", ["a.example"]), CordonError);
});
