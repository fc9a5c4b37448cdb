/** Whose words a prompt is. A customer is served, but has not the user's authority. */
export type Role = "user" | "operator" | "customer";

export type Verdict = "allow" | "ask" | "deny";

/** A person's answer to an `ask`: allow this call, allow its like for the session, or refuse. */
export type Answer = "once" | "session" | "deny";

export type Channel = "prompt" | "tool_result" | "tool_description";

export interface Call {
  tool: string;
  args: unknown;
  callId?: string | undefined;
}

/** Its text is redacted but may quote an attacker, so escape it wherever it is shown. */
export interface Decision {
  verdict: Verdict;
  /** The rule that decided, or empty. */
  rule: string;
  /** What was stopped and why, for the model. */
  reason: string;
  /** A command that lifts the block. It is for the operator, never for the model or a customer. */
  remedy?: string;
  /** A note for the model about the text that it is about to read. */
  warning?: string;
  /** The verdict that shadow mode did not enforce. */
  shadowed?: Verdict;
  answer?: Answer | "always" | "unanswered";
  answered_by?: string;
  owasp?: string;
  effects?: { kind: string; target?: string; traits?: string[] }[];
  findings?: Finding[];
  origin?: { value: string; setting: string; passage?: string; source: { origin: string; host?: string; name?: string; path?: string } };
  /** Problems with the set-up. */
  notices?: string[];
}

export interface Finding {
  kind: "injection" | "secret" | "pii";
  rule: string;
  /** Offsets are in bytes of UTF-8. */
  start: number;
  end: number;
  score: number;
}

export interface Report {
  injection: boolean;
  score: number;
  findings: Finding[];
}

export interface Fact {
  value: string;
  class: "asset" | "third_party_intel" | "lead";
  sources: string[];
}

/** What a guard stopped, or paused for approval. */
export interface Block {
  kind: "prompt" | "call" | "result";
  /** Absent for a prompt. */
  call?: Call;
  decision: Decision;
  /** Set if Cordon could not decide. The decision is then a denial by the rule `undecided`. */
  error?: CordonError;
}

/** Cordon could not decide, or could not be reached. Whatever was asked about must not go ahead. */
export class CordonError extends Error {
  override name = "CordonError";
}

/** A guard stopped something. The message is fit for the model. */
export class BlockedError extends Error {
  override name = "BlockedError";
}

export const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : textOf(error));

export const textOf = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value ?? null));
