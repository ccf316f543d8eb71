import type { StoredMemory } from "../store/contract.js";
import { hasFailed } from "../store/records.js";
import { isReport, isRule, type Wording, wordingOf } from "./wording.js";

/** A line of a digest, or all of any other memory. */
interface Line {
  /** The line that opens its list. */
  heading?: string;
  /** Its label or its bullet. */
  prefix: string;
  text: string;
  part: "goal" | "outcome" | "files" | "statement";
}

/** A part of a memory that can be left out on its own: a sentence, with those that lean on it. */
export interface Passage extends Wording {
  text: string;
  line: Line;
}

const digestStart = /^(?:Goal|Outcome|Lessons|Findings):\s/;
const prefixes = /^(?:(Goal|Outcome|Files|Lessons|Findings): +|[-*] +)/;
const headings = /^(?:Lessons|Findings):$/;
const parts: Readonly<Record<string, Line["part"]>> = { Goal: "goal", Outcome: "outcome", Files: "files" };
const sentences = /.+?(?:[.!?](?<!\b(?:e\.g|i\.e|vs|etc)\.)\s+(?=\p{Lu}|[-*] )|[。！？]\s*|$)/gsu;
const leaning =
  /^(?:it|its|this|that|these|those|they|then|so|but|and|or|otherwise|instead|unless|except|only)\b|\b(?:it|them|instead|too)\W*$|^(?:这|那|否则|但|然后|それ|その|これ|この|ただし)/i;

/** Whether a sentence makes sense only after the one before it. */
export const isLeaning = (sentence: string): boolean => leaning.test(sentence);

const isBrief = (text: string): boolean =>
  text.length < 24 && Buffer.byteLength(text) < 24 && !/\S\s+\S+\s+\S/.test(text);

/** A goal and a list of files only say what the other passages are about. */
export const isClaim = ({ line: { part } }: Passage): boolean => part === "outcome" || part === "statement";

/** Whether a passage only tells what was done on one occasion. */
export const isEvent = (passage: Passage): boolean =>
  passage.line.part === "outcome" ? !isRule(passage) : isReport(passage);

function linesOf(text: string): Line[] {
  const lines: Line[] = [];
  let heading: string | undefined;
  for (const line of digestStart.test(text) ? text.split("\n").map((each) => each.trim()) : []) {
    const [prefix = "", label] = line.match(prefixes) ?? [];
    if (label) heading = undefined;
    if (headings.test(line)) heading = line;
    else if (line)
      lines.push({ heading, prefix, text: line.slice(prefix.length), part: parts[label ?? ""] ?? "statement" });
  }
  const hasClaim = lines.some(({ part }) => part === "outcome" || part === "statement");
  return hasClaim ? lines : [{ prefix: "", text, part: "statement" }];
}

function piecesOf({ text, part }: Line): string[] {
  if (part === "goal" || part === "files" || text.includes("```")) return [text];
  const pieces: string[] = [];
  for (const sentence of text.match(sentences) ?? [text]) {
    const last = pieces.at(-1);
    const leans = last !== undefined && (isBrief(last) || isBrief(sentence) || isLeaning(sentence));
    pieces.push(leans ? pieces.pop() + sentence : sentence);
  }
  return pieces;
}

const within = (context: string, { key, shape }: Wording): Wording => ({
  key: `${context}\n${key}`,
  shape: `${context}\n${shape}`,
});

function analyse(memory: StoredMemory): Passage[] {
  const { text } = memory;
  // That an approach failed is no repeat of the approach, and it makes sense only with its reason.
  if (hasFailed(memory))
    return [{ text, line: { prefix: "", text, part: "statement" }, ...within("failed", wordingOf(text)) }];
  let goal: Wording = { key: "", shape: "" };
  return linesOf(text).flatMap((line) =>
    piecesOf(line).map((text) => {
      const wording = wordingOf(text);
      if (line.part === "goal") goal = wording;
      if (line.part === "statement") return { text, line, ...wording };
      if (line.part !== "outcome") return { text, line, ...within(line.part, wording) };
      // An outcome as short as "Done." says nothing apart from its goal.
      return { text, line, ...within(goal.shape, wording), ...(!isBrief(text) && { key: wording.key }) };
    }),
  );
}

const known = new WeakMap<StoredMemory, Passage[]>();

export function passagesOf(memory: StoredMemory): Passage[] {
  const passages = known.get(memory) ?? analyse(memory);
  known.set(memory, passages);
  return passages;
}

/** The memory with only these of its passages. */
export function withPassages(memory: StoredMemory, kept: readonly Passage[]): StoredMemory {
  if (kept.length === passagesOf(memory).length) return memory;
  const texts = kept.map(({ line, text }, index) => {
    const previous = kept[index - 1]?.line;
    const heading = line.heading && line.heading !== previous?.heading ? `\n${line.heading}` : "";
    const start = line === previous ? "" : `${heading}\n${line.prefix}`;
    return start + (line === kept[index + 1]?.line ? text : text.trimEnd());
  });
  const shorter = { ...memory, text: texts.join("").trim() };
  known.set(shorter, [...kept]);
  return shorter;
}
