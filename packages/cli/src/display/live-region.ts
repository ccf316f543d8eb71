// The last lines of a terminal, drawn again and again. Between frames the cursor rests on an empty line above them. So
// the next frame finds its start although a resize has rewrapped the last one, or the terminal has echoed a key.

import type { WriteStream } from "node:tty";
import truncate from "cli-truncate";

const eraseLine = "\r\x1b[2K";
/** From the first column of the top line, some terminals would copy the screen to their history before erasing it. */
const eraseFromLine = `${eraseLine}\x1b[C\x1b[J\r`;
const [wrapOff, wrapOn] = ["\x1b[?7l", "\x1b[?7h"];
const frameMs = 120;

export interface Size {
  columns: number;
  rows: number;
}

/** The room that a frame has on standard error. */
export function frameSize(): Size {
  const { columns, rows } = process.stderr;
  return { columns: Math.max(1, (columns || 80) - 1), rows: Math.max(1, (rows || 24) - 2) };
}

export const fitLines = (lines: readonly string[], { columns }: Size): string[] =>
  lines.map((line) => truncate(line, columns));

/** Calls `before` ahead of each write to the stream, until the function that it gives is called. */
function intercept(stream: WriteStream, before: (chunk: string | Uint8Array) => void): () => void {
  const { write } = stream;
  stream.write = (...args: [string | Uint8Array]) => {
    before(args[0]);
    return write.apply(stream, args);
  };
  return () => {
    stream.write = write;
  };
}

/**
 * Shows what `frame` gives on standard error, until the function that it returns is called. Whatever else this process
 * writes to the terminal meanwhile goes above the frame.
 */
export function showLive(frame: (size: Size) => string[]): () => void {
  const write = process.stderr.write.bind(process.stderr);
  let [isDrawn, isMidLine] = [false, false];

  function draw(): void {
    const size = frameSize();
    const lines = fitLines(frame(size).slice(0, size.rows), size);
    const body = lines.map((line) => `${eraseLine}${line}\n`).join("");
    const back = `\x1b[${lines.length + 1}A`;
    // A terminal may give a character more columns than we count. With wrapping off, that costs no line.
    write(`${isMidLine ? "\n" : ""}${wrapOff}${eraseLine}\n${body}${eraseFromLine}${back}${wrapOn}`);
    [isDrawn, isMidLine] = [true, false];
  }

  function clear(): void {
    if (isDrawn) write(eraseFromLine);
    isDrawn = false;
  }

  function makeRoom(chunk: string | Uint8Array): void {
    if (chunk.length === 0) return;
    clear();
    const last = chunk.at(-1);
    isMidLine = last !== "\n" && last !== 10;
  }

  /** With no listener, the signal stops the process as usual. */
  function suspend(): void {
    clear();
    process.off("SIGTSTP", suspend);
    process.kill(process.pid, "SIGTSTP");
    process.on("SIGTSTP", suspend);
  }

  const terminals = [process.stdout, process.stderr].filter((stream) => stream.isTTY);
  const restorers = terminals.map((stream) => intercept(stream, makeRoom));
  const timer = setInterval(draw, frameMs).unref();
  process.on("exit", clear).on("SIGTSTP", suspend);
  return () => {
    clearInterval(timer);
    process.off("exit", clear).off("SIGTSTP", suspend);
    for (const restore of restorers) restore();
    clear();
    if (isMidLine) write("\n");
  };
}
