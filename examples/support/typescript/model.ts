import type { LanguageModel } from "ai";
import { MockLanguageModelV3 } from "ai/test";

/** A model that needs no key: it makes these calls, one to a step. Any provider's model can take its place. */
export function scripted(...calls: [tool: string, args: object][]): LanguageModel {
  return new MockLanguageModelV3({
    async doGenerate() {
      const call = calls.shift();
      return {
        content: [
          call
            ? { type: "tool-call", toolCallId: crypto.randomUUID(), toolName: call[0], input: JSON.stringify(call[1]) }
            : { type: "text", text: "Done." },
        ],
        finishReason: { unified: call ? "tool-calls" : "stop", raw: undefined },
        usage: { inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 }, outputTokens: { total: 0, text: 0, reasoning: 0 } },
        warnings: [],
      };
    },
  });
}
