import { type Settlement, shorten, workEdits } from "@espalier/trellis-ir";
import * as Effect from "effect/Effect";
import { addClaim, type BranchState, claimsUpTo } from "../../engine/branch-state.js";
import type { Head } from "../../engine/files.js";
import { mustWait } from "../../engine/memory/claims.js";
import type { Step } from "../../engine/step.js";
import { runStep } from "../../engine/task.js";
import type { TaskResult } from "../../journal/events.js";
import { learningOf, observeGivingUp } from "./learning.js";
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

const findingsOf = ({ findings = [], summary }: SettledNode): string => shorten(findings.join(" ") || summary, 600);

function reasonOf(review: SettledNode): string {
  return `The review node ${review.node} failed the change, and nothing has changed since: ${findingsOf(review)}`;
}

/** Journals a node's outcome. Its latest settlement is the one that counts. */
export function recordSettlement(
  trellis: TrellisRun,
  placed: PlacedNode,
  { step, head, state, decide }: SettlementOptions,
): Step<SettledNode> {
  const { id: node, role, work } = placed.assignment;
  const descriptor = describeTask(trellis, placed, { phase: "settlement", step });
  const waits = mustWait({ edits: workEdits(work), head: state?.head ?? null });
  const learning = (outcome: SettledNode) =>
    learningOf(placed, outcome, outcome.change?.merged ? outcome.change.files : undefined);
  const digest = ({ output }: TaskResult): TaskResult["digest"] =>
    state && !waits && (output as SettledNode).status === "complete"
      ? trellis.run.memory.digest(descriptor, learning(output as SettledNode))
      : undefined;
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
    const { output: outcome } = result;
    trellis.settled.set(placed.key, outcome);
    if (!state) return outcome;
    if (head !== trellis.start && rejectsHead(outcome, placed)) {
      state.failedReviews.push(reasonOf(outcome));
      const judged = claimsUpTo(state).filter(
        ({ verdict, descriptor: { meta } }) => !verdict && meta.trellis?.id === descriptor.meta.trellis?.id,
      );
      trellis.run.memory.refute(judged, {
        goal: trellis.settings.prompt,
        reason: `The review found: ${findingsOf(outcome)}`,
      });
    }
    if (outcome.status === "complete") {
      const { change } = outcome;
      const commit = change?.merged ? change.commit : head;
      const edits = work === "execute" || change?.merged === true;
      addClaim(trellis.run, state, { descriptor, commit, learning: learning(outcome), edits, waits }, result);
    } else observeGivingUp(trellis, placed, descriptor, outcome);
    return outcome;
  });
}
