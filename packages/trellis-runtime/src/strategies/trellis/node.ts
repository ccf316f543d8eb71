import type { Check } from "@espalier/proof";
import type { Agent } from "@espalier/tool-context";
import { type Assignment, type Briefing, type Entry, type NodeOutcome, rootNodeId } from "@espalier/trellis-ir";
import type { Goal } from "../../engine/attempt.js";
import { type Enclosing, keyIn } from "../../engine/branch-state.js";
import type { RunContext } from "../../engine/context.js";
import type { Head } from "../../engine/files.js";
import type { TaskDescriptor } from "../../journal/events.js";
import type { Phase, TrellisMeta } from "../../journal/meta.js";
import type { ObservationOptions } from "../../verify/observations.js";
import { describeStep } from "../../verify/tasks.js";
import type { TrellisSettings } from "./settings.js";

/** A node's outcome as the journal holds it. */
export interface SettledNode extends NodeOutcome {
  /** With `invalid_return`: the reply and its problems. */
  rejected?: Briefing["rejected"];
}

/** What all nodes of one Trellis share. */
export interface TrellisRun {
  run: RunContext;
  settings: TrellisSettings;
  enclosing: Enclosing;
  /** The head at its entry. */
  start: Head;
  /** The latest outcome of every node at any depth, by key. Read it only between root programs, and in no order. */
  settled: Map<string, SettledNode>;
  /** What was wrong with the result when the root's current program began. */
  failures: Entry[];
  /** Set for the workers of a Solve, which have no author. */
  strategy?: "solve";
  /** What a Solve has observed, and its base, which in a revision lies before `start`. */
  observed?: Pick<ObservationOptions, "base" | "baseline" | "known">;
  /** In a revision: how the run ended that the feedback is about. */
  earlierReport?: readonly Entry[];
  /** The ids of the agents that made the change from that base to `start`. */
  earlierEditors?: readonly string[];
  /** For work that gets no proof: the checks that its worker is told of, and that the runtime does not run. */
  toldChecks?: readonly Check[];
  /** The caller's settings, for workers that no author's turn comes before. A resume compares them. */
  pinned?: Pick<Goal, "inputs" | "agentNames">;
}

/** A node, with its place in the tree. */
export interface PlacedNode {
  key: string;
  parent?: string;
  depth: number;
  /** Of the program that holds it. */
  generation: number;
  assignment: Assignment;
  inputs: NodeOutcome[];
  /** What was tried before it, for the same request. */
  tried?: Entry[];
  /** Default: the agent of its role. */
  agent?: readonly Agent[];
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

/** What all tasks of a node have in common. */
export function metaOf(
  { settings, enclosing, strategy }: Pick<TrellisRun, "settings" | "enclosing" | "strategy">,
  { key, parent, depth, generation, assignment }: PlacedNode,
): { iteration: number; meta: Omit<TrellisMeta, "phase"> } {
  const { id, iteration } = keyIn(enclosing, settings.id);
  const { id: node, role, work } = assignment;
  const acceptance = assignment.acceptance.map((criterion) => criterion.id);
  const limits = { maxConcurrency: settings.maxConcurrency, ...settings.limits };
  return {
    iteration,
    meta: {
      id,
      node,
      key,
      ...(parent !== undefined && { parent }),
      depth,
      generation,
      role,
      work,
      acceptance,
      ...(strategy ? { strategy } : { limits }),
    },
  };
}

export function describeTask(
  trellis: Pick<TrellisRun, "settings" | "enclosing" | "strategy">,
  placed: PlacedNode,
  { step, generation, ...place }: TaskPlace,
): Omit<TaskDescriptor, "kind"> {
  const root = { ...metaOf(trellis, placed), memoryConfig: trellis.enclosing.memory, generation };
  return describeStep(root, step ?? place.phase, { ...place, generation: generation ?? placed.generation });
}

export function placeRoot(
  { id, prompt: goal, role, work, acceptance, limits }: TrellisSettings,
  enclosing: Enclosing,
): PlacedNode {
  const assignment = { id: rootNodeId, role, work, goal, acceptance };
  return {
    key: keyIn(enclosing, id).id,
    depth: 0,
    generation: 0,
    assignment,
    inputs: [],
    fuel: limits.maxTotalAuthorTurns,
  };
}
