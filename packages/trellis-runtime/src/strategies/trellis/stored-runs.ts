// A run that release 0.1 stored has no proof between the root's `complete` and what followed it. A resume must put no
// task before a finished one, so it follows such a run as far as it went, and proves the result only after that.

import { keyOf } from "../../journal/events.js";
import type { StoredOutcome } from "../../journal/outputs.js";
import { proofTasks } from "../../verify/tasks.js";
import { describeTask, type PlacedNode, type TrellisRun } from "./node.js";
import { proofRoot } from "./root-proof.js";

/** The outcome that a Trellis ended with before there were proofs, if it is one that a resume would not change. */
export function outcomeWithoutProof(trellis: TrellisRun, root: PlacedNode): StoredOutcome | undefined {
  const { finished, failed } = trellis.run.history;
  const key = keyOf(describeTask(trellis, root, { phase: "final" }));
  const outcome = (finished.get(key) ?? failed.get(key))?.output as StoredOutcome | undefined;
  // Only a root that replied `complete` has judged its criteria. A root turn that failed is tried again.
  return outcome?.acceptance && !outcome.proof ? outcome : undefined;
}

/** What the journal holds after the root's `complete` of this generation, where it holds no verdict on it. */
export function whatFollowed(trellis: TrellisRun, root: PlacedNode, generation: number): "turn" | "end" | undefined {
  const { attempts, finished } = trellis.run.history;
  // The verdict need not have finished: a fork at a verdict sees its start and the later turns, but not its result.
  if (attempts.has(keyOf(proofTasks(proofRoot(trellis, root, generation)).verdict))) return undefined;
  const next = describeTask(trellis, root, { phase: "continuation", step: "author", generation: generation + 1 });
  if (finished.has(keyOf(next))) return "turn";
  return outcomeWithoutProof(trellis, root) && "end";
}
