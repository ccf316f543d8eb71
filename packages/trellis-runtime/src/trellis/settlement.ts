import type { Settlement } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { Head } from "../engine/files.js";
import type { Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";
import { describeTask, type Job, type SettledNode, type TrellisRun } from "./job.js";
import { testChangesToReview } from "./test-changes.js";

export type Decided = Settlement & Pick<SettledNode, "rejected">;

export interface SettlementOptions {
  /** Names a settlement that replaces the node's first one. */
  step?: string;
  /** The files that the node was given. */
  head: Head;
  decide(): Decided | Promise<Decided>;
}

/** Journals a node's outcome. Its latest settlement is the one that counts. */
export function recordSettlement(
  trellis: TrellisRun,
  job: Job,
  { step, head, decide }: SettlementOptions,
): Step<SettledNode> {
  const { id: node, role, work } = job.assignment;
  const descriptor = describeTask(trellis, job, { phase: "settlement", step });
  return runStep(trellis.run, { descriptor, head }, async () => {
    const settlement = await decide();
    const passed = settlement.status === "complete" && settlement.verdict === "pass";
    const shown = passed ? await testChangesToReview(trellis, job, head) : [];
    const vouchesFor = shown.length > 0 ? shown.map(({ path, blob }) => ({ path, blob })) : undefined;
    return { node, generation: job.generation, role, work, ...settlement, vouchesFor };
  }).pipe(Effect.tap((outcome) => Effect.sync(() => trellis.settled.set(job.key, outcome))));
}
