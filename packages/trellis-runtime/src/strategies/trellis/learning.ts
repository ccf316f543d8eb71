// What the nodes of a Trellis, and the workers of a Solve, have to teach.

import type { Learning } from "@espalier/memory-core";
import type { Briefing, MeasuredFile, Settlement } from "@espalier/trellis-ir";
import { addClaim, type BranchState } from "../../engine/branch-state.js";
import type { Head } from "../../engine/files.js";
import type { Described } from "../../engine/memory/claims.js";
import { bareGoal } from "../../feedback.js";
import type { PlacedNode, SettledNode, TrellisRun } from "./node.js";

export function learningOf(
  { assignment: { goal } }: PlacedNode,
  { summary, verdict, lessons, findings }: Omit<Settlement, "status">,
  files: readonly MeasuredFile[] | undefined,
): Learning {
  const outcome = verdict ? `Verdict: ${verdict}. ${summary}` : summary;
  return { goal: bareGoal(goal), outcome, lessons, findings, files: files?.map((file) => file.path) };
}

/** Has the notes that a call left share the fate of the work in its line of steps. */
export function claimNotes(
  { run }: TrellisRun,
  state: BranchState,
  call: { descriptor: Described; commit: Head; edits: boolean },
): void {
  addClaim(run, state, { ...call, waits: true });
}

/** Keeps as failed what an `execute` node itself says did not work. */
export function observeGivingUp(
  { run }: TrellisRun,
  placed: PlacedNode,
  descriptor: Described,
  node: SettledNode,
): void {
  const { work, status, summary, tried = [], needs, acceptance = [], change } = node;
  const evidence = acceptance.flatMap((criterion) => (criterion.status === "failed" ? criterion.evidence : []));
  const failed =
    status === "unproven"
      ? { approach: summary, reason: `The worker found its goal unmet. ${evidence.join(" ")}` }
      : status === "blocked" &&
        tried.length > 0 && {
          approach: tried.join("; "),
          reason: `The worker was blocked, and needed ${needs}. ${summary}`,
        };
  if (work !== "execute" || !failed) return;
  const files = change?.files.map(({ path }) => path) ?? [];
  run.memory.observe({
    descriptor,
    commit: change?.commit ?? null,
    failed: { goal: bareGoal(placed.assignment.goal), ...failed },
    files,
  });
}

/** How a call is asked for lessons. Undefined if none would be kept. */
export function lessonRequest(
  { enclosing, failures, earlierReport }: TrellisRun,
  { tried = [] }: PlacedNode,
  { hasMemories }: { hasMemories: boolean },
): Briefing["learning"] {
  if (enclosing.memory?.retain !== "on-complete") return undefined;
  const afterFailure = failures.length > 0 || tried.some((entry) => !earlierReport?.includes(entry));
  return { afterFailure, afterFeedback: earlierReport !== undefined, hasMemories };
}
