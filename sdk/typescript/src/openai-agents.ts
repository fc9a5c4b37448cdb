// The guard for the OpenAI Agents SDK.

import {
  type Agent,
  type AgentInputItem,
  type FunctionTool,
  Handoff,
  type RunContext,
  RunState,
  ToolGuardrailFunctionOutputFactory as Guardrail,
} from "@openai/agents";

import { cannotGuard, Conversation, type GuardOptions, type IdentifiedCall, type Item, withNote } from "./conversation.js";
import type { Session } from "./session.js";
import { isRecord, textOf } from "./types.js";

export type { GuardOptions };

// The SDK's own `run` takes agents of this type, and no narrower one fits every agent.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyAgent = Agent<any, any>;

/**
 * Returns a copy of an agent, and of those that it hands off to, guarded for one conversation:
 *
 *     run(guard(session, agent), input)
 */
export function guard<A extends AnyAgent>(session: Session, agent: A, { unguarded = [] }: GuardOptions = {}): A {
  const conversation = new Conversation(session);
  const copies = new Map<AnyAgent, AnyAgent>();

  function guardAgent(original: AnyAgent): AnyAgent {
    const known = copies.get(original);
    if (known) return known;
    const copy = original.clone({});
    copies.set(original, copy).set(copy, copy); // handoffs may form a cycle

    copy.handoffs = original.handoffs.map((next) => (next instanceof Handoff ? guardHandoff(next as Handoff) : guardAgent(next)));
    copy.inputGuardrails = [
      {
        name: "cordon",
        runInParallel: false,
        async execute({ input }) {
          const items: Item[] = typeof input === "string" ? [{ kind: "user", text: input }] : input.flatMap(itemsOf);
          const last = items.at(-1);
          if (last?.kind === "user") last.startsRun = true;
          const notes = await conversation.follow(items);
          const withheld = notes.find((note) => note?.withheld);
          return { tripwireTriggered: withheld !== undefined, outputInfo: withheld?.text ?? null };
        },
      },
      ...original.inputGuardrails,
    ];
    // The runner asks for both before each turn, and the tools then include those of MCP servers.
    const getSystemPrompt = copy.getSystemPrompt.bind(copy);
    copy.getSystemPrompt = async (context) => {
      await recordRefusals(conversation, context);
      const text = await getSystemPrompt(context);
      await conversation.follow([{ kind: "system", text: text ?? "" }]);
      return text;
    };
    const getAllTools = copy.getAllTools.bind(copy);
    copy.getAllTools = async (...args) =>
      (await getAllTools(...args)).map((tool) => {
        if (unguarded.includes(tool.name)) return tool;
        if (tool.type !== "function") throw cannotGuard(tool.name);
        return guardTool(conversation, tool);
      });
    return copy;
  }

  function guardHandoff(handoff: Handoff): Handoff {
    return handoff.clone({
      agent: guardAgent(handoff.agent),
      agentName: handoff.agentName,
      onInvokeHandoff: async (context, args) => guardAgent(await handoff.onInvokeHandoff(context, args)),
    });
  }

  return guardAgent(agent) as A;
}

/** Use this in place of `RunState.fromString`, with the agent that `guard` returned. It lets rejections be recorded too. */
export async function restore<Context, A extends AnyAgent>(session: Session, guarded: A, saved: string): Promise<RunState<Context, A>> {
  const state = await RunState.fromString<Context, A>(guarded, saved);
  const conversation = new Conversation(session);
  for (const { rawItem: item } of state.getInterruptions()) {
    if (item.type === "function_call") conversation.expect({ tool: item.name, args: parseArguments(item.arguments), callId: item.callId });
  }
  return state;
}

/** Uses guardrails and leaves `invoke` alone, because the SDK finds a tool's parser and MCP server by that function. */
function guardTool(conversation: Conversation, tool: FunctionTool): FunctionTool {
  // The arguments from `needsApproval` have been through the tool's schema, so they are the ones that will run.
  const callOf = ({ callId, arguments: json }: { callId: string; arguments: string }): IdentifiedCall =>
    conversation.waiting.get(callId)?.call ?? { tool: tool.name, args: parseArguments(json), callId };
  const ran = new Map<string, IdentifiedCall>();

  return {
    ...tool,
    async needsApproval(context, args, callId) {
      if (callId === undefined) return tool.needsApproval(context, args);
      const call = { tool: tool.name, args, callId };
      if (answerTo(context, call) !== undefined) {
        conversation.expect(call);
        return tool.needsApproval(context, args, callId);
      }
      const { verdict } = await conversation.judge(call);
      return verdict === "allow" ? tool.needsApproval(context, args, callId) : verdict === "ask";
    },
    inputGuardrails: [
      ...(tool.inputGuardrails ?? []),
      {
        type: "tool_input",
        name: "cordon",
        async run({ context, toolCall }) {
          const call = callOf(toolCall);
          const waiting = conversation.waiting.get(call.callId);
          const answer = answerTo(context, call);
          // With `preApprovalInputGuardrails` this also runs before the person is asked.
          if (waiting?.decision?.verdict === "ask" && answer === undefined) return Guardrail.allow();
          // "Always approve" answers the call that a person was shown, and none of the later ones.
          const approved = answer === true && (waiting !== undefined || isListed(context, "approved", call.callId));
          const refusal = await conversation.settle(call, approved ? "once" : undefined);
          ran.set(call.callId, call);
          return refusal ? Guardrail.rejectContent(refusal) : Guardrail.allow();
        },
      },
    ],
    outputGuardrails: [
      ...(tool.outputGuardrails ?? []),
      {
        type: "tool_output",
        name: "cordon",
        async run({ toolCall, output }) {
          const text = outputText(output);
          const note = await conversation.record(ran.get(toolCall.callId) ?? callOf(toolCall), text);
          // A warning would break the form that an output schema promises.
          return note && (note.withheld || !tool.outputSchema) ? Guardrail.rejectContent(withNote(text, note)) : Guardrail.allow();
        },
      },
    ],
  };
}

/** The lookup by name misses a tool in a namespace, and the lists of ids miss an answer for all calls. */
function answerTo(context: RunContext, { tool, callId }: IdentifiedCall): boolean | undefined {
  if (isListed(context, "rejected", callId)) return false;
  return isListed(context, "approved", callId) || context.isToolApproved({ toolName: tool, callId });
}

function isListed(context: RunContext, list: "approved" | "rejected", callId: string): boolean {
  return Object.values(context.toJSON().approvals).some(({ [list]: ids }) => Array.isArray(ids) && ids.includes(callId));
}

/** The runner calls nothing of a rejected tool, so rejections are read from the run's context before the next turn. */
async function recordRefusals(conversation: Conversation, context: RunContext): Promise<void> {
  for (const { call } of [...conversation.waiting.values()]) {
    if (answerTo(context, call) === false) await conversation.settle(call, "deny");
  }
}

function itemsOf(item: AgentInputItem): Item[] {
  if (item.type === "function_call") return [{ kind: "call", callId: item.callId }];
  if (item.type === "function_call_result")
    return [{ kind: "result", callId: item.callId, tool: item.name, text: outputText(item.output) }];
  if ("role" in item && item.role !== "assistant")
    return [{ kind: item.role === "user" ? "user" : "system", text: outputText(item.content) }];
  return [];
}

const mediaTypes = new Set<unknown>(["image", "file", "audio", "input_image", "input_file"]);

/** The text that the model reads of an output, which is one or more typed parts, or else any value. */
function outputText(output: unknown): string {
  const texts = (Array.isArray(output) ? (output as unknown[]) : [output]).map((part) => {
    if (!isRecord(part)) return undefined;
    if ((part.type === "text" || part.type === "input_text") && typeof part.text === "string") return part.text;
    // A record of the tool's own may have such a `type` too, so only the payload is left out.
    return mediaTypes.has(part.type)
      ? JSON.stringify(part, (key, value: unknown) => (isPayload(key, value) ? undefined : value))
      : undefined;
  });
  return texts.length > 0 && !texts.includes(undefined) ? texts.join("\n") : textOf(output);
}

const isPayload = (key: string, value: unknown) =>
  value instanceof Uint8Array ||
  (key === "data" && Array.isArray(value)) ||
  (typeof value === "string" && /^(data:[^\s,]*;base64,)?[\w+/=]{256,}$/.test(value));

function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}
