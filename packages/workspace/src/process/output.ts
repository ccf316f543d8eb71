import { WorkspaceError } from "../errors.js";

const MAX_LINE_BYTES = 32 * 1024 * 1024;

/** Keeps the last `limit` bytes of a stream, in one buffer however small its pieces are. */
export class Tail {
  readonly #limit: number;
  #buffer = Buffer.alloc(0);
  #held = 0;
  #seen = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get truncated(): boolean {
    return this.#seen > this.#limit;
  }

  push(text: string): void {
    const size = Buffer.byteLength(text);
    if (this.#held + size > this.#buffer.length) {
      const kept = this.#last();
      this.#buffer = Buffer.allocUnsafe(2 * (kept.length + size));
      this.#held = kept.copy(this.#buffer);
    }
    this.#held += this.#buffer.write(text, this.#held);
    this.#seen += size;
  }

  /** Never starts in the middle of a character. */
  text(): string {
    const bytes = this.#last();
    const start = bytes.findIndex((byte) => (byte & 0xc0) !== 0x80);
    return start < 0 ? "" : bytes.toString("utf8", start);
  }

  #last(): Buffer {
    return this.#buffer.subarray(Math.max(0, this.#held - this.#limit), this.#held);
  }
}

/** The error for a process that is stopped for what it printed. */
export function tooMuchOutput(what: "a line of more than" | "more than", bytes: number): WorkspaceError {
  const message = `The process printed ${what} ${bytes / 2 ** 20} MiB and was stopped. Have it write large results to a file.`;
  return new WorkspaceError("output_too_large", message);
}

/**
 * Cuts text into lines, without their `\n` or `\r\n`. Rather than grow without bound it throws `output_too_large`, or
 * with `cutLongLines` delivers only the start of such a line.
 */
export class LineSplitter {
  readonly #onLine: (line: string) => void;
  readonly #cutLongLines: boolean;
  #pending = "";
  #bytes = 0;

  constructor(onLine: (line: string) => void, { cutLongLines = false }: { cutLongLines?: boolean } = {}) {
    this.#onLine = onLine;
    this.#cutLongLines = cutLongLines;
  }

  push(text: string): void {
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      this.#append(text.slice(start, end));
      this.#emit();
      start = end + 1;
    }
    this.#append(text.slice(start));
  }

  /** Delivers a last line that has no line end. */
  end(): void {
    if (this.#pending) this.#emit();
  }

  #append(text: string): void {
    this.#bytes += Buffer.byteLength(text);
    if (this.#bytes <= MAX_LINE_BYTES) this.#pending += text;
    else if (!this.#cutLongLines) throw tooMuchOutput("a line of more than", MAX_LINE_BYTES);
  }

  #emit(): void {
    const line = this.#pending;
    this.#pending = "";
    this.#bytes = 0;
    this.#onLine(line.endsWith("\r") ? line.slice(0, -1) : line);
  }
}
