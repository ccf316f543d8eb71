// Turns what a run has claimed and observed into the records to store.

import {
  failureOf,
  feedbackOf,
  filesNamedIn,
  type Kept,
  keep,
  type Learner,
  type MemoryConfig,
  type MemoryRecord,
  type Standing,
  tallyOf,
  withFiles,
} from "@espalier/memory-core";
import { keyOf, type TaskKey } from "../../journal/events.js";
import type { RunFiles } from "../files.js";
import type { Secrets } from "../secrets.js";
import { type Claim, type Described, type Observation, type RunEnding, standingAside, standingOf } from "./claims.js";
import { learnedOn } from "./files.js";

export interface Learned {
  /** Those of the main line. */
  claims: readonly Claim[];
  aside: readonly Claim[];
  observations: readonly Observation[];
}

export interface Concluding {
  files: RunFiles;
  secrets: Secrets;
  notesOf(task: TaskKey): MemoryRecord[];
  learner(descriptor: Described, config: MemoryConfig): Learner;
}

/** Branches that run at once add to a list in any order. */
const inOrder = <Item extends Pick<Claim, "descriptor">>(items: readonly Item[]): Item[] =>
  items.toSorted((one, other) => keyOf(one.descriptor).localeCompare(keyOf(other.descriptor), "en"));

async function keptOf(claim: Claim, standing: Standing, learner: Learner, run: Concluding): Promise<Kept> {
  const learning = learner.config.retain === "on-complete" ? run.secrets.remove(claim.learning) : undefined;
  const [digest, lessons, notes] = [
    claim.lessonsOnly ? undefined : learning,
    learning?.lessons,
    run.notesOf(claim.descriptor),
  ];
  if (!digest && !lessons?.length && notes.length === 0) return { records: [], held: [] };
  const on = await learnedOn(run.files, { commit: claim.commit, changed: learning?.files });
  return keep({ standing, digest, lessons, notes, on }, learner);
}

async function recordOfObservation(observation: Observation, learner: Learner, run: Concluding): Promise<MemoryRecord> {
  if ("feedback" in observation) {
    const { goal, feedback, commit } = observation;
    const record = feedbackOf(run.secrets.remove({ goal, feedback }), learner);
    const on = await learnedOn(run.files, { commit });
    return on ? withFiles(record, filesNamedIn(record.text, on), on) : record;
  }
  const record = failureOf(run.secrets.remove(observation.failed), learner);
  const on = await learnedOn(run.files, { commit: observation.commit, changed: observation.files });
  return on ? withFiles(record, [], on) : record;
}

/** Each record once, with the task that it comes from. */
export async function conclude(
  { claims, aside, observations }: Learned,
  ending: RunEnding,
  run: Concluding,
): Promise<{ task: TaskKey; record: MemoryRecord }[]> {
  const found = new Map<string, { task: TaskKey; record: MemoryRecord }>();
  const add = ({ id, iteration }: TaskKey, record: MemoryRecord): void => {
    const key = `${record.bank}\n${record.id}`;
    if (!found.has(key)) found.set(key, { task: { id, iteration }, record });
  };
  for (const observation of inOrder(observations)) {
    const { descriptor } = observation;
    if (descriptor.memoryConfig?.retain !== "on-complete") continue;
    add(descriptor, await recordOfObservation(observation, run.learner(descriptor, descriptor.memoryConfig), run));
  }
  const standings = [
    ...claims.map((claim) => ({ claim, standing: standingOf(claim, ending) })),
    ...inOrder(aside).map((claim) => ({ claim, standing: standingAside(claim, ending) })),
  ];
  const tallies = new Map<string, { task: TaskKey; learner: Learner; held: string[] }>();
  for (const { claim, standing } of standings) {
    const { descriptor } = claim;
    if (!standing || !descriptor.memoryConfig) continue;
    const learner = run.learner(descriptor, descriptor.memoryConfig);
    const { records, held } = await keptOf(claim, standing, learner, run);
    for (const record of records) add(descriptor, record);
    const { bank } = learner.config;
    if (held.length > 0 && !tallies.get(bank)?.held.push(...held))
      tallies.set(bank, { task: descriptor, learner, held });
  }
  for (const { task, learner, held } of tallies.values()) add(task, tallyOf(held, learner));
  return [...found.values()];
}
