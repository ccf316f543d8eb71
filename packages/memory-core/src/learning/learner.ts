// What all that a run learns has in common: it holds no secret and no sentence that was recalled, and its id is its content's.

import { createHash } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import type { ShownMemory } from "../block.js";
import type { MemoryConfig } from "../policy.js";
import { isLeaning } from "../repeats/passages.js";
import { markCapitals, statementKey } from "../repeats/wording.js";
import type { MemoryRecord } from "../store/contract.js";
import { redact } from "./redact.js";

const sentencesOf = (text: string): string[] =>
  text.split(/\n|(?<=[.!?])\s+|(?<=[。！？])/).filter((part) => part.trim() !== "");

/** Equal for two spellings of one sentence, with or without the label that a digest or a block gives it. */
const essence = (sentence: string): string =>
  statementKey(sentence.replace(/^\s*(?:- +)?(?:\(\d{4}-\d\d-\d\d[^()]*\) )?(?:(?:Goal|Outcome): )?/, ""));

/** The label of an entry that a block does not vouch for. */
const doubted = /^- \([^()]*(?:FAILED|unproven|files since)/;

/** What memory has shown to a run. An agent that repeats one of its sentences has learned nothing. */
export class Recalled {
  private sentences = new Set<string>();
  private readonly vouched = new Set<string>();
  private memories = new Map<string, ShownMemory>();

  add(block: string, memories: readonly ShownMemory[] = []): void {
    for (const entry of block.split(/^(?=- \()/m))
      for (const sentence of sentencesOf(entry).map(essence)) {
        this.sentences.add(sentence);
        if (!doubted.test(entry)) this.vouched.add(sentence);
      }
    for (const memory of memories) this.memories.set(memory.id, memory).set(memory.shortId ?? memory.id, memory);
  }

  /** For work that has a proof. That the words of a failed, unproven or stale memory hold now is news. */
  withoutDoubted(): Recalled {
    const view = new Recalled();
    [view.sentences, view.memories] = [this.vouched, this.memories];
    return view;
  }

  /** By its whole id, or by the one in its label. */
  find(id: string): ShownMemory | undefined {
    return this.memories.get(id);
  }

  /** The text on one line, without the sentences that were recalled. Sentences that need each other stay together. */
  remove(text: string): string {
    const groups: string[][] = [];
    for (const sentence of sentencesOf(text.replace(/<memory_context>.*?(<\/memory_context>|$)/gs, "")))
      if (!isLeaning(sentence) || !groups.at(-1)?.push(sentence)) groups.push([sentence]);
    return groups
      .filter((group) => !group.every((sentence) => this.sentences.has(essence(sentence))))
      .flat()
      .join(" ")
      .replace(/\s+/g, " ")
      .trim();
  }
}

export interface Learner {
  config: MemoryConfig;
  /** The runtime's own word on where it comes from: `run`, `session`, `task`, `role`. */
  origin: Record<string, string>;
  recalled?: Recalled;
  /** Credentials to remove even if they do not look like any. */
  secrets?: readonly string[];
}

/** Only this much of any one text is looked at. */
const readLength = 20_000;

function shorten(text: string, maxLength: number): string {
  return text.length > maxLength ? `${[...text].slice(0, maxLength - 1).join("")}…` : text;
}

/** What a model reads and a person does not see. Some scripts and emoji need the joiners and the last selector. */
const invisible = /(?!\s|\u200c|\u200d|\ufe0f)[\p{Cc}\p{Default_Ignorable_Code_Point}]/gu;
const labels = /\(\d{4}-\d\d-\d\d, id [^()]{0,500}\)/g;

/** Without what a person could not see, or what could pass for the label of a block's entry. */
export const legible = (text: string): string =>
  stripVTControlCharacters(text).replace(invisible, " ").replace(labels, " ");

/** Credentials go first, since a cut could leave half of one that no pattern knows. */
export function cleaner({ recalled = new Recalled(), secrets }: Learner): (text: string, maxLength: number) => string {
  return (text, maxLength) => shorten(recalled.remove(redact(legible(text.slice(0, readLength)), secrets)), maxLength);
}

/** An id from the content and the sorted tags, so that the same thing learned twice is one memory. */
export function contentId(kind: string, { text, tags }: { text: string; tags: readonly string[] }): string {
  const content = JSON.stringify([
    tags,
    text
      .normalize()
      .toLowerCase()
      .replace(/\s+/g, " ")
      .replace(/^ |[ .!]+$/g, ""),
  ]);
  return `${kind}-${createHash("sha256").update(content).digest("hex").slice(0, 20)}`;
}

/** The id of a digest, a lesson or a note, whoever writes it. */
export function recordId(
  kind: string,
  { text, tags, replaces }: { text: string; tags: readonly string[]; replaces?: string },
): string {
  // A correction may restore an earlier wording. Under that one's id, the two would replace each other.
  return contentId(kind, { text: markCapitals(replaces ? `${replaces} ${text}` : text), tags });
}

/** A memory in the learner's bank, with its tags and its origin. */
export function recordOf(
  { kind, text, ...more }: { kind: "digest" | "lesson" | "note"; text: string } & Record<string, string>,
  { config: { bank, tags }, origin }: Learner,
): MemoryRecord {
  const id = recordId(kind, { text, tags, replaces: more.replaces });
  return { bank, id, text, tags, metadata: { ...origin, kind, ...more } };
}
