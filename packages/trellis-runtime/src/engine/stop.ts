import { WorkspaceError } from "@espalier/workspace";
import * as Effect from "effect/Effect";
import { EspalierError, messageOf } from "../errors.js";
import type { RunError } from "../journal/events.js";

/** Why a walk cannot go on. */
export interface Stop {
  status: "failed" | "paused";
  error: RunError;
  /** The output of the step that failed, such as a Trellis's final outcome. */
  output?: unknown;
}

export type Step<Value> = Effect.Effect<Value, Stop>;

/**
 * The body of a step. One that runs for every task is declared once, as a method or with `Effect.fnUntraced`: V8 gives
 * each new generator function a class of its own, which keeps all that it saw until a full collection.
 */
export type Steps<Value> = Effect.gen.Return<Value, Stop>;

/** Whether the caller's set-up is at fault, so that no retry and no other task would fare better. */
export function isRefusal(error: unknown): error is EspalierError | WorkspaceError {
  return error instanceof EspalierError || error instanceof WorkspaceError;
}

/** A full disk is the machine's fault too, whoever ran into it. Any other error is returned as it is. */
export function blamingFullDisk(cause: unknown): unknown {
  if (!["ENOSPC", "EDQUOT"].includes(Object(cause).code)) return cause;
  const message = `A disk is full (${messageOf(cause)}). Make room there; "espalier prune" may help.`;
  return new EspalierError("workspace_unavailable", message, { cause });
}

export function stopFor(thrown: unknown): Stop {
  const error = blamingFullDisk(thrown);
  const failure = { code: isRefusal(error) ? error.code : "invalid_workflow", message: messageOf(error) };
  const requiredConcurrency = error instanceof EspalierError ? error.requiredConcurrency : undefined;
  return { status: "failed", error: { ...failure, refused: true, requiredConcurrency } };
}

/** Runs the workflow's own code, or a check of it. */
export function evaluate<Value>(code: () => Value): Step<Value> {
  return Effect.try({ try: code, catch: stopFor });
}
