// Which earlier run a run builds on.

import type { RunSummary } from "../journal/journal.js";

export interface Predecessor {
  runId: string;
  /** What the later run is of it. */
  kind: "revision" | "recheck";
}

/** The run that this one revises or rechecks. A fork of such a run has the same one. */
export function predecessorOf({ workflow, input }: Pick<RunSummary, "workflow" | "input">): Predecessor | undefined {
  const { of } = Object(input) as { of?: unknown };
  const kind = workflow === "solve" ? "revision" : workflow === "recheck" ? "recheck" : undefined;
  return kind && typeof of === "string" ? { runId: of, kind } : undefined;
}
