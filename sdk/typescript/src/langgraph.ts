// The guard for a LangGraph graph of your own.

import { AIMessage, type BaseMessage, type ToolCall, ToolMessage } from "@langchain/core/messages";
import type { Command, LangGraphRunnableConfig } from "@langchain/langgraph";
import { ToolNode, type ToolNodeOptions } from "@langchain/langgraph/prebuilt";

import { callOf, conversationOf, record, review, type SessionSource } from "./graph.js";
import { CordonError } from "./types.js";

export type { ApprovalRequest, ApprovalResponse, SessionSource } from "./graph.js";

type Input = BaseMessage[] | { messages?: BaseMessage[]; lg_tool_call?: ToolCall };

/**
 * A ToolNode that Cordon guards. No call of a step runs until every approval of that step is answered:
 *
 *     graph.addNode("tools", new GuardedToolNode(session, tools))
 */
export class GuardedToolNode<Context = unknown> extends ToolNode {
  readonly #session: SessionSource<Context>;
  readonly #refusals = new WeakMap<object, Map<ToolCall, ToolMessage | undefined>>();

  constructor(session: SessionSource<Context>, tools: ConstructorParameters<typeof ToolNode>[0], options?: ToolNodeOptions) {
    super(tools, options);
    this.#session = session;
  }

  protected override async run(input: Input, config: LangGraphRunnableConfig): Promise<unknown> {
    const { messages = [], lg_tool_call: sent } = Array.isArray(input) ? { messages: input } : input;
    const calls = sent ? [sent] : openCalls(messages);
    const refusals = await review(conversationOf(this.#session, config), calls, messages);
    this.#refusals.set(config, new Map(calls.map((call, index) => [call, refusals[index]])));
    return super.run(input, config);
  }

  protected override async runTool(call: ToolCall, config: LangGraphRunnableConfig, state: unknown): Promise<ToolMessage | Command> {
    const refusals = this.#refusals.get(config);
    if (!refusals?.has(call)) throw new CordonError(`the call of ${call.name} was not judged`);
    return refusals.get(call) ?? record(conversationOf(this.#session, config), callOf(call), await super.runTool(call, config, state));
  }
}

/** The calls that ToolNode would run. */
function openCalls(messages: readonly BaseMessage[]): ToolCall[] {
  const answered = new Set(messages.flatMap((message) => (ToolMessage.isInstance(message) ? message.tool_call_id : [])));
  const calls = messages.findLast((message) => AIMessage.isInstance(message))?.tool_calls ?? [];
  return calls.filter(({ id }) => id === undefined || !answered.has(id));
}
