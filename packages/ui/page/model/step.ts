import type { AgentNode } from "@espalier/trellis-ir";
import type { RunStatus, TaskView } from "@espalier/trellis-runtime";
import type { Status, StepView, Tone } from "@espalier/trellis-runtime/projection";
import type { TrialStanding } from "../../src/wire.js";
import { joined } from "./format.js";

/** One thing that a person can select: a node, an author's turn, a step of a proof, or a plain task. */
export interface Step extends Status {
  shape: "step";
  id: string;
  name: string;
  kind: string;
  /** The part of the run's tree that it shows. */
  view: StepView;
  /** In order. None for a node that has not started. */
  tasks: TaskView[];
  assignment?: AgentNode;
}

/** Steps as their program arranged them. An `author` holds a nested author's turns and programs, in order. */
export type Group = { shape: "sequence" | "parallel" | "author"; id: string; label?: string; children: Block[] };
export type Block = Step | Group;

export const runTones: Record<RunStatus, Tone> = {
  running: "running",
  paused: "doubtful",
  succeeded: "good",
  failed: "bad",
  interrupted: "stopped",
  cancelled: "stopped",
};

/** A worker of a Solve is named after its role, which is then said once. */
export const labelOf = ({ name, kind }: Step): string => (kind.startsWith(`${name} `) ? kind : joined(name, kind));

export const callsOf = ({ tasks }: Pick<Step, "tasks">): TaskView[] =>
  tasks.filter(({ descriptor }) => descriptor.kind === "agent");

/** In program order. `depth` counts the nested authors around a step. */
export function stepsIn(block: Block, depth = 0): { step: Step; depth: number }[] {
  if (block.shape === "step") return [{ step: block, depth }];
  return block.children.flatMap((child) => stepsIn(child, depth + Number(block.shape === "author")));
}

/** A trial whose run succeeded has the tone of its score. */
export const toneOfRun = (status: keyof typeof runTones, doubt: TrialStanding["doubt"]): Tone =>
  doubt ? (doubt.failed ? "bad" : "doubtful") : runTones[status];
