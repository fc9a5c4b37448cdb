export { Cordon, type CordonOptions } from "./client.js";
export type { Session, SessionOptions } from "./session.js";
export { BlockedError, CordonError } from "./types.js";
export type { Answer, Block, Call, Channel, Decision, Fact, Finding, Report, Role, Verdict } from "./types.js";
