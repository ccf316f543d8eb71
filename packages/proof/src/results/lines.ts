import { createReadStream } from "node:fs";

const MAX_LINE_CHARACTERS = 256 * 1024;

/** Cuts a stream of text into lines, without their line ends. A very long line keeps only its start. */
export class LineSplitter {
  private line = "";

  constructor(private readonly onLine: (line: string) => void) {}

  write(text: string): void {
    for (const [at, part] of text.split("\n").entries()) {
      if (at > 0) this.flush();
      if (this.line.length < MAX_LINE_CHARACTERS) this.line += part;
    }
  }

  end(): void {
    if (this.line) this.flush();
  }

  private flush(): void {
    this.onLine(this.line.endsWith("\r") ? this.line.slice(0, -1) : this.line);
    this.line = "";
  }
}

export async function readLines(path: string, onLine: (line: string) => void): Promise<void> {
  const lines = new LineSplitter(onLine);
  for await (const text of createReadStream(path, "utf8")) lines.write(text);
  lines.end();
}

/** The object on a line of JSON, or undefined for any other line, such as one that was cut short. */
export function objectOn<Shape>(line: string): Partial<Shape> | undefined {
  try {
    return line.startsWith("{") ? JSON.parse(line) : undefined;
  } catch {
    return undefined;
  }
}

/** A copy of a part of a string. The part itself would keep the whole string, such as a chunk of output, in memory. */
export const detached = (text: string): string => Buffer.from(text).toString();

// biome-ignore lint/suspicious/noControlCharactersInRegex: colours start with the escape character
export const withoutColours = (text: string): string => text.replace(/\x1b\[[\d;]{0,32}[A-Za-z]/g, "");

const EXCERPT_HALF = 900;

/** The start and the end of some lines, short enough for a message. */
export class Excerpt {
  private head = "";
  private tail = "";
  private cut = false;

  add(line: string): void {
    const text = `${detached(line.slice(0, EXCERPT_HALF))}\n`;
    if (!this.tail && this.head.length + text.length <= EXCERPT_HALF + 1) this.head += text;
    else this.tail += text;
    if (this.tail.length <= EXCERPT_HALF + 1) return;
    this.tail = this.tail.slice(-EXCERPT_HALF - 1);
    this.cut = true;
  }

  toString(): string {
    return `${this.head}${this.cut ? "…\n" : ""}${this.tail}`.trim();
  }
}

/** Reads what a program printed, line by line. */
export interface OutputReader<Result> {
  read(line: string): void;
  finish(): Result;
}
