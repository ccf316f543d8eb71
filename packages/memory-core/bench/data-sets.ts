import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { MemoryRecord } from "../src/store/contract.js";

/** Write the records, then ask the queries. */
export interface Step {
  records: Omit<MemoryRecord, "bank">[];
  /** `split` names the part of the set that the query is also reported under. */
  queries: { query: string; evidence: string[]; split: string }[];
}

/** The steps of each bank. */
export type DataSet = Step[][];

interface Turn {
  speaker: string;
  dia_id: string;
  text: string;
  blip_caption?: string;
}

interface Conversation {
  sample_id: string;
  conversation: Record<string, string | Turn[]>;
  qa: { question: string; evidence: string[]; category: number }[];
}

export interface CommitLinks {
  memories: string[];
  queries: { at: number; evidence: number[] }[];
}

const readJson = (folder: string, name: string) => JSON.parse(readFileSync(join(folder, name), "utf8"));

export const readCommits = (folder: string): CommitLinks => readJson(folder, "commit-links-dev.json");

/** Reads "1:56 pm on 8 May, 2023" as UTC. */
function sittingDate(text: string): Date {
  const [time, day] = text.split(" on ");
  return new Date(`${day} ${time} UTC`);
}

export function locomo(folder: string): DataSet {
  return (readJson(folder, "locomo-dev.json") as Conversation[]).map(({ sample_id, conversation, qa }) => {
    const records = Object.entries(conversation).flatMap(([sitting, turns]) =>
      (Array.isArray(turns) ? turns : []).map((turn) => ({
        id: turn.dia_id,
        text: [`${turn.speaker}:`, turn.text, turn.blip_caption].filter(Boolean).join(" "),
        metadata: { run: sitting },
        timestamp: sittingDate(String(conversation[`${sitting}_date_time`])),
      })),
    );
    const ids = new Set(records.map(({ id }) => id));
    // A few labels hold several ids, and a few name no turn.
    const queries = qa
      .filter(({ category }) => category <= 4)
      .map(({ question, evidence }) => ({
        query: question,
        evidence: [...new Set(evidence.flatMap((label) => label.split(/[;\s]+/)))].filter((id) => ids.has(id)),
        split: sample_id,
      }))
      .filter(({ evidence }) => evidence.length > 0);
    return [{ records, queries }];
  });
}

export function commitLinks(folder: string): DataSet {
  const { memories, queries } = readCommits(folder);
  const records = memories.map((text, index) => ({
    id: String(index),
    text: text.slice(0, 600),
    metadata: { run: String(index) },
  }));
  const steps = queries
    .toSorted((a, b) => a.at - b.at)
    .map(({ at, evidence }, index, all) => ({
      records: records.slice(all[index - 1]?.at ?? 0, at).filter(({ text }) => text.trim()),
      queries: [
        {
          query: (memories[at] ?? "").slice(0, 4096),
          evidence: evidence.map(String),
          split: index < all.length / 2 ? "earlier half" : "later half",
        },
      ],
    }));
  return [steps];
}
