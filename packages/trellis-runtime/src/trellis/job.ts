import { type Assignment, type Briefing, type NodeOutcome, nodeKey, rootNodeId, taskId } from "@espalier/trellis-ir";
import type { RunContext } from "../engine/context.js";
import type { Head } from "../engine/files.js";
import { type Frame, keyIn } from "../engine/lane.js";
import type { TaskDescriptor } from "../journal/events.js";
import type { Phase, TrellisMeta } from "./meta.js";
import type { TrellisSettings } from "./settings.js";

/** A node's outcome as the journal holds it. */
export interface SettledNode extends NodeOutcome {
  /** With `invalid_return`: the reply and its problems. */
  rejected?: Briefing["rejected"];
  /** For a review: the changed tests and check scripts that it was shown, and the commit that it saw. */
  testsShown?: { head: Head; files: { path: string; blob: string }[] };
}

/** What all nodes of one Trellis share. */
export interface TrellisRun {
  run: RunContext;
  settings: TrellisSettings;
  frame: Frame;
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
  { settings, frame }: Pick<TrellisRun, "settings" | "frame">,
  { key, parent, depth, assignment, ...job }: Job,
  { step, ...place }: TaskPlace,
): Omit<TaskDescriptor, "kind"> {
  const { id, iteration } = keyIn(frame, settings.id);
  const trellis: TrellisMeta = {
    id,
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
  return {
    id: taskId({ key, step: step ?? place.phase, generation: place.generation }),
    iteration,
    meta: { trellis },
    ...(frame.memory && { memoryConfig: frame.memory }),
  };
}

export function rootJob({ id, prompt: goal, role, work, acceptance, limits }: TrellisSettings, frame: Frame): Job {
  const assignment = { id: rootNodeId, role, work, goal, acceptance };
  return {
    key: keyIn(frame, id).id,
    depth: 0,
    generation: 0,
    assignment,
    inputs: [],
    fuel: limits.maxTotalAuthorTurns,
  };
}

/** The tasks that a Trellis is sure to have, and one of each kind that its author may add, with `*` for a node's id. */
export function foreseeTasks(
  settings: TrellisSettings,
  frame: Frame,
): { descriptor: TaskDescriptor; agents?: string[]; conditional?: true }[] {
  const root = rootJob(settings, frame);
  const assignment: Assignment = { id: "*", role: "luna", work: "execute", goal: "", acceptance: [] };
  const worker: Job = {
    ...root,
    key: nodeKey({ author: root.key, generation: 0, node: "*" }),
    parent: root.key,
    depth: 1,
    assignment,
  };
  const task = (job: Job, place: TaskPlace, conditional?: true) => {
    const calls = ["initial", "continuation", "worker"].includes(place.phase);
    const descriptor: TaskDescriptor = {
      ...describeTask({ settings, frame }, job, place),
      kind: calls ? "agent" : "runtime",
    };
    return {
      descriptor,
      agents: calls && job === root ? settings.agents[settings.role].map(({ id }) => id) : undefined,
      conditional,
    };
  };
  const checked = settings.checks.length > 0;
  const fuel = { allocated: root.fuel, remaining: root.fuel - 1 };
  return [
    ...(checked ? [task(root, { phase: "check", step: "baseline" })] : []),
    task(root, { phase: "initial", step: "author", generation: 0, fuel }),
    task(root, { phase: "validation", generation: 0, fuel }),
    task(worker, { phase: "worker" }, true),
    task(worker, { phase: "settlement" }, true),
    ...(checked ? [task(root, { phase: "check", generation: 0 }, true)] : []),
    task(root, { phase: "continuation", step: "author", generation: 1 }, true),
    task(root, { phase: "final" }),
  ];
}
