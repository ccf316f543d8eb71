import type { MemoryRecord } from "../store/contract.js";
import { cleaner, type Learner, recordOf } from "./learner.js";
import { readLessons } from "./lessons.js";

/** What a finished task has to teach. */
export interface Learning {
  goal: string;
  outcome: string;
  lessons?: readonly string[];
  findings?: readonly string[];
  files?: readonly string[];
}

const listed = (title: string, items: readonly string[]): string[] =>
  items.length > 0 ? [`${title}:`, ...items.map((item) => `- ${item}`)] : [];

/** A few lines of prose. Undefined when the task said nothing that memory had not told it. */
export function digestOf(learning: Learning, learner: Learner): MemoryRecord | undefined {
  const clean = cleaner(learner);
  const outcome = clean(learning.outcome, 400);
  const lessons = [...new Set(readLessons(learning.lessons ?? [], learner).fresh.map(({ text }) => text))];
  const findings = [...new Set(learning.findings?.slice(0, 50).map((item) => clean(item, 300)))].filter(Boolean);
  const news = [
    ...(outcome ? [`Outcome: ${outcome}`] : []),
    ...listed("Lessons", lessons),
    ...listed("Findings", findings.slice(0, 5)),
  ];
  if (news.length === 0) return undefined;
  const asIs = cleaner({ ...learner, recalled: undefined });
  const files = asIs((learning.files ?? []).slice(0, 12).join(", "), 400);
  const lines = [`Goal: ${asIs(learning.goal, 300)}`, ...news, ...(files ? [`Files: ${files}`] : [])];
  return recordOf({ kind: "digest", text: lines.join("\n") }, learner);
}

export const maxNoteLength = 2000;

/**
 * What an agent asked to remember, as a correction of the memory whose whole id is `replaces`, if that is given.
 * Undefined when memory had told it that, and it corrects nothing.
 */
export function noteOf(content: string, learner: Learner, replaces?: string): MemoryRecord | undefined {
  const text = cleaner(replaces ? { ...learner, recalled: undefined } : learner)(content, maxNoteLength);
  return text ? recordOf({ kind: "note", text, ...(replaces && { replaces }) }, learner) : undefined;
}

function words(value: unknown): string {
  if (Array.isArray(value)) return value.slice(0, 20).map(words).filter(Boolean).join(", ");
  if (typeof value !== "object" || value === null) return String(value ?? "");
  const fields = Object.entries(value)
    .slice(0, 20)
    .map(([name, field]) => [name, words(field)]);
  return fields
    .filter(([, text]) => text)
    .map((field) => field.join(": "))
    .join("; ");
}

/** Reads any task's JSON output as prose. The fields `summary`, `lessons` and `findings` keep their meaning. */
export function learningFrom(output: unknown): Pick<Learning, "outcome" | "lessons" | "findings"> {
  if (typeof output === "string" && /^\s*[[{]/.test(output)) {
    try {
      return learningFrom(JSON.parse(output));
    } catch {
      return { outcome: output };
    }
  }
  if (typeof output !== "object" || output === null || Array.isArray(output)) return { outcome: words(output) };
  const { summary, lessons, findings, ...rest } = output as Record<string, unknown>;
  const items = (value: unknown): string[] => [value].flat().map(words);
  return {
    outcome: [words(summary), words(rest)].filter(Boolean).join("\n"),
    lessons: items(lessons),
    findings: items(findings),
  };
}
