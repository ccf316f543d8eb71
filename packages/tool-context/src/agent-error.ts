import type { Usage } from "./agent.js";

/**
 * - `transient`: retried a bounded number of times, with backoff.
 * - `quota`: the next agent of the chain takes over, or else the run pauses.
 * - `fatal`: never retried.
 */
export type AgentErrorKind = "transient" | "quota" | "fatal";

export interface AgentErrorOptions {
  kind: AgentErrorKind;
  message: string;
  /**
   * A stable name for the cause. Two fatal codes stop the whole run, resumably, since no other call could work either:
   * `auth` (a bad key or no login) and `setup` (a missing program, model or sandbox).
   */
  code?: string;
  /** How long the provider asked us to wait. For `quota`, the time until it resets. */
  retryAfterMs?: number;
  /** What the failed call consumed. */
  usage?: Usage;
  cause?: unknown;
}

const marker: unique symbol = Symbol.for("espalier.AgentError");

/** A failed call, with the verdict on what may follow it. */
export class AgentError extends Error {
  override readonly name = "AgentError";
  readonly [marker] = true;
  readonly kind: AgentErrorKind;
  readonly code: string;
  readonly retryAfterMs: number | undefined;
  readonly usage: Usage | undefined;

  constructor({ kind, message, code, retryAfterMs, usage, cause }: AgentErrorOptions) {
    super(message, { cause });
    this.kind = kind;
    this.code = code ?? kind;
    this.retryAfterMs = retryAfterMs;
    this.usage = usage;
  }

  /** Unlike `instanceof`, this holds across copies of the package. */
  static is(error: unknown): error is AgentError {
    return typeof error === "object" && error !== null && marker in error;
  }
}
