import type { Diagnostic, DiagnosticCode } from "../diagnostic.js";

/** What an agent gave back. */
export interface RawReply {
  output?: unknown;
  text?: string;
  stopped?: "cut_off" | "refused";
}

export type Extracted = { ok: true; value: unknown } | { ok: false; diagnostic: Diagnostic; raw: string };

export interface ExtractOptions {
  /** Keys that the wanted object has. Objects in the prose with none of them, such as quoted config, are passed over. */
  keys?: readonly string[];
  /** Look for an array rather than an object. */
  array?: boolean;
}

export const maxReplyLength = 16 * 1024 * 1024;
export const maxReplyNesting = 128;
const maxCandidates = 1000;

interface Span {
  text: string;
  /** The text ended inside it. */
  open: boolean;
}

/** Where the bracket at `start` closes. A code fence outside a string also ends it, as malformed JSON. */
function spanEnd(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (inString) {
      if (char === "\\") at++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "{" || char === "[") depth++;
    else if ((char === "}" || char === "]") && --depth === 0) return at + 1;
    else if (char === "`") return at;
  }
  return undefined;
}

function findSpans(text: string, array: boolean): Span[] {
  const opener = array ? /(?<![\w\]])\[\s*(?:[[\]{"\d-]|true|false|null|$)/g : /\{\s*(?:"|$)/g;
  const spans: Span[] = [];
  for (let found = opener.exec(text); found && spans.length <= maxCandidates; found = opener.exec(text)) {
    const end = spanEnd(text, found.index);
    spans.push({ text: text.slice(found.index, end), open: end === undefined });
    if (end === undefined) break;
    opener.lastIndex = end;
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

function isTooNested(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth >= maxReplyNesting || Object.values(value).some((child) => isTooNested(child, depth + 1));
}

/** Equal for two spellings of one value, so a reply that repeats itself does not compete with itself. */
function canonical(text: string): string {
  const parsed = parseJson(text);
  return "value" in parsed && !isTooNested(parsed.value) ? JSON.stringify(parsed.value) : text;
}

const refusalOpening =
  /\bI(?: a|['’])m (?:unable|not able) to (?:help|assist|comply|do)|\bI (?:can['’]?t|cannot|won['’]t|will not|must decline to) (?:help|assist|comply|provide|continue|do)|\bI (?:must )?(?:decline|refuse)\b/i;

type Failure = [code: DiagnosticCode, message: string, fix: string];

const onlyJson = "Reply with exactly one JSON value in the given format.";
const cutOff: Failure = ["cut_off", "The reply ends before its JSON does.", "Send it again, shorter and whole."];
const refusal: Failure = ["refusal", "The model declined to answer.", "If the work cannot be done, say so in JSON."];
const tooLarge = (what: string): Failure => ["reply_too_large", `The reply ${what}.`, "Send a smaller one."];

function whyNoJson(text: string, stopped: RawReply["stopped"]): Failure {
  if (stopped === "cut_off") return cutOff;
  if (text === "") return ["empty_reply", "The reply is empty.", onlyJson];
  return refusalOpening.test(text.slice(0, 400)) ? refusal : ["no_json", "The reply holds no JSON.", onlyJson];
}

function search(text: string, stopped: RawReply["stopped"], options: ExtractOptions): { value: unknown } | Failure {
  if (stopped === "refused") return refusal;
  if (text.length > maxReplyLength) return tooLarge(`is longer than ${maxReplyLength} characters`);
  const whole = parseJson(/^```\w*\s(.*)```$/s.exec(text)?.[1] ?? text);
  if ("value" in whole) return whole;

  const spans = findSpans(text, options.array ?? false);
  if (spans.length > maxCandidates) return tooLarge(`holds more than ${maxCandidates} JSON values`);
  const marked = spans.filter((span) => options.keys?.some((key) => span.text.includes(JSON.stringify(key))));
  const candidates = marked.length > 0 ? marked : spans;
  if (candidates.some((span) => span.open)) return cutOff;
  const distinct = new Set(candidates.map((span) => canonical(span.text)));
  if (distinct.size > 1) {
    return ["competing_objects", `The reply holds ${distinct.size} different JSON values.`, onlyJson];
  }
  if (!candidates[0]) return whyNoJson(text, stopped);
  const parsed = parseJson(candidates[0].text);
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
  if ("value" in found && isTooNested(found.value)) found = tooLarge(`nests more than ${maxReplyNesting} levels`);
  if ("value" in found) return { ok: true, value: found.value };
  const [code, message, fix] = found;
  return { ok: false, raw, diagnostic: { code, path: "", message, fix } };
}
