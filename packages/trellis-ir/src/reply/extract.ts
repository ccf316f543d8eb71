import type { Diagnostic, DiagnosticCode } from "../diagnostic.js";
import { isRecord } from "./shape.js";
import { excessOf, excessOfSize } from "./size.js";

/** What an agent gave back. */
export interface RawReply {
  output?: unknown;
  text?: string;
  /** Only `admitReply` sets `too_large`. */
  stopped?: "cut_off" | "refused" | "too_large";
}

export type Extracted = { ok: true; value: unknown } | { ok: false; diagnostic: Diagnostic; raw: string };

export interface ExtractOptions {
  /** Keys that the wanted object has. Objects in the prose with none of them, such as quoted config, are passed over. */
  keys?: readonly string[];
  /** Look for an array rather than an object. */
  array?: boolean;
}

const sampleLength = 2000;
const maxCandidates = 1000;

interface Span {
  text: string;
  /** The text ended inside it. */
  open: boolean;
  /** The limit that it is past. Such a span is never parsed. */
  excess: string | undefined;
}

/** From the bracket at `start` to where it closes. A code fence outside a string also ends it, as malformed JSON. */
function spanAt(text: string, start: number): Span {
  const size = { values: 1, nesting: 0 };
  let depth = 0;
  let inString = false;
  let end: number | undefined;
  for (let at = start; at < text.length && end === undefined; at++) {
    const char = text[at];
    if (inString) {
      if (char === "\\") at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "{" || char === "[") size.nesting = Math.max(size.nesting, ++depth);
    else if ((char === "}" || char === "]") && --depth === 0) end = at + 1;
    else if (char === ",") size.values++;
    else if (char === "`") end = at;
  }
  return { text: text.slice(start, end), open: end === undefined, excess: excessOfSize(size) };
}

function findSpans(text: string, array: boolean): Span[] {
  const opener = array ? /(?<![\w\]])\[\s*(?:[[\]{"\d-]|true|false|null|$)/g : /\{\s*(?:"|$)/g;
  const spans: Span[] = [];
  for (let found = opener.exec(text); found && spans.length <= maxCandidates; found = opener.exec(text)) {
    const span = spanAt(text, found.index);
    spans.push(span);
    opener.lastIndex = found.index + span.text.length;
  }
  return spans;
}

function parseJson(text: string): { value: unknown } | { error: string } {
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    return { error: (error as Error).message };
  }
}

const holdsInfinity = (value: unknown): boolean =>
  typeof value === "object"
    ? Object.values(value ?? {}).some(holdsInfinity)
    : value === Infinity || value === -Infinity;

/** `1e999` parses, but would be stored as null. */
const excessOfValue = (value: unknown): string | undefined =>
  excessOf(value) ?? (holdsInfinity(value) ? "holds a number that is too large for JSON" : undefined);

const withSortedKeys = (_key: string, part: unknown): unknown =>
  isRecord(part) ? Object.fromEntries(Object.entries(part).sort(([one], [other]) => (one < other ? -1 : 1))) : part;

/** Equal for two spellings of one value, so a reply that repeats itself does not compete with itself. */
function canonical(text: string): string {
  const parsed = parseJson(text);
  return "value" in parsed ? JSON.stringify(parsed.value, withSortedKeys) : text;
}

const refusalOpening =
  /\bI(?: a|['’])m (?:unable|not able) to (?:help|assist|comply|do)|\bI (?:can['’]?t|cannot|won['’]t|will not|must decline to) (?:help|assist|comply|provide|continue|do)|\bI (?:must )?(?:decline|refuse)\b/i;

type Failure = [code: DiagnosticCode, message: string, fix: string];

const onlyJson = "Reply with exactly one JSON value in the given format.";
const cutOff: Failure = ["cut_off", "The reply ends before its JSON does.", "Send it again, shorter and whole."];
const refusal: Failure = ["refusal", "The model declined to answer.", "If the work cannot be done, say so in JSON."];
const smaller = "Send a smaller one.";
const tooLarge = (what: string): Failure => ["reply_too_large", `The reply ${what}.`, smaller];

function whyNoJson(text: string, stopped: RawReply["stopped"]): Failure {
  if (stopped === "cut_off") return cutOff;
  if (text === "") return ["empty_reply", "The reply is empty.", onlyJson];
  return refusalOpening.test(text.slice(0, 400)) ? refusal : ["no_json", "The reply holds no JSON.", onlyJson];
}

function search(text: string, stopped: RawReply["stopped"], options: ExtractOptions): { value: unknown } | Failure {
  if (stopped === "refused") return refusal;
  if (stopped === "too_large") return ["reply_too_large", text.split("\n", 1)[0] ?? "", smaller];
  const tooLong = excessOfSize({ characters: text.length });
  if (tooLong) return tooLarge(tooLong);
  const bare = (/^```\w*\s(.*)```$/s.exec(text)?.[1] ?? text).trim();
  const opening = /^[[{]/.test(bare) ? spanAt(bare, 0) : undefined;
  if (opening?.excess) return tooLarge(opening.excess);
  const whole = parseJson(bare);
  if ("value" in whole) return whole;

  const spans = findSpans(text, options.array ?? false);
  if (spans.length > maxCandidates) return tooLarge(`holds more than ${maxCandidates} JSON values`);
  const marked = spans.filter((span) => options.keys?.some((key) => span.text.includes(JSON.stringify(key))));
  const candidates = marked.length > 0 ? marked : spans;
  if (candidates.some((span) => span.open)) return cutOff;
  const excess = candidates.find((span) => span.excess)?.excess;
  if (excess) return tooLarge(excess);
  const [first, ...others] = new Set(candidates.map((span) => span.text));
  if (first === undefined) return whyNoJson(text, stopped);
  const meant = others.length > 0 ? canonical(first) : first;
  if (others.some((other) => canonical(other) !== meant)) {
    return ["competing_objects", "The reply holds several different JSON values.", onlyJson];
  }
  const parsed = parseJson(first);
  return "value" in parsed ? parsed : ["invalid_json", `The JSON does not parse: ${parsed.error}.`, onlyJson];
}

/**
 * Finds the one JSON value of a reply, whether it is bare, in a code fence or among sentences. It never guesses
 * between two and never completes a broken one. Time is linear in the length of the text.
 */
export function extractJson({ output, text = "", stopped }: RawReply, options: ExtractOptions = {}): Extracted {
  const raw = typeof output === "string" ? output : text;
  const structured = output !== undefined && output !== null && typeof output !== "string";
  let found = structured ? { value: output } : search(raw.trim(), stopped, options);
  const excess = "value" in found && excessOfValue(found.value);
  if (excess) found = tooLarge(excess);
  if ("value" in found) return { ok: true, value: found.value };
  const [code, message, fix] = found;
  return { ok: false, raw, diagnostic: { code, path: "", message, fix } };
}

/** The reply if it is fit to store. One that is past a limit becomes a note and its start, which `extractJson` rejects. */
export function admitReply(reply: RawReply): RawReply {
  const given = reply.output ?? reply.text;
  const excess = excessOfValue(given);
  if (!excess) return reply;
  const start = typeof given === "string" ? `\nIt began: ${given.slice(0, sampleLength)}` : "";
  return { text: `The reply ${excess}.${start}`, stopped: "too_large" };
}
