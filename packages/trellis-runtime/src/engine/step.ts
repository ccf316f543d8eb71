import * as Effect from "effect/Effect";
import { EspalierError } from "../errors.js";
import type { RunError } from "../journal/events.js";
import { failureOfRuntime, storedFailure } from "./failure.js";

/** Why a walk cannot go on. */
export interface Halt {
  status: "failed" | "paused";
  error: RunError;
  /** The output of the step that failed, such as a Trellis's final outcome. */
  output?: unknown;
}

export type Step<Value> = Effect.Effect<Value, Halt>;

/**
 * The body of a step. One that runs for every task is declared once, as a method or with `Effect.fnUntraced`: V8 gives
 * each new generator function a class of its own, which keeps all that it saw until a full collection.
 */
export type Steps<Value> = Effect.gen.Return<Value, Halt>;

/** Ends the run for an error that was thrown outside any attempt. It is a refusal, or else the runtime's own fault. */
export function haltFor(thrown: unknown): Halt {
  const failure = failureOfRuntime(thrown);
  if (failure.kind !== "refused") return { status: "failed", error: storedFailure(failure) };
  const requiredConcurrency = thrown instanceof EspalierError ? thrown.requiredConcurrency : undefined;
  return { status: "failed", error: { ...storedFailure(failure), refused: true, requiredConcurrency } };
}

/**
 * Runs code that may refuse the workflow by throwing an `EspalierError`. Any other error is taken for the runtime's own
 * fault, so the code must reach the workflow's functions and schemas through `callAt` or `parseOrRefuse`.
 */
export function evaluate<Value>(code: () => Value): Step<Value> {
  return Effect.try({ try: code, catch: haltFor });
}
