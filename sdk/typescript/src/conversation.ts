// What the frameworks' guards share: each event is sent once, and each fault becomes a denial.

import { createHash } from "node:crypto";

import type { Cordon } from "./client.js";
import type { Session } from "./session.js";
import { type Answer, type Block, BlockedError, type Call, CordonError, type Decision, messageOf, textOf } from "./types.js";

export interface GuardOptions {
  /** Tools whose calls Cordon need not judge. Name here those that it cannot stop, such as a provider's web search. */
  unguarded?: readonly string[] | undefined;
}

export type IdentifiedCall = Call & { callId: string };

/** One piece of a conversation's history. */
export type Item =
  | { kind: "system"; text: string }
  /** Messages with equal text are told apart by `id`, or else by their order. One that starts a run is new whatever it says. */
  | { kind: "user"; text: string; id?: string | undefined; startsRun?: boolean }
  | { kind: "call"; callId: string }
  | { kind: "result"; callId: string; tool: string; text: string; unguarded?: boolean };

/** What the model must read after a text, or with `withheld`, in its place. */
export interface Note {
  text: string;
  withheld: boolean;
}

/** A call that has neither run nor been refused yet. It has no decision if another process had it judged. */
export interface Waiting {
  call: IdentifiedCall;
  decision?: Decision;
}

/** What this process has told Cordon about one session. */
class Memory {
  readonly sent = new Map<string, Note | undefined>();
  readonly waiting = new Map<string, Waiting>();
  /** The call at which this process took over a paused run. Cordon has seen what came before it. */
  resumedAt: string | undefined;
  justResumed = false;
  queue: Promise<unknown> = Promise.resolve();
}

// Forgetting a session is safe: its history is sent again.
const maxSessions = 10_000;
const memories = new WeakMap<Cordon, Map<string, Memory>>();

function memoryOf({ cordon, id }: Session): Memory {
  const recent = memories.get(cordon) ?? new Map<string, Memory>();
  memories.set(cordon, recent);
  const memory = recent.get(id) ?? new Memory();
  recent.delete(id);
  recent.set(id, memory);
  for (const oldest of recent.keys()) {
    if (recent.size <= maxSessions) break;
    recent.delete(oldest);
  }
  return memory;
}

export class Conversation {
  readonly #session: Session;
  readonly #memory: Memory;

  constructor(session: Session) {
    this.#session = session;
    this.#memory = memoryOf(session);
  }

  /** Sends those items that Cordon has not seen, and gives each item's note. Throws if a prompt may not reach the model. */
  follow(items: readonly Item[]): Promise<(Note | undefined)[]> {
    return this.#inOrder(async () => {
      const memory = this.#memory;
      const seen = seenBeforePause(items, memory);
      memory.justResumed = false;
      const repeats = new Map<string, number>();
      const notes: (Note | undefined)[] = [];
      for (const item of items) {
        const key = keyOf(item, repeats);
        let note = memory.sent.get(key);
        const isNew = !memory.sent.has(key) || (item.kind === "user" && item.startsRun);
        if (isNew && item.kind !== "call") {
          note = seen.has(item) ? undefined : await this.#send(item);
          if (!note?.withheld) memory.sent.set(key, note);
        }
        notes.push(note);
      }
      return notes;
    });
  }

  /** Judges a call. Until it is settled, the same call gets the same decision without another request. */
  judge(call: IdentifiedCall): Promise<Decision> {
    return this.#inOrder(async () => {
      const known = this.#memory.waiting.get(call.callId);
      if (known?.decision && sameCall(known.call, call)) return known.decision;
      const decision = this.#report(await attempt("call", call, () => this.#session.call(call.tool, call.args, call.callId)));
      this.#memory.waiting.set(call.callId, { call, decision });
      return decision;
    });
  }

  /** Notes a call that a paused run holds. */
  expect(call: IdentifiedCall): void {
    if (!this.waiting.get(call.callId)?.decision) this.#memory.waiting.set(call.callId, { call });
  }

  get waiting(): ReadonlyMap<string, Waiting> {
    return this.#memory.waiting;
  }

  settled(callId: string): boolean {
    return this.#memory.sent.has(resultKey(callId));
  }

  /** Gives the last word on a call, after a person's answer if there was one: undefined to run it, or else the refusal. */
  async settle(call: IdentifiedCall, answer?: Answer, by?: string): Promise<string | undefined> {
    const answered = answer && (await this.#answer(call, answer, by));
    if (answer === "deny") return this.close(call, { verdict: "deny", reason: answered?.reason || "A person refused it." });
    return this.close(call, answered ?? (await this.judge(call)));
  }

  /** Gives undefined if the question was not Cordon's, as when the tool has an approval of its own. */
  async #answer(call: IdentifiedCall, answer: Answer, by: string | undefined): Promise<Decision | undefined> {
    const memory = this.#memory;
    const earlier = memory.waiting.get(call.callId)?.decision;
    if (earlier && earlier.verdict !== "ask") return undefined;
    const outcome = await attempt("call", call, () => this.#session.answer(call, answer, by));
    const counted = outcome.decision.answer !== undefined;
    if (!earlier && counted) {
      memory.resumedAt = call.callId;
      memory.justResumed ||= memory.sent.size === 0;
    }
    return earlier || counted || outcome.error ? this.#report(outcome) : undefined;
  }

  /** Settles a call on a decision that was made earlier. */
  close({ callId }: IdentifiedCall, { verdict, reason }: Pick<Decision, "verdict" | "reason">): string | undefined {
    this.#memory.waiting.delete(callId);
    if (verdict === "allow") return undefined;
    this.#memory.sent.set(resultKey(callId), undefined); // the refusal is not the tool's result
    return `Cordon stopped this call. ${reason}`.trim();
  }

  /** Records what a tool returned. The caller puts the note into the history. */
  async record(call: IdentifiedCall, content: unknown, failed = false): Promise<Note | undefined> {
    const note = await this.#sendResult(call, content, failed);
    this.#memory.sent.set(resultKey(call.callId), undefined);
    return note;
  }

  async #send(item: Exclude<Item, { kind: "call" }>): Promise<Note | undefined> {
    if (item.kind === "result") return this.#sendResult({ tool: item.tool, args: undefined, callId: item.callId }, item.text, false);
    if (!item.text) return undefined;
    const decision = this.#report({
      kind: "prompt",
      decision: await this.#session.prompt(item.text, item.kind === "system" ? "operator" : undefined),
    });
    if (decision.verdict === "allow") return warningOf(decision);
    throw new BlockedError(`Cordon stopped this prompt. ${decision.reason}`);
  }

  async #sendResult(call: IdentifiedCall, content: unknown, failed: boolean): Promise<Note | undefined> {
    const decision = this.#report(await attempt("result", call, () => this.#session.result(call.tool, content, call.callId, { failed })));
    if (decision.verdict === "allow") return warningOf(decision);
    return { text: `The tool ran, but Cordon withheld its result. ${decision.reason}`, withheld: true };
  }

  #report(outcome: Block): Decision {
    const { onBlock } = this.#session.options;
    if (outcome.decision.verdict !== "allow") onBlock?.(outcome);
    if (outcome.error && !onBlock) process.emitWarning(outcome.error);
    return outcome.decision;
  }

  /** Parallel calls are judged in the model's order, so that their approvals come in the same order on every replay. */
  #inOrder<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#memory.queue.then(work);
    this.#memory.queue = done.catch(() => undefined);
    return done;
  }
}

/** The items that another process sent before it paused the run that this one resumed. */
function seenBeforePause(items: readonly Item[], { resumedAt, justResumed }: Memory): Set<Item> {
  const seen = new Set<Item>(justResumed ? items.filter((item) => item.kind === "system") : []);
  let index = items.findIndex((item) => item.kind === "call" && item.callId === resumedAt);
  if (index < 0) return seen;
  for (const item of items.slice(0, index)) if (item.kind !== "system") seen.add(item);
  // The other calls of the paused step may have run, and then their guard recorded them.
  while (items[index]?.kind === "call") index++;
  for (const item of items.slice(index)) {
    if (item.kind !== "result") break;
    if (!item.unguarded) seen.add(item);
  }
  return seen;
}

/** `repeats` counts the user's messages of each text, in one history. */
function keyOf(item: Item, repeats: Map<string, number>): string {
  if (item.kind === "call") return `call ${item.callId}`;
  if (item.kind === "result") return resultKey(item.callId);
  const key = `${item.kind} ${createHash("sha256").update(item.text).digest("base64")}`;
  if (item.kind === "system") return key;
  const repeat = (repeats.get(key) ?? 0) + 1;
  repeats.set(key, repeat);
  return `${key} ${item.id ?? repeat}`;
}

async function attempt(kind: Block["kind"], call: Call, request: () => Promise<Decision>): Promise<Block> {
  try {
    return { kind, call, decision: await request() };
  } catch (cause) {
    const error = cause instanceof CordonError ? cause : new CordonError(messageOf(cause), { cause });
    return { kind, call, error, decision: { verdict: "deny", rule: "undecided", reason: "It could not be checked." } };
  }
}

export const withNote = (text: string, note: Note | undefined): string =>
  note ? (note.withheld ? note.text : `${text}\n\n${note.text}`) : text;

export function cannotGuard(tool: string): CordonError {
  return new CordonError(`Cordon cannot stop calls of the tool ${tool}: remove it, or name it in the option "unguarded"`);
}

const resultKey = (callId: string) => `result ${callId}`;

const warningOf = ({ warning }: Decision): Note | undefined => (warning ? { text: warning, withheld: false } : undefined);

const sameCall = (a: Call, b: Call) => a.tool === b.tool && textOf(a.args) === textOf(b.args);
