import { rootNodeId, taskId } from "@espalier/trellis-ir";
import type { StepSpec } from "../engine/task.js";
import type { TaskDescriptor } from "../journal/events.js";
import type { TrellisMeta } from "../journal/meta.js";
import type { ProofTasks } from "./verifier.js";

type Descriptor = StepSpec["descriptor"];

/** The work that a proof is about, as the root of a tree of tasks. */
export interface ProofRoot extends Pick<TaskDescriptor, "iteration" | "memoryConfig"> {
  meta: Omit<TrellisMeta, "phase">;
  /** Set where one root can be proven more than once. It then ends the id of each task. */
  generation?: number;
}

/** The root of a proof that has no author. */
export function authorlessRoot(
  { id, iteration }: { id: string; iteration: number },
  { strategy, acceptance }: Pick<TrellisMeta, "strategy" | "acceptance">,
): ProofRoot {
  return {
    iteration,
    meta: {
      id,
      strategy,
      node: rootNodeId,
      key: id,
      depth: 0,
      generation: 0,
      role: "terra",
      work: "review",
      acceptance,
    },
  };
}

export function describeStep(
  { meta, iteration, memoryConfig, generation }: ProofRoot,
  step: string,
  own: Pick<TrellisMeta, "phase"> & Partial<TrellisMeta>,
): Descriptor {
  const trellis = { ...meta, ...own };
  return {
    id: taskId({ key: trellis.key, step, generation }),
    iteration,
    meta: { trellis },
    ...(memoryConfig && { memoryConfig }),
  };
}

export function proofTasks(root: ProofRoot): ProofTasks {
  const { key, depth } = root.meta;
  const node = { node: "proof", key: `${key}/proof`, parent: key, depth: depth + 1 };
  return {
    check: (step) => describeStep(root, step, { phase: "check" }),
    review: (role) => describeStep(root, "review", { phase: "review", ...node, role, work: "review" }),
    verdict: describeStep(root, "verdict", { phase: "check", verdict: true }),
  };
}

/** Whether a task is the review of the proof with this id. A budget holds money back for it. */
export const isReviewOf =
  (id: string) =>
  ({ trellis }: TaskDescriptor["meta"]): boolean =>
    trellis?.id === id && trellis.phase === "review";
