// What the tasks of a run have to teach waits as claims. A proof holds or refutes them, and the run's end decides.

import type { FailedApproach, Learning, Standing } from "@espalier/memory-core";
import { bareGoal } from "../../feedback.js";
import type { TaskDescriptor } from "../../journal/events.js";
import type { Head } from "../files.js";

export type Described = Omit<TaskDescriptor, "kind">;

/** The words of one task, with the notes that it left through `remember`. */
export interface Claim {
  descriptor: Described;
  /** The files as the task left them. */
  commit: Head;
  learning?: Learning;
  /** Only its lessons are kept. Its digest was stored with its result, or it has none. */
  lessonsOnly?: boolean;
  /** Whether it set out to change files. */
  edits: boolean;
  /** What the latest proof that covered it found. */
  verdict?: "held" | "refuted";
}

/** What is so whatever becomes of the run's changes. */
export type Observation = Pick<Claim, "descriptor" | "commit"> &
  ({ failed: FailedApproach; files: readonly string[] } | { goal: string; feedback: string });

/** Whether a task's words must wait for a proof: it edits, or it looks at files that the run has edited. */
export const mustWait = ({ edits, head }: { edits: boolean; head: Head }): boolean => edits || head !== null;

export function hold(claims: readonly Claim[]): void {
  for (const claim of claims) claim.verdict ??= "held";
}

/** Nothing is kept of these claims, not even that they failed. */
export function withdraw(claims: readonly Claim[]): void {
  for (const claim of claims) claim.verdict = "refuted";
}

/** Marks the claims as refuted, and gives the approach that has thereby failed, unless an earlier failure has named it all. */
export function refute(
  claims: readonly Claim[],
  { goal, reason }: Omit<FailedApproach, "approach">,
): Observation | undefined {
  const edits = claims.filter(({ verdict, edits, learning }) => verdict !== "refuted" && edits && learning);
  withdraw(claims);
  const last = edits.at(-1);
  if (!last) return undefined;
  const approach = [...new Set(edits.map(({ learning }) => learning?.outcome))].join(" ");
  const files = [...new Set(edits.flatMap(({ learning }) => learning?.files ?? []))];
  return {
    descriptor: last.descriptor,
    commit: last.commit,
    failed: { goal: bareGoal(goal), approach, reason },
    files,
  };
}

export interface RunEnding {
  succeeded: boolean;
  /** It succeeded, and had checks. */
  proven: boolean;
}

/** How a claim of the main line stands when the run ends. Undefined if it is not kept. */
export function standingOf({ verdict, edits, descriptor }: Claim, { succeeded }: RunEnding): Standing | undefined {
  if (verdict) return verdict === "held" ? verdict : undefined;
  if (succeeded) return edits ? "unproven" : "said";
  return edits || descriptor.meta.trellis ? undefined : "unproven";
}

/** How a claim stands that no change carries: that of a task which only read the run's first files, or of a proof's review. */
export function standingAside({ commit }: Claim, { proven }: RunEnding): Standing {
  return proven ? "held" : commit === null ? "said" : "unproven";
}
