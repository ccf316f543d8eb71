import { labelledShapes, type Shape, unmistakableShapes } from "./secret-shapes.js";

/** What stands in the place of a secret. */
export const redactionMark = "[redacted]";

/** A shorter value turns up in ordinary text by chance. */
const shortest = 8;

type Span = [start: number, end: number];

/** The base64 of `value` at each of the three offsets that it can have in a longer text, such as `user:password`. */
function base64Forms(value: string): string[] {
  const bytes = Buffer.from(value);
  const within = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const forms = [bytes.toString("base64"), ...within];
  return [...forms, ...forms.map((form) => form.replaceAll("+", "-").replaceAll("/", "_"))];
}

/** The ways in which programs print a value. */
function formsOf(value: string): string[] {
  const inUrl = encodeURIComponent(Buffer.from(value).toString());
  const inForm = new URLSearchParams({ value }).toString().slice("value=".length);
  return [value, JSON.stringify(value).slice(1, -1), inUrl, inForm, ...base64Forms(value)];
}

function sharedLength(text: string, start: number, form: string): number {
  let length = 0;
  while (length < form.length && text[start + length] === form[length]) length++;
  return length;
}

function spansOfShapes(text: string, shapes: readonly Shape[]): Span[] {
  const spans: Span[] = [];
  for (const { pattern, hint, holds } of shapes) {
    if (hint && !hint.test(text)) continue;
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const secret = match.at(-1) as string;
      if (holds?.(secret) ?? true) spans.push([pattern.lastIndex - secret.length, pattern.lastIndex]);
    }
  }
  return spans;
}

/** Finds secrets in text: the values that it was told of, plain or encoded, and what has the shape of one. */
export class Redactor {
  /** Each form of each known value, by its first characters. */
  private readonly forms = new Map<string, Set<string>>();
  private starts: RegExp | undefined;
  private readonly shapes: readonly Shape[];

  /** With `prose`, it also finds the values that only a label gives away, as in `--password swordfish`. */
  constructor({ prose = false }: { prose?: boolean } = {}) {
    this.shapes = prose ? [...unmistakableShapes, ...labelledShapes] : unmistakableShapes;
  }

  /** Adds to the known values, and gives all the forms in which it will find them. */
  add(values: readonly string[]): string[] {
    const forms = values.filter((value) => value.length >= shortest).flatMap(formsOf);
    if (forms.length === 0) return forms;
    for (const form of forms) {
      const start = form.slice(0, shortest);
      this.forms.set(start, (this.forms.get(start) ?? new Set<string>()).add(form));
    }
    const literals = [...this.forms.keys()].map((start) => start.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    this.starts = new RegExp(literals.join("|"), "g");
    return forms;
  }

  /** The text with a mark in place of each secret. Secrets that overlap count as one. */
  replace(text: string, markFor: (secret: string) => string = () => redactionMark): string {
    if (text.length < shortest) return text;
    const spans = [...this.spansOfKnown(text), ...spansOfShapes(text, this.shapes)];
    if (spans.length === 0) return text;
    const merged: Span[] = [];
    for (const [start, end] of spans.sort(([one], [other]) => one - other)) {
      const last = merged.at(-1);
      if (last && start < last[1]) last[1] = Math.max(last[1], end);
      else merged.push([start, end]);
    }
    const parts = merged.map(
      ([start, end], index) => text.slice(merged[index - 1]?.[1] ?? 0, start) + markFor(text.slice(start, end)),
    );
    return parts.join("") + text.slice(merged.at(-1)?.[1]);
  }

  /** The start of a value counts too, where a program has shortened the value and put an ellipsis after it. */
  private spansOfKnown(text: string): Span[] {
    const { starts } = this;
    if (!starts) return [];
    const spans: Span[] = [];
    starts.lastIndex = 0;
    for (let match = starts.exec(text); match; match = starts.exec(text)) {
      for (const form of this.forms.get(match[0]) ?? []) {
        const end = match.index + sharedLength(text, match.index, form);
        const whole = end - match.index === form.length;
        if (whole || /^['"]?(…|\.\.\.)/.test(text.slice(end, end + 4))) spans.push([match.index, end]);
      }
      starts.lastIndex = match.index + 1;
    }
    return spans;
  }
}

/** Removes from prose each of the `known` credentials, and what looks like one. It can miss one that is not known. */
export function redact(text: string, known: readonly string[] = []): string {
  const redactor = new Redactor({ prose: true });
  redactor.add(known);
  return redactor.replace(text);
}
