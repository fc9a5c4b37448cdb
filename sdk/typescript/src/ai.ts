// The guard for the Vercel AI SDK.

import {
  gateway,
  type LanguageModel,
  type LanguageModelMiddleware,
  type ModelMessage,
  type Tool,
  type ToolSet,
  wrapLanguageModel,
} from "ai";

import { cannotGuard, Conversation, type GuardOptions, type IdentifiedCall, type Item, type Note, withNote } from "./conversation.js";
import type { Session } from "./session.js";
import { BlockedError, isRecord, messageOf, textOf } from "./types.js";

export type { GuardOptions };

type Model = Parameters<typeof wrapLanguageModel>[0]["model"];
type Prompt = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"]["prompt"];
type Part = Exclude<Prompt[number]["content"], string>[number];
type Output = Extract<Part, { type: "tool-result" }>["output"];
type Execute = NonNullable<Tool<unknown, unknown>["execute"]>;
type ApprovalCheck = Exclude<Tool<unknown, unknown>["needsApproval"], boolean | undefined>;

/**
 * Guards a model and its tools for one conversation:
 *
 *     generateText({ ...guard(session, { model, tools }), system, messages })
 */
export function guard<Tools extends ToolSet>(
  session: Session,
  { model, tools }: { model: LanguageModel; tools: Tools },
  { unguarded = [] }: GuardOptions = {},
): { model: LanguageModel; tools: Tools } {
  const conversation = new Conversation(session);
  const guarded = Object.entries(tools).map(([name, tool]) => [
    name,
    unguarded.includes(name) ? tool : guardTool(conversation, name, tool as Tool<unknown, unknown>),
  ]);
  return {
    model: guardModel(conversation, model, (name) => Object.hasOwn(tools, name) && !unguarded.includes(name)),
    tools: Object.fromEntries(guarded) as Tools,
  };
}

function guardTool(conversation: Conversation, name: string, tool: Tool<unknown, unknown>): Tool<unknown, unknown> {
  if (!tool.execute) throw cannotGuard(name);
  const run = tool.execute.bind(tool);
  const warnings = new Map<string, Note | undefined>();

  async function render(result: { toolCallId: string; input: unknown; output: unknown }): Promise<Output> {
    if (tool.toModelOutput) return (await tool.toModelOutput(result)) as Output;
    return (
      typeof result.output === "string" ? { type: "text", value: result.output } : { type: "json", value: result.output ?? null }
    ) as Output;
  }

  const needsApproval: ApprovalCheck = async (args, options) => {
    // The SDK asks again when it resumes, and version 6 drops the call on a no.
    if (approved(options.messages, options.toolCallId)) return true;
    const { verdict } = await conversation.judge({ tool: name, args, callId: options.toolCallId });
    if (verdict !== "allow") return verdict === "ask";
    return typeof tool.needsApproval === "function" ? tool.needsApproval(args, options) : tool.needsApproval === true;
  };

  // Yields each output of the tool. The last is the result, and a throw after it takes its place.
  async function* outputs(...[input, options]: Parameters<Execute>): AsyncGenerator {
    const { toolCallId, messages } = options;
    const call: IdentifiedCall = { tool: name, args: input, callId: toolCallId };
    const refusal = await conversation.settle(call, approved(messages, toolCallId) ? "once" : undefined);
    if (refusal) throw new BlockedError(refusal);

    let text: string;
    try {
      const returned: unknown = run(input, options);
      let output: unknown;
      for await (output of isAsyncIterable(returned) ? returned : [returned]) yield output;
      text = outputText(await render({ toolCallId, input, output }));
    } catch (error) {
      const note = await conversation.record(call, messageOf(error), true);
      throw note ? new BlockedError(withNote(messageOf(error), note), { cause: error }) : error;
    }
    const note = await conversation.record(call, text);
    if (note?.withheld) throw new BlockedError(note.text);
    warnings.set(toolCallId, note);
  }

  const lastOutput: Execute = async (input, options) => {
    let last: unknown;
    for await (const output of outputs(input, options)) last = output;
    return last;
  };

  // The SDK reports each value of a generator as a preliminary result, so only a tool that is one stays one.
  const streams = Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  return {
    ...tool,
    needsApproval,
    execute: streams ? outputs : lastOutput,
    toModelOutput: async (result) => annotate(await render(result), warnings.get(result.toolCallId)),
  };
}

/** Only the last message counts: an older approval of a reused id was for another call. */
function approved(messages: readonly ModelMessage[], callId: string): boolean {
  const last = messages.at(-1);
  if (last?.role !== "tool" || last.content.some((part) => part.type === "tool-result" && part.toolCallId === callId)) return false;
  const request = messages
    .flatMap((message) => (message.role === "assistant" && typeof message.content !== "string" ? message.content : []))
    .filter((part) => part.type === "tool-approval-request")
    .findLast((part) => part.toolCallId === callId);
  return last.content.some((part) => part.type === "tool-approval-response" && part.approved && part.approvalId === request?.approvalId);
}

/** Only the model is handed the system prompt, the refused approvals and the results of tools that ran elsewhere. */
function guardModel(conversation: Conversation, model: LanguageModel, isGuarded: (tool: string) => boolean): LanguageModel {
  const followed = new WeakMap<Prompt, Prompt>(); // a retry brings the same prompt
  const resolved = typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
  return wrapLanguageModel({
    model: resolved as Model,
    middleware: {
      specificationVersion: "v3",
      async transformParams({ params }) {
        await recordRefusals(conversation, params.prompt);
        const prompt = followed.get(params.prompt) ?? (await follow(conversation, params.prompt, isGuarded));
        followed.set(params.prompt, prompt);
        return { ...params, prompt };
      },
    },
  });
}

async function recordRefusals(conversation: Conversation, prompt: Prompt): Promise<void> {
  const last = prompt.at(-1);
  if (last?.role !== "tool") return;
  for (const part of last.content) {
    if (part.type !== "tool-result" || part.output.type !== "execution-denied" || conversation.settled(part.toolCallId)) continue;
    const call = prompt.flatMap(partsOf).findLast((other) => other.type === "tool-call" && other.toolCallId === part.toolCallId);
    if (call?.type === "tool-call") await conversation.settle({ tool: call.toolName, args: call.input, callId: call.toolCallId }, "deny");
  }
}

async function follow(conversation: Conversation, prompt: Prompt, isGuarded: (tool: string) => boolean): Promise<Prompt> {
  const items = new Map<Prompt[number] | Part, Item>();
  for (const message of prompt) {
    if (message.role === "system") items.set(message, { kind: "system", text: message.content });
    if (message.role === "user")
      items.set(message, { kind: "user", text: joinText(message.content), startsRun: message === prompt.at(-1) });
    for (const part of partsOf(message)) {
      if (part.type === "tool-call") items.set(part, { kind: "call", callId: part.toolCallId });
      if (part.type === "tool-result" && part.output.type !== "execution-denied") {
        items.set(part, {
          kind: "result",
          callId: part.toolCallId,
          tool: part.toolName,
          text: outputText(part.output),
          unguarded: !isGuarded(part.toolName),
        });
      }
    }
  }
  const found = await conversation.follow([...items.values()]);
  const notes = new Map([...items.keys()].map((source, index) => [source, found[index]]));

  return prompt.map((message) => {
    const note = notes.get(message);
    if (message.role === "user" && note) return { ...message, content: [...message.content, { type: "text", text: note.text }] };
    if (message.role === "tool") {
      return {
        ...message,
        content: message.content.map((part) =>
          part.type === "tool-result" ? { ...part, output: annotate(part.output, notes.get(part)) } : part,
        ),
      };
    }
    // A provider's own result has a fixed form, which leaves no room for a note.
    const withheld = partsOf(message)
      .map((part) => notes.get(part))
      .find((partNote) => partNote?.withheld);
    if (withheld) throw new BlockedError(withheld.text);
    return message;
  });
}

function annotate(output: Output, note: Note | undefined): Output {
  if (!note) return output;
  if (output.type === "content" && !note.withheld) return { ...output, value: [...output.value, { type: "text", text: note.text }] };
  return { type: note.withheld || output.type.startsWith("error") ? "error-text" : "text", value: withNote(outputText(output), note) };
}

function outputText(output: Output): string {
  if (output.type === "execution-denied") return output.reason ?? "";
  return output.type === "content" ? joinText(output.value) : textOf(output.value);
}

const partsOf = ({ content }: Prompt[number]): Part[] => (typeof content === "string" ? [] : content);

const joinText = (parts: readonly { type: string; text?: string }[]) => parts.flatMap((part) => part.text ?? []).join("\n");

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> => isRecord(value) && Symbol.asyncIterator in value;
