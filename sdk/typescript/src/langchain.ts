// The guard for LangChain's createAgent.

import type { BaseMessage } from "@langchain/core/messages";
import { isGraphBubbleUp } from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware } from "langchain";

import type { Item, Note } from "./conversation.js";
import { annotate, callOf, conversationOf, errorMessage, itemsOf, record, review, type SessionSource } from "./graph.js";

export type { ApprovalRequest, ApprovalResponse, SessionSource } from "./graph.js";

/**
 * Returns middleware that guards an agent. List it last, so that it judges a call as it will run:
 *
 *     createAgent({ model, tools, middleware: [guard(session)] })
 */
export function guard<Context = unknown>(session: SessionSource<Context>): AgentMiddleware<undefined, undefined, unknown> {
  return createMiddleware({
    name: "Cordon",

    async wrapModelCall(request, handler) {
      const sources = request.messages.flatMap((message) => itemsOf(message).map((item) => ({ message, item })));
      const system: Item = { kind: "system", text: request.systemMessage.text };
      const [, ...found] = await conversationOf(session, request.runtime).follow([system, ...sources.map(({ item }) => item)]);
      const notes = new Map(sources.map(({ message }, index) => [message, found[index]]));
      return handler({ ...request, messages: request.messages.map((message) => copyWithNote(message, notes.get(message))) });
    },

    async wrapToolCall(request, handler) {
      const conversation = conversationOf(session, request.runtime);
      const call = callOf(request.toolCall);
      const [refusal] = await review(conversation, [request.toolCall]);
      if (refusal) return refusal;
      let output;
      try {
        output = await handler(request);
      } catch (error) {
        if (isGraphBubbleUp(error) || request.runtime.signal?.aborted) throw error;
        // Without middleware the model reads a tool's error, but thrown from here it would end the run.
        output = errorMessage(call, String(error));
      }
      return record(conversation, call, output);
    },
  });
}

/** The graph's state holds the original, and would gain another note at each turn. */
function copyWithNote(message: BaseMessage, note: Note | undefined): BaseMessage {
  if (!note) return message;
  return Object.assign(Object.create(Object.getPrototypeOf(message) as object) as BaseMessage, message, {
    content: annotate(message.content, note),
  });
}
