import type { AgentNode, NodeOutcome } from "@espalier/trellis-ir";
import type { RunStatus, TaskView, TrellisOutcome } from "@espalier/trellis-runtime";
import { spaced } from "./format.js";

export type Tone = "waiting" | "running" | "good" | "doubtful" | "bad" | "stopped";

export interface Status {
  tone: Tone;
  words: string;
}

/** One thing that a person can select: a node, an author's turn, a round of checks, the outcome, or a plain task. */
export interface Step extends Status {
  shape: "step";
  id: string;
  name: string;
  kind: string;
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

export function taskStatus({ status, progress, error, cached, inherited }: TaskView): Status {
  if (status === "running") return { tone: "running", words: progress ?? "running" };
  if (status === "waiting") return { tone: "running", words: `will retry: ${error?.message}` };
  if (status === "failed") return { tone: "bad", words: error ? `failed: ${error.message}` : "failed" };
  if (status !== "succeeded") return { tone: "stopped", words: status };
  return { tone: "good", words: cached ? "from the cache" : inherited ? "from the original run" : "done" };
}

export function outcomeStatus({ status, code, verdict }: NodeOutcome | TrellisOutcome): Status {
  const words = spaced(code ?? (verdict ? `${status}, verdict ${verdict}` : status));
  if (status === "complete") return { tone: (verdict ?? "pass") === "pass" ? "good" : "doubtful", words };
  return { tone: status === "skipped" ? "stopped" : status === "blocked" ? "doubtful" : "bad", words };
}

/** In program order. `depth` counts the nested authors around a step. */
export function stepsIn(block: Block, depth = 0): { step: Step; depth: number }[] {
  if (block.shape === "step") return [{ step: block, depth }];
  return block.children.flatMap((child) => stepsIn(child, depth + Number(block.shape === "author")));
}
