import type { StoredMemory } from "../store/contract.js";
import { type Wording, wordingOf } from "./wording.js";

/** A part of a memory that can be left out on its own: a line of a digest, a sentence of its outcome, or all of any other. */
export interface Passage extends Wording {
  text: string;
  /** In a digest: `Goal`, `Outcome`, `Files`, or the heading of its list. */
  section?: string;
}

type Said = Pick<StoredMemory, "text" | "metadata" | "timestamp">;

const labelled = /^(Goal|Outcome|Files): (.*)$/s;
const heading = /^(Lessons|Findings):$/;
const sentenceEnds = /(?<=[.!?])\s+(?=\p{Lu})|(?<=[。！？])(?=.)/u;
/** An outcome as short as "Done." says nothing apart from its goal. */
const leastOutcomeBytes = 20;

export const isDigest = ({ text, metadata }: Omit<Said, "timestamp">): boolean =>
  metadata.outcome !== "failed" && text.includes("\n") && /^(?:Goal: |Outcome: |Lessons:\s)/.test(text);

/** A goal and a list of files only say what the other passages are about. */
export const isClaim = ({ section }: Passage): boolean => section !== "Goal" && section !== "Files";

export const sentencesOf = (text: string): string[] => text.split(sentenceEnds);

const within = (context: string, { key, shape }: Wording): Wording => ({
  key: `${context}\n${key}`,
  shape: `${context}\n${shape}`,
});

function passagesOfDigest({ text, timestamp }: Said): Passage[] {
  const passages: Passage[] = [];
  let [list, goal] = ["", ""];
  for (const line of text.split("\n").map((each) => each.trim())) {
    const [, section = list, rest = line.replace(/^[-*] /, "")] = line.match(labelled) ?? [];
    if (heading.test(line)) list = line.slice(0, -1);
    else if (section === "Outcome") {
      for (const text of sentencesOf(rest)) {
        const wording = wordingOf(text, timestamp);
        const isShort = Buffer.byteLength(wording.key) < leastOutcomeBytes && !wording.key.includes(" ");
        passages.push({ text, section, ...(isShort ? within(goal, wording) : wording) });
      }
    } else if (rest) {
      const passage = { text: rest, section, ...wordingOf(rest, timestamp) };
      if (section === "Goal") goal = passage.shape;
      passages.push(isClaim(passage) ? passage : { ...passage, ...within(section, passage) });
    }
  }
  return passages;
}

const known = new WeakMap<Said, Passage[]>();

export function passagesOf(memory: Said): Passage[] {
  let passages = known.get(memory);
  if (passages) return passages;
  if (isDigest(memory)) passages = passagesOfDigest(memory);
  if (!passages?.some(isClaim)) {
    const { text, metadata, timestamp } = memory;
    const wording = wordingOf(text, timestamp);
    // That an approach failed is no repeat of the approach.
    passages = [{ text, ...(metadata.outcome === "failed" ? within("failed", wording) : wording) }];
  }
  known.set(memory, passages);
  return passages;
}

/** The memory with only these of its passages. */
export function withPassages(memory: StoredMemory, kept: readonly Passage[]): StoredMemory {
  if (kept.length === passagesOf(memory).length) return memory;
  const parts = kept.map(({ section, text }, index) => {
    const continues = section === kept[index - 1]?.section;
    if (!section) return `\n${text}`;
    if (heading.test(`${section}:`)) return `${continues ? "" : `\n${section}:`}\n- ${text}`;
    return continues ? ` ${text}` : `\n${section}: ${text}`;
  });
  const shorter = { ...memory, text: parts.join("").trim() };
  known.set(shorter, [...kept]);
  return shorter;
}
