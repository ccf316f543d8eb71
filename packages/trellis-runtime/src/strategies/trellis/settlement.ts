import { type MeasuredFile, type Settlement, shorten } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import type { BranchState } from "../../engine/branch-state.js";
import { keepPending } from "../../engine/branch-state.js";
import type { Head } from "../../engine/files.js";
import type { Step } from "../../engine/step.js";
import { runStep } from "../../engine/task.js";
import type { OutboxEntry, TaskDescriptor, TaskResult } from "../../journal/events.js";
import { describeTask, type PlacedNode, type SettledNode, type TrellisRun } from "./node.js";

export type Decided = Settlement & Pick<SettledNode, "rejected">;

export interface SettlementOptions {
  /** Names a settlement that replaces the node's first one. */
  step?: string;
  /** The files that the node was given. */
  head: Head;
  /** Where the node ran. Without it, nothing is learned from this settlement. */
  state?: BranchState;
  decide(): Decided | Promise<Decided>;
}

/** Whether this is a review that failed the files as they are, and not a plan or a change that was left out. */
function rejectsHead({ work, status, verdict, acceptance = [] }: SettledNode, { inputs }: PlacedNode): boolean {
  const fails = verdict === "fail" || acceptance.some((criterion) => criterion.status === "failed");
  return (
    work === "review" &&
    status === "complete" &&
    fails &&
    (inputs.length === 0 || inputs.some(({ change }) => change?.merged))
  );
}

function reasonOf({ node, findings = [], summary }: SettledNode): string {
  return `The review node ${node} failed the change, and nothing has changed since: ${shorten(findings.join(" ") || summary, 600)}`;
}

/** Journals a node's outcome. Its latest settlement is the one that counts. */
export function recordSettlement(
  trellis: TrellisRun,
  placed: PlacedNode,
  { step, head, state, decide }: SettlementOptions,
): Step<SettledNode> {
  const { id: node, role, work } = placed.assignment;
  const descriptor = describeTask(trellis, placed, { phase: "settlement", step });
  const digest = ({ output }: { output?: unknown }): TaskResult["digest"] => {
    const outcome = output as SettledNode;
    const merged = outcome.change?.merged ? outcome.change.files : undefined;
    const entry =
      state &&
      outcome.status === "complete" &&
      digestOfAnswer(trellis, placed, descriptor, { ...outcome, files: merged });
    return entry
      ? { ...entry, held: (merged !== undefined || trellis.strategy !== undefined) && !state.isMain }
      : undefined;
  };
  const settling = runStep(
    trellis.run,
    { descriptor, head, digest },
    async (): Promise<SettledNode> => ({
      node,
      generation: placed.generation,
      role,
      work,
      ...(await decide()),
    }),
  );
  return Effect.map(settling, (result) => {
    trellis.settled.set(placed.key, result.output);
    if (state) keepPending(state, descriptor, result);
    if (state && head !== trellis.start && rejectsHead(result.output, placed))
      state.failedReviews.push(reasonOf(result.output));
    return result.output;
  });
}

export function digestOfAnswer(
  { run }: TrellisRun,
  { assignment: { goal } }: PlacedNode,
  descriptor: Omit<TaskDescriptor, "kind">,
  { summary, verdict, lessons, findings, files }: Omit<Settlement, "status"> & { files?: readonly MeasuredFile[] },
): OutboxEntry | undefined {
  const outcome = verdict ? `Verdict: ${verdict}. ${summary}` : summary;
  return run.memory.digest(descriptor, { goal, outcome, lessons, findings, files: files?.map((file) => file.path) });
}
