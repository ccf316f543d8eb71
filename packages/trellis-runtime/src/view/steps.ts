// The parts of a run's tree. Each has an `id` that is unique in the run, and says how it stands.

import type { Proof } from "@espalier/proof";
import type { AgentNode, NodeOutcome, Reading } from "@espalier/trellis-ir";
import type { TrellisMeta } from "../journal/meta.js";
import type { CheckRound, ReviewAnswer, StoredOutcome } from "../journal/outputs.js";
import type { Approval } from "../journal/steering.js";
import type { TaskView } from "./projection.js";
import type { Status } from "./status.js";

interface Part<Type extends string> extends Status {
  type: Type;
  id: string;
  /** In the order in which they started. */
  tasks: TaskView[];
}

/** A part that begins with one task of a Trellis or of a proof. */
interface MarkedPart<Type extends string> extends Part<Type> {
  task: TaskView;
  meta: TrellisMeta;
}

/** A task of the workflow's own, such as a `<Task>`. */
export interface PlainStep extends Part<"plain"> {
  task: TaskView;
}

/** One call of an author, with what the validator and the person made of its reply. */
export interface TurnStep extends MarkedPart<"turn"> {
  reading?: Reading;
  approval?: Approval;
  /** The program that has run or may yet run. A program that was rejected or turned down is only in `reading`. */
  program?: ProgramView;
}

/** One round of checks. Here and below, the output is absent until the task has finished. */
export interface CheckStep extends MarkedPart<"check"> {
  round?: CheckRound;
}

/** The review that belongs to a proof. A review that an author planned is a node. */
export interface ReviewStep extends MarkedPart<"review"> {
  answer?: ReviewAnswer;
}

export interface VerdictStep extends MarkedPart<"verdict"> {
  proof?: Proof;
}

export interface OutcomeStep extends MarkedPart<"outcome"> {
  outcome: StoredOutcome;
}

export type ProofStep = CheckStep | ReviewStep | VerdictStep | OutcomeStep;

/** A worker, an author or the root of a Trellis. A planned node that has not started has no tasks. */
export interface NodeView extends Part<"node">, Pick<AgentNode, "role" | "work"> {
  /** The id that its author gave it. A root has the key of its Trellis. */
  name: string;
  /** Absent for a root. */
  assignment?: AgentNode;
  /** Its latest settlement, which is the one that counts. */
  settlement?: NodeOutcome;
  /** An author's turns in order, and for a root also its checks, reviews, verdicts and outcome. A worker has none. */
  steps: (TurnStep | ProofStep)[];
  /** The replies of a worker that could not be used. Those of an author are in its turns. */
  rejections: Extract<Reading, { ok: false }>[];
}

/** A program in the shape that its author gave it. */
export type ProgramView = NodeView | { type: "sequence" | "parallel"; members: ProgramView[]; maxConcurrency?: number };

export type StepView = PlainStep | NodeView | TurnStep | ProofStep;

export interface RunTree {
  /**
   * Plain tasks, the workers of Solves and the roots of Trellises, in the order in which they started. A proof that has no author, such as
   * that of a `<Prove>`, has its steps here too, among the tasks that it proves.
   */
  top: (PlainStep | NodeView | ProofStep)[];
  /** Every step and node at any depth, in program order. */
  all: StepView[];
  /**
   * The outcomes that stand, once the run has succeeded or failed. The first is the one to lead with: the outcome that
   * failed the run, or else the latest.
   */
  outcomes: OutcomeStep[];
  /** The outcome with which the run itself ended. Absent when it ended for another reason, or with a plain task. */
  ending?: OutcomeStep;
}
