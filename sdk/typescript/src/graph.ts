// What the guards for LangChain and LangGraph share.

import { AIMessage, type BaseMessage, type ToolCall, ToolMessage } from "@langchain/core/messages";
import { interrupt, isCommand, task } from "@langchain/langgraph";

import { Conversation, type IdentifiedCall, type Item, type Note, withNote } from "./conversation.js";
import type { Session } from "./session.js";
import { type Answer, CordonError, type Decision, isRecord, textOf } from "./types.js";

/** A session, or a function that finds one in a run's configuration, which the model cannot change. */
export type SessionSource<Context = unknown> = Session | ((run: { context: Context; configurable: Record<string, unknown> }) => Session);

/** The value of an interrupt. It has the form of LangChain's own approvals, in their `per_call` mode. */
export interface ApprovalRequest {
  type: "tool_approval";
  tool_call_id: string;
  name: string;
  args: Record<string, unknown>;
  description: string;
}

/** The value to resume with. Any other value rejects the call. */
export type ApprovalResponse =
  { type: "approve"; scope?: "once" | "session"; by?: string } | { type: "reject"; message?: string; by?: string };

export function conversationOf<Context>(
  source: SessionSource<Context>,
  run: { context?: unknown; configurable?: Record<string, unknown> | undefined },
): Conversation {
  return new Conversation(
    typeof source === "function" ? source({ context: run.context as Context, configurable: run.configurable ?? {} }) : source,
  );
}

export function callOf({ name, args, id }: ToolCall): IdentifiedCall {
  if (!id) throw new CordonError(`the model's call of ${name} has no id`);
  return { tool: name, args, callId: id };
}

export function itemsOf(message: BaseMessage): Item[] {
  if (AIMessage.isInstance(message)) return (message.tool_calls ?? []).map(({ id }) => ({ kind: "call", callId: id ?? "" }));
  if (ToolMessage.isInstance(message))
    return [{ kind: "result", callId: message.tool_call_id, tool: message.name ?? "", text: contentText(message) }];
  return [
    message.type === "system"
      ? { kind: "system", text: contentText(message) }
      : { kind: "user", text: contentText(message), id: message.id },
  ];
}

/**
 * Judges calls and interrupts for each `ask`. Gives, for each call, undefined to run it or else the message that refuses it.
 * `history` is sent first.
 */
export async function review(
  conversation: Conversation,
  toolCalls: readonly ToolCall[],
  history: readonly BaseMessage[] = [],
): Promise<(ToolMessage | undefined)[]> {
  // A resumed node starts again from its top, but a task's result comes from the checkpoint. So no call
  // is judged twice, and each answer meets the question that it was given for.
  const rulings = await task("cordon", async () => {
    await conversation.follow(history.flatMap(itemsOf));
    const decisions = await Promise.all(toolCalls.map((toolCall) => conversation.judge(callOf(toolCall))));
    return decisions.map(({ verdict, reason }) => ({ verdict, reason }));
  })();

  const reviews = toolCalls.map((toolCall, index) => {
    const ruling: Pick<Decision, "verdict" | "reason"> = rulings[index] ?? { verdict: "deny", reason: "" };
    return { call: callOf(toolCall), ruling, reply: ruling.verdict === "ask" ? ask(toolCall, ruling.reason) : undefined };
  });
  const settle = async () => {
    const refusals: (string | null)[] = [];
    for (const { call, ruling, reply } of reviews) {
      refusals.push((reply ? await conversation.settle(call, reply.answer, reply.by) : conversation.close(call, ruling)) ?? null);
    }
    return refusals;
  };
  // An answer counts only once, and a tool's own interrupt would run this again.
  const refusals = await (reviews.some(({ reply }) => reply) ? task("cordon_answer", settle) : settle)();
  return reviews.map(({ call, reply }, index) =>
    refusals[index] === null ? undefined : errorMessage(call, reply?.message ?? refusals[index] ?? ""),
  );
}

function ask(
  { name, args, id = "" }: ToolCall,
  description: string,
): { answer: Answer; by: string | undefined; message: string | undefined } | undefined {
  let response: unknown;
  try {
    response = interrupt<ApprovalRequest, unknown>({ type: "tool_approval", tool_call_id: id, name, args, description });
  } catch (error) {
    if (isRecord(error) && error.lc_error_code === "MISSING_CHECKPOINTER") return undefined; // nobody can be asked
    throw error;
  }
  const { type, scope, by, message } = isRecord(response) ? response : ({} as Record<string, unknown>);
  return {
    answer: type !== "approve" ? "deny" : scope === "session" ? "session" : "once",
    by: typeof by === "string" ? by : undefined,
    message: type === "reject" && typeof message === "string" ? message : undefined,
  };
}

/** Records a tool's output, a message or a command that holds some, and puts Cordon's notes into it. */
export async function record<Output>(conversation: Conversation, call: IdentifiedCall, output: Output): Promise<Output> {
  const update: unknown = isCommand(output) ? output.update : { messages: output };
  const values = Array.isArray(update)
    ? (update as [string, unknown][]).map(([, value]) => value)
    : Object.values(isRecord(update) ? update : {});
  for (const message of values.flat()) {
    if (!isRecord(message) || message.tool_call_id !== call.callId) continue;
    const result = message as Pick<ToolMessage, "content" | "status">;
    const note = await conversation.record(call, contentText(result), result.status === "error");
    result.content = annotate(result.content, note);
    if (note?.withheld) result.status = "error";
  }
  return output;
}

export function annotate(content: BaseMessage["content"], note: Note | undefined): BaseMessage["content"] {
  if (typeof content === "string") return withNote(content, note);
  if (!note) return content;
  return note.withheld ? note.text : [...content, { type: "text", text: note.text }];
}

export const errorMessage = ({ tool, callId }: IdentifiedCall, content: string): ToolMessage =>
  new ToolMessage({ name: tool, tool_call_id: callId, status: "error", content });

const mediaTypes = new Set(["image", "image_url", "audio", "video", "file"]);

function contentText({ content }: Pick<BaseMessage, "content">): string {
  if (!Array.isArray(content)) return textOf(content);
  return content
    .flatMap((block) => (typeof block.text === "string" ? block.text : mediaTypes.has(block.type) ? [] : textOf(block)))
    .join("\n");
}
