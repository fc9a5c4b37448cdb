import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Socket } from "node:net";
import { createInterface } from "node:readline";

import { CordonError, isRecord, messageOf } from "./types.js";

export interface Endpoint {
  url: string;
  token: string | undefined;
}

/** Starts the binary. `ended` never rejects, and gives what went wrong, if anything did. */
function start(bin: string, args: string[], env = process.env) {
  const child = spawn(bin, args, { env, windowsHide: true });
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-4096)));
  child.stdin.on("error", () => undefined); // `ended` reports an early exit better than EPIPE does
  const ended = once(child, "close").then(
    ([status, signal]) => (status === 0 ? undefined : `${bin} ${String(args[0])} ended with ${String(status ?? signal)}: ${stderr.trim()}`),
    (error: unknown) => `cannot start ${bin} (${messageOf(error)}): put cordon on PATH, or set CORDON_BIN`,
  );
  return { child, ended };
}

/** Runs one command on `input`, and returns what it printed. */
export async function runCommand(bin: string, args: string[], input: string, timeoutMs: number): Promise<string> {
  const { child, ended } = start(bin, args);
  const timer = setTimeout(() => child.kill("SIGKILL"), timeoutMs);
  let stdout = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  child.stdin.end(input);
  const failure = await ended;
  clearTimeout(timer);
  if (failure) throw new CordonError(child.killed ? `${bin} took over ${timeoutMs} ms` : failure);
  return stdout;
}

/** A private `cordon serve`. It exits when its standard input closes, so even a killed program takes it along. */
export class LocalServer {
  readonly endpoint: Promise<Endpoint>;
  running = true;
  readonly #process: ReturnType<typeof start>;

  constructor(bin: string, policy: string | undefined, timeoutMs: number) {
    const token = randomBytes(32).toString("hex");
    const args = [
      "serve",
      "--listen",
      "127.0.0.1:0",
      "--require-token",
      "--json",
      "--exit-with-stdin",
      ...(policy === undefined ? [] : ["--policy", policy]),
    ];
    this.#process = start(bin, args, { ...process.env, CORDON_ADMIN_TOKEN: token });
    void this.#process.ended.then(() => (this.running = false));
    this.endpoint = this.#awaitURL(timeoutMs).then((url) => ({ url, token }));
  }

  async #awaitURL(timeoutMs: number): Promise<string> {
    const { child, ended } = this.#process;
    try {
      const printed: unknown = await Promise.race([
        once(createInterface(child.stdout), "line", { signal: AbortSignal.timeout(timeoutMs) }).then(
          ([line]) => JSON.parse(String(line)) as unknown,
        ),
        ended.then((failure) => Promise.reject(new CordonError(failure ?? "cordon serve ended at once"))),
      ]);
      if (!isRecord(printed) || typeof printed.url !== "string") throw new Error("it printed no address");
      if (this.running) for (const handle of this.#handles()) handle.unref();
      return printed.url;
    } catch (error) {
      this.running = false;
      child.kill("SIGKILL");
      throw error instanceof CordonError ? error : new CordonError(`cordon serve did not start: ${messageOf(error)}`, { cause: error });
    }
  }

  async stop(): Promise<void> {
    const { child, ended } = this.#process;
    if (this.running) for (const handle of this.#handles()) handle.ref();
    this.running = false;
    child.stdin.end();
    await ended;
  }

  /** Each of these would keep Node.js from exiting. */
  #handles() {
    const { child } = this.#process;
    return [child, ...[child.stdin, child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket)];
  }
}
