import { WorkspaceError } from "../errors.js";

export const MAX_LINE_BYTES = 32 * 1024 * 1024;

/** Keeps the last `limit` bytes of a stream. */
export class Tail {
  readonly #limit: number;
  #chunks: Buffer[] = [];
  #held = 0;
  #seen = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get truncated(): boolean {
    return this.#seen > this.#limit;
  }

  push(text: string): void {
    const chunk = Buffer.from(text);
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    this.#seen += chunk.length;
    if (this.#held > 2 * this.#limit) {
      const kept = this.#last();
      this.#chunks = [kept];
      this.#held = kept.length;
    }
  }

  /** Never starts in the middle of a character. */
  text(): string {
    const bytes = this.#last();
    const start = bytes.findIndex((byte) => (byte & 0xc0) !== 0x80);
    return start < 0 ? "" : bytes.toString("utf8", start);
  }

  #last(): Buffer {
    return Buffer.concat(this.#chunks).subarray(Math.max(0, this.#held - this.#limit));
  }
}

/** Cuts text into lines, without their `\n` or `\r\n`. Throws `line_too_long` rather than grow without bound. */
export class LineSplitter {
  readonly #onLine: (line: string) => void;
  #pending = "";
  #bytes = 0;

  constructor(onLine: (line: string) => void) {
    this.#onLine = onLine;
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
    if (this.#bytes > MAX_LINE_BYTES) {
      throw new WorkspaceError(
        "line_too_long",
        `The process printed a line of more than ${MAX_LINE_BYTES / 2 ** 20} MiB and was stopped. ` +
          "Have it write large results to a file.",
      );
    }
    this.#pending += text;
  }

  #emit(): void {
    const line = this.#pending;
    this.#pending = "";
    this.#bytes = 0;
    this.#onLine(line.endsWith("\r") ? line.slice(0, -1) : line);
  }
}
