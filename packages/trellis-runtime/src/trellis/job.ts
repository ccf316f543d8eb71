import { type Assignment, type Briefing, type NodeOutcome, taskId } from "@espalier/trellis-ir";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import type { TaskDescriptor } from "../journal/events.js";
import type { Phase, TrellisMeta } from "./meta.js";
import type { TrellisSettings } from "./settings.js";

/** A node's outcome as the journal holds it. */
export interface SettledNode extends NodeOutcome {
  /** With `invalid_return`: the reply and its problems. */
  rejected?: Briefing["rejected"];
  /** For a review that passed: the changed tests and check scripts that it was shown. */
  vouchesFor?: { path: string; blob: string }[];
}

/** What all nodes of one Trellis share. */
export interface TrellisRun {
  run: RunContext;
  settings: TrellisSettings;
  iteration: number;
  /** The head at its entry. */
  start: Head;
  /** The latest outcome of every node at any depth, by key. Read it only between root programs, and in no order. */
  settled: Map<string, SettledNode>;
}

/** A node, with its place in the tree. */
export interface Job {
  key: string;
  parent?: string;
  depth: number;
  /** Of the program that holds it. */
  generation: number;
  assignment: Assignment;
  inputs: NodeOutcome[];
  /** The turns that it and its descendants may spend. 0 for Terra and Luna. */
  fuel: number;
}

export interface TaskPlace extends Partial<Pick<TrellisMeta, "fuel" | "correction" | "merge">> {
  phase: Phase;
  /** Tells the task from the node's others. Default: the phase. */
  step?: string;
  /** Given for the tasks of an author's own turns. */
  generation?: number;
}

export function describeTask(
  { settings, iteration }: TrellisRun,
  { key, parent, depth, assignment, ...job }: Job,
  { step, ...place }: TaskPlace,
): Omit<TaskDescriptor, "kind"> {
  const trellis: TrellisMeta = {
    ...place,
    node: assignment.id,
    key,
    ...(parent !== undefined && { parent }),
    depth,
    generation: place.generation ?? job.generation,
    role: assignment.role,
    work: assignment.work,
    acceptance: assignment.acceptance.map((criterion) => criterion.id),
    limits: { maxConcurrency: settings.maxConcurrency, ...settings.limits },
  };
  return { id: taskId({ key, step: step ?? place.phase, generation: place.generation }), iteration, meta: { trellis } };
}
