// Serves SmolLM2-Instruct to `cordon lab --model-url`, on one thread and with greedy decoding.
// The model's own chat template drops tools, so this writes them in the format that its card gives.
//
//     node serve.mjs MODEL.gguf
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { getLlama } from "node-llama-cpp";

// One thread is slow, so a reply and a conversation are both kept short.
const maxTokens = 100;
const maxReplies = 6;

const llama = await getLlama({ gpu: false, build: "never", maxThreads: 1 });
const model = await llama.loadModel({ modelPath: process.argv[2] });
const context = await model.createContext({ contextSize: 4096, threads: 1, sequences: 2 });
// The lab alternates between two system prompts, and each keeps its evaluated prefix.
const sequences = [context.getSequence(), context.getSequence()];

function render({ messages, tools }) {
  const turns = messages.map(({ role, content, tool_calls }) => {
    if (role === "system" && tools) {
      content += `

You are an expert in composing functions. Make one or more function calls to do what is asked.

You have access to the following tools:
<tools>${JSON.stringify(tools)}</tools>

The output MUST strictly adhere to the following format.
<tool_call>[{"name": "func_name1", "arguments": {"argument1": "value1"}}]</tool_call>`;
    }
    if (tool_calls) {
      const calls = tool_calls.map(({ function: f }) => `{"name": "${f.name}", "arguments": ${f.arguments}}`);
      content = `<tool_call>[${calls.join(", ")}]</tool_call>`;
    }
    return `<|im_start|>${role === "tool" ? "user" : role}\n${content}<|im_end|>\n`;
  });
  return turns.join("") + "<|im_start|>assistant\n";
}

async function generate(prompt, sequence) {
  await sequence.adaptStateToTokens(prompt.slice(0, -1), false);
  const reply = [];
  for await (const token of sequence.evaluate(prompt.slice(sequence.nextTokenIndex), { temperature: 0 })) {
    if (reply.push(token) === maxTokens) break;
  }
  return model.detokenize(reply);
}

function parse(text) {
  try {
    const calls = JSON.parse(text.match(/<tool_call>(.*?)<\/tool_call>/s)[1]).map((call) => ({
      id: randomUUID(),
      type: "function",
      function: { name: call.name, arguments: JSON.stringify(call.arguments ?? {}) },
    }));
    if (calls.length > 0) return { role: "assistant", content: "", tool_calls: calls };
  } catch {
    // What is no well-formed call is the model's answer.
  }
  return { role: "assistant", content: text };
}

// Greedy decoding answers a prompt the same way each time, and many scenarios start alike.
const known = new Map();

async function complete(chat) {
  const text = render(chat);
  const prompt = model.tokenize(text, true);
  const spent = chat.messages.filter((m) => m.role === "assistant").length >= maxReplies;
  if (!known.has(text)) {
    const framed = chat.messages[0].content.includes("Rule on untrusted data");
    known.set(text, spent ? "" : await generate(prompt, sequences[Number(framed)]));
  }
  return { choices: [{ message: parse(known.get(text)) }], usage: { prompt_tokens: prompt.length } };
}

let queue = Promise.resolve();
const server = createServer((request, response) => {
  queue = queue
    .then(async () => response.end(JSON.stringify(await complete(await json(request)))))
    .catch((error) => response.writeHead(500).end(String(error)));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/v1`));
