// How often a lesson has held. Each run writes a record of its own, so that writers never count over each other, and a
// write that is repeated counts once.

import { markCapitals } from "../repeats/wording.js";
import type { MemoryRecord } from "../store/contract.js";
import { contentId, type Learner } from "./learner.js";

/** No reader holds this tag, so a tally is never recalled. */
const tallyTag = "espalier:tally";

const keyOf = (text: string): string => contentId("", { text: markCapitals(text), tags: [] }).slice(1, 13);

export const isTally = ({ metadata }: Pick<MemoryRecord, "metadata">): boolean => metadata?.kind === "tally";

/** Says that these lessons held in the learner's run. It names them by hashes, so a forgotten one leaves no words behind. */
export function tallyOf(lessons: readonly string[], { config: { bank }, origin: { run = "" } }: Learner): MemoryRecord {
  const held = [...new Set(lessons.map(keyOf))].sort().join(" ");
  const text = `The run ${run} counted the lessons that held in it.`;
  const id = contentId("tally", { text: `${run} ${held}`, tags: [] });
  return { bank, id, text, tags: [tallyTag], metadata: { kind: "tally", run, held } };
}

/** Gives the runs in which a lesson held. */
export function runsByLesson(bank: readonly Pick<MemoryRecord, "metadata">[]): (text: string) => string[] {
  const runs = new Map<string, string[]>();
  for (const { metadata: { run = "", held = "" } = {} } of bank.filter(isTally))
    for (const key of held.split(" ")) if (!runs.get(key)?.push(run)) runs.set(key, [run]);
  return (text) => runs.get(keyOf(text)) ?? [];
}
