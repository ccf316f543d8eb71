import { createHash } from "node:crypto";
import type { MemoryConfig } from "../policy.js";
import type { MemoryRecord } from "../store/contract.js";
import { redact } from "./redact.js";

/** What a finished task has to teach. */
export interface Learning {
  goal: string;
  outcome: string;
  lessons?: readonly string[];
  findings?: readonly string[];
  files?: readonly string[];
}

const sentencesOf = (text: string): string[] =>
  text.split(/\n|(?<=[.!?])\s+|(?<=[。！？])/).filter((part) => part.trim() !== "");

/** Equal for two spellings of one sentence, with or without the label that a digest or a block gives it. */
function essence(sentence: string): string {
  const unlabelled = sentence.replace(/^[\s-]*(?:\([^()]*\) )?(?:(?:Goal|Outcome): )?/, "");
  return unlabelled
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();
}

/** The sentences that memory has shown to a run. An agent that repeats one has learned nothing. */
export class Recalled {
  private readonly sentences = new Set<string>();

  add(text: string): void {
    for (const sentence of sentencesOf(text)) this.sentences.add(essence(sentence));
  }

  /** The text on one line, without the sentences that were recalled. */
  remove(text: string): string {
    const fresh = sentencesOf(text.replace(/<memory_context>.*?(<\/memory_context>|$)/gs, ""));
    return fresh
      .filter((sentence) => !this.sentences.has(essence(sentence)))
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

/** Credentials go first, since a cut could leave half of one that no pattern knows. */
function cleaner({ recalled = new Recalled(), secrets }: Learner): (text: string, maxLength: number) => string {
  return (text, maxLength) => shorten(recalled.remove(redact(text.slice(0, readLength), secrets)), maxLength);
}

/** An id from the content and the sorted tags, so that the same thing learned twice is one memory. */
export function contentId(kind: "digest" | "note", { text, tags }: { text: string; tags: readonly string[] }): string {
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

function recordOf(kind: "digest" | "note", text: string, { config: { bank, tags }, origin }: Learner): MemoryRecord {
  return { bank, id: contentId(kind, { text, tags }), text, tags, metadata: { ...origin, kind } };
}

/** A few lines of prose. Undefined when the task said nothing that memory had not told it. */
export function digestOf(learning: Learning, learner: Learner): MemoryRecord | undefined {
  const clean = cleaner(learner);
  const list = (title: string, items: readonly string[] = []): string[] => {
    const kept = [...new Set(items.slice(0, 50).map((item) => clean(item, 300)))].filter(Boolean).slice(0, 5);
    return kept.length > 0 ? [`${title}:`, ...kept.map((item) => `- ${item}`)] : [];
  };
  const outcome = clean(learning.outcome, 400);
  const news = [
    ...(outcome ? [`Outcome: ${outcome}`] : []),
    ...list("Lessons", learning.lessons),
    ...list("Findings", learning.findings),
  ];
  if (news.length === 0) return undefined;
  const asIs = cleaner({ ...learner, recalled: undefined });
  const files = asIs((learning.files ?? []).slice(0, 12).join(", "), 400);
  return recordOf(
    "digest",
    [`Goal: ${asIs(learning.goal, 300)}`, ...news, ...(files ? [`Files: ${files}`] : [])].join("\n"),
    learner,
  );
}

export const maxNoteLength = 2000;

/** What an agent asked to remember. Undefined when memory had told it that. */
export function noteOf(content: string, learner: Learner): MemoryRecord | undefined {
  const text = cleaner(learner)(content, maxNoteLength);
  return text ? recordOf("note", text, learner) : undefined;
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
