// What is stored of a task's words, once it is known how they stand.

import type { MemoryRecord } from "../store/contract.js";
import { digestOf, type Learning } from "./digest.js";
import { filesNamedIn, type LearnedOn, withFiles } from "./files.js";
import { contentId, type Learner, recordOf } from "./learner.js";
import { readLessons } from "./lessons.js";

/**
 * - `held`: a proof of the work holds.
 * - `unproven`: nothing proves or disproves it.
 * - `said`: there was nothing to prove.
 */
export type Standing = "held" | "unproven" | "said";

export interface Claimed {
  standing: Standing;
  /** Without it, only `lessons` and `notes` are kept. */
  digest?: Omit<Learning, "lessons">;
  lessons?: readonly string[];
  notes?: readonly MemoryRecord[];
  /** Absent where there are no files to look at. */
  on?: LearnedOn;
}

export interface Kept {
  records: MemoryRecord[];
  /** The texts of the lessons that held, be they new or recalled. */
  held: string[];
}

function marked(record: MemoryRecord, standing: Standing): MemoryRecord {
  if (standing === "said") return record;
  const metadata = { kind: "note", ...record.metadata, outcome: standing };
  // Under an id of its own, what is unproven cannot overwrite the same words that once held.
  const id = standing === "held" ? record.id : contentId(metadata.kind, { text: record.id, tags: [standing] });
  return { ...record, id, metadata };
}

/**
 * A record for each lesson and each note, and the digest. The digest lists the lessons too, so that a request which
 * resembles only the goal still finds them.
 */
export async function keep({ standing, digest, lessons = [], notes = [], on }: Claimed, given: Learner): Promise<Kept> {
  const learner = standing === "held" ? { ...given, recalled: given.recalled?.withoutDoubted() } : given;
  const { fresh, confirmed } = readLessons(lessons, learner);
  const own = [
    ...fresh.map(({ text, replaces }) => recordOf({ kind: "lesson", text, ...(replaces && { replaces }) }, learner)),
    ...notes,
  ];
  const story = digest && digestOf({ ...digest, lessons }, learner);
  const about = (record: MemoryRecord, text: string) => (on ? withFiles(record, filesNamedIn(text, on), on) : record);
  const records = await Promise.all([
    ...(story ? [about(story, fresh.map(({ text }) => text).join("\n"))] : []),
    ...own.map((record) => about(record, record.text)),
  ]);
  return {
    records: records.map((record) => marked(record, standing)),
    held: standing === "held" ? [...own.map(({ text }) => text), ...confirmed] : [],
  };
}
