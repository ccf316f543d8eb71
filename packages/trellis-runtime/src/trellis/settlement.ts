import type { MeasuredFile, Settlement } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { Head } from "../engine/files.js";
import type { Lane } from "../engine/lane.js";
import type { Step } from "../engine/stop.js";
import { runStep } from "../engine/task.js";
import type { Parcel, TaskDescriptor, TaskResult } from "../journal/events.js";
import { holdDigest } from "../memory/held.js";
import { describeTask, type Job, type SettledNode, type TrellisRun } from "./job.js";
import { testChangesToReview } from "./test-changes.js";

export type Decided = Settlement & Pick<SettledNode, "rejected">;

export interface SettlementOptions {
  /** Names a settlement that replaces the node's first one. */
  step?: string;
  /** The files that the node was given. */
  head: Head;
  /** Where the node ran. Without it, nothing is learned from this settlement. */
  lane?: Lane;
  decide(): Decided | Promise<Decided>;
}

/** Journals a node's outcome. Its latest settlement is the one that counts. */
export function recordSettlement(
  trellis: TrellisRun,
  job: Job,
  { step, head, lane, decide }: SettlementOptions,
): Step<SettledNode> {
  const { id: node, role, work } = job.assignment;
  const descriptor = describeTask(trellis, job, { phase: "settlement", step });
  const digest = ({ output }: { output?: unknown }): TaskResult["digest"] => {
    const outcome = output as SettledNode;
    const merged = outcome.change?.merged ? outcome.change.files : undefined;
    const parcel =
      lane && outcome.status === "complete" && digestOfAnswer(trellis, job, descriptor, { ...outcome, files: merged });
    return parcel ? { ...parcel, held: merged !== undefined && !lane.trunk } : undefined;
  };
  const settling = runStep(trellis.run, { descriptor, head, digest }, async () => {
    const settlement = await decide();
    const shown = settlement.verdict ? await testChangesToReview(trellis, job, head) : [];
    const testsShown = shown.length > 0 ? { head, files: shown.map(({ path, blob }) => ({ path, blob })) } : undefined;
    return { node, generation: job.generation, role, work, ...settlement, testsShown };
  });
  return Effect.map(settling, (result) => {
    trellis.settled.set(job.key, result.output);
    if (lane) holdDigest(lane, descriptor, result);
    return result.output;
  });
}

export function digestOfAnswer(
  { run }: TrellisRun,
  { assignment: { goal } }: Job,
  descriptor: Omit<TaskDescriptor, "kind">,
  { summary, verdict, lessons, findings, files }: Omit<Settlement, "status"> & { files?: readonly MeasuredFile[] },
): Parcel | undefined {
  const outcome = verdict ? `Verdict: ${verdict}. ${summary}` : summary;
  return run.memory.digest(descriptor, { goal, outcome, lessons, findings, files: files?.map((file) => file.path) });
}
