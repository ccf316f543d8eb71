import type { Limits, Role, Work } from "@espalier/trellis-ir";

export type Phase =
  "initial" | "continuation" | "repair" | "validation" | "worker" | "settlement" | "check" | "review" | "final";

/** What the runtime writes as `meta.trellis` on every task of a Trellis or of a proof. No model has a say in it. */
export interface TrellisMeta {
  /** Of its Trellis. It is also the key of the root. */
  id: string;
  /** Absent in a Trellis. `final-checks` marks the checks that run again when files changed after a proof. */
  strategy?: "solve" | "prove" | "final-checks";
  phase: Phase;
  /** The id that its author gave the node; `root` for the root. */
  node: string;
  /** Tells the node from all others of the run. */
  key: string;
  /** The key of its author. The root has none. */
  parent?: string;
  /** The root is 0. */
  depth: number;
  /** From 0. An author's own turn; for a worker or a settlement, that of the program which holds the node. */
  generation: number;
  role: Role;
  work: Work;
  /** The ids of its criteria. */
  acceptance: string[];
  /** Absent outside a Trellis. */
  limits?: Limits & { maxConcurrency: number };
  /** For Sol and Fable. `remaining` is what is left once this turn is paid for. */
  fuel?: { allocated: number; remaining: number };
  /** Marks a worker's second turn, which only corrects its reply. */
  correction?: true;
  /** Marks the merge of a parallel's branches, or of one rival's code with another's tests. It settles no node. */
  merge?: true;
  /** Marks the `check` task that runs nothing, and records the verdict on those before it. */
  verdict?: true;
}
