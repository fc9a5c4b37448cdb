import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { type Endpoint, LocalServer, runCommand } from "./binary.js";
import { Session, type SessionOptions } from "./session.js";
import { type Channel, CordonError, type Fact, isRecord, messageOf, type Report, textOf } from "./types.js";

export interface CordonOptions {
  /** A running `cordon serve`, by default CORDON_URL. With neither, the binary is started on first use. */
  url?: string | undefined;
  /** That server's token, by default CORDON_TOKEN. */
  token?: string | undefined;
  /** A policy file for the local binary. A named server has its own. */
  policy?: string | URL | undefined;
  /** The binary, by default CORDON_BIN or else `cordon` on PATH. */
  bin?: string | undefined;
  /** The limit for each request or command, by default 30 seconds. */
  timeoutMs?: number | undefined;
}

/** A connection to Cordon, to be shared by the whole program. Every method rejects with a CordonError on any fault. */
export class Cordon {
  readonly #remote: Endpoint | undefined;
  readonly #policy: string | undefined;
  readonly #bin: string;
  readonly #timeoutMs: number;
  #local: LocalServer | undefined;

  constructor({ url, token, policy, bin, timeoutMs = 30_000 }: CordonOptions = {}) {
    if (url && policy) throw new CordonError("a policy applies only to the local binary: give it to the server at url instead");
    const { CORDON_URL, CORDON_TOKEN, CORDON_BIN } = process.env;
    url ||= CORDON_URL;
    this.#remote = url ? { url: url.replace(/\/+$/, ""), token: token ?? CORDON_TOKEN } : undefined;
    this.#policy = policy instanceof URL ? fileURLToPath(policy) : policy && resolve(policy);
    this.#bin = bin || CORDON_BIN || "cordon";
    this.#timeoutMs = timeoutMs;
  }

  /** Names one conversation. This sends nothing, so it can be called for each request with the same id. */
  session(options: SessionOptions = {}): Session {
    return new Session(this, options);
  }

  /** Looks for prompt injection, secrets and personal data in a text, and stores nothing. */
  scan(text: string, channel: Channel = "tool_result"): Promise<Report> {
    return this.post("scan", { text, channel }, isReport);
  }

  /** Puts untrusted text between markers that it cannot close. */
  fence(text: string, source: string): Promise<string> {
    return this.#frame(["fence", `--source=${source}`], text);
  }

  /** Ends a system prompt with the role's rule on untrusted data. An empty body stands for the role's default. */
  system(body: string, role: string, rule = ""): Promise<string> {
    return this.#frame(["system", `--role=${role}`, `--rule=${rule}`], body);
  }

  /** Ends a planner's input with its goals, each `TEXT` or `ID=TEXT`. Fence the input's untrusted parts first. */
  anchor(text: string, goals: readonly string[], constraints: readonly string[] = []): Promise<string> {
    return this.#frame(["anchor", ...flags("goal", goals), ...flags("constraint", constraints)], text);
  }

  /** Sorts a discovery tool's events, as objects or JSON Lines. `extraFlags` are those of `cordon facts`. */
  async facts(events: string | readonly object[], scope: readonly string[], extraFlags: readonly string[] = []): Promise<Fact[]> {
    const input = typeof events === "string" ? events : events.map(textOf).join("\n");
    const printed = await runCommand(this.#bin, ["facts", "--json", ...flags("scope", scope), ...extraFlags, "-"], input, this.#timeoutMs);
    return printed
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line) as Fact);
  }

  /** Stops the local server early. It starts again on the next request. */
  async close(): Promise<void> {
    await this.#local?.stop();
  }

  /** @internal */
  async post<Reply>(path: string, body: object, valid: (reply: unknown) => reply is Reply, traceparent?: string): Promise<Reply> {
    const { url, token } = this.#remote ?? (await this.#startLocal());
    let response: Response, text: string;
    try {
      response = await fetch(`${url}/api/v1/${path}`, {
        method: "POST",
        headers: {
          "Content-Type": "application/json",
          ...(token && { Authorization: `Bearer ${token}` }),
          ...(traceparent && { traceparent }),
        },
        body: JSON.stringify(body),
        redirect: "error",
        signal: AbortSignal.timeout(this.#timeoutMs),
      });
      text = await response.text();
    } catch (error) {
      const cause = error instanceof Error && error.cause ? error.cause : error;
      throw new CordonError(`${path}: no answer from Cordon: ${messageOf(cause)}`, { cause: error });
    }
    const reply = parseJSON(text);
    if (response.status === 200 && valid(reply)) return reply;
    const problem = isRecord(reply) && typeof reply.error === "string" ? reply.error : "the reply is not Cordon's";
    throw new CordonError(`${path}: status ${response.status}: ${problem}`);
  }

  #startLocal(): Promise<Endpoint> {
    if (!this.#local?.running) this.#local = new LocalServer(this.#bin, this.#policy, this.#timeoutMs);
    return this.#local.endpoint;
  }

  async #frame(args: string[], input: string): Promise<string> {
    return (await runCommand(this.#bin, ["prompt", ...args], input, this.#timeoutMs)).replace(/\n$/, "");
  }
}

const flags = (name: string, values: readonly string[]) => values.map((value) => `--${name}=${value}`);

const isReport = (reply: unknown): reply is Report =>
  isRecord(reply) && typeof reply.injection === "boolean" && typeof reply.score === "number" && Array.isArray(reply.findings);

function parseJSON(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
