import type { RunView } from "@espalier/trellis-runtime";
import { type Predecessor, predecessorOf } from "@espalier/trellis-runtime/projection";

export type Origin = Predecessor | { kind: "fork"; runId: string };

/** The run that this one grew from. A fork of a revision grew from that revision, and not from what it revised. */
export function originOf(run: Pick<RunView, "workflow" | "input" | "forkedFrom">): Origin | undefined {
  return run.forkedFrom ? { kind: "fork", runId: run.forkedFrom.runId } : predecessorOf(run);
}
