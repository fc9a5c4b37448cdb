import { randomUUID } from "node:crypto";

import type { Cordon } from "./client.js";
import { type Answer, type Block, type Call, type Channel, type Decision, isRecord, type Report, type Role, textOf } from "./types.js";

export interface SessionOptions {
  /** Names the conversation, the same for all its turns. By default a new, random name. */
  id?: string | undefined;
  /** The values that rules' conditions read. They are copied, so no tool can change them later. */
  vars?: Record<string, unknown> | undefined;
  /** Whom the agent serves, for the log and for erasure. */
  endUser?: string | undefined;
  /** A W3C trace context, for the log. */
  traceparent?: string | undefined;
  /** Whose words the user's messages are. By default `user`. */
  role?: "user" | "customer" | undefined;
  /** Who answers this run's approvals, for the log. */
  approver?: string | undefined;
  /** Is told whenever a framework's guard stops something, or pauses a call for approval. */
  onBlock?: ((block: Block) => void) | undefined;
}

/** One conversation. Send its prompts, calls and results in order, and run a call only on the verdict `allow`. */
export class Session {
  readonly id: string;
  /** @internal */
  readonly cordon: Cordon;
  /** @internal */
  readonly options: SessionOptions;

  /** @internal */
  constructor(cordon: Cordon, options: SessionOptions) {
    this.id = options.id ?? randomUUID();
    this.cordon = cordon;
    this.options = { ...options, vars: structuredClone(options.vars) };
  }

  prompt(text: string, role: Role = this.options.role ?? "user"): Promise<Decision> {
    return this.#post("inspect", { event: { kind: "user_prompt", content: text, role } });
  }

  call(tool: string, args: unknown, callId?: string): Promise<Decision> {
    return this.#post("inspect", { event: callEvent({ tool, args, callId }) });
  }

  /** Content that is not a string is sent as JSON. Show it to the model only on `allow`, with the decision's warning. */
  async result(tool: string, content: unknown, callId?: string, { failed = false }: { failed?: boolean } = {}): Promise<Decision> {
    return this.#post("inspect", { event: { kind: "tool_result", tool, content: textOf(content), call_id: callId, failed } });
  }

  /** Records a person's answer to a call that got `ask`, and returns the final decision, which may still deny. */
  answer(call: Call, answer: Answer, by?: string): Promise<Decision> {
    return this.#post("answer", { event: callEvent(call), answer, by: by ?? this.options.approver });
  }

  scan(text: string, channel?: Channel): Promise<Report> {
    return this.cordon.scan(text, channel);
  }

  #post(path: string, body: object): Promise<Decision> {
    const { vars, endUser, traceparent } = this.options;
    return this.cordon.post(path, { session: this.id, vars, end_user: endUser, ...body }, isDecision, traceparent);
  }
}

const callEvent = ({ tool, args, callId }: Call) => ({ kind: "tool_call", tool, args, call_id: callId });

const isDecision = (reply: unknown): reply is Decision =>
  isRecord(reply) &&
  (reply.verdict === "allow" || reply.verdict === "ask" || reply.verdict === "deny") &&
  typeof reply.rule === "string" &&
  typeof reply.reason === "string" &&
  (reply.warning === undefined || typeof reply.warning === "string");
