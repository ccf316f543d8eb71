import { Console } from "node:console";
import { stripVTControlCharacters } from "node:util";

const pipe = new AbortController();

/** Fires when the reader of standard output or standard error has gone. */
export const pipeClosed: AbortSignal = pipe.signal;

export function surviveClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => pipe.abort());
}

export async function flushStreams(): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
}

/** Whether standard error is a terminal on which lines can be drawn again. */
export function canRedraw(): boolean {
  return Boolean(process.stderr.isTTY) && process.stderr.rows > 4 && process.env.TERM !== "dumb";
}

/** Text that cannot move the cursor, recolour or reorder what a terminal shows. Newlines and tabs stay. */
export function plain(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n?/g, "\n")
    .replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
}

/** Plain text on one line, so that it cannot pass for a line of ours. */
export function oneLine(text: string, maxLength = 200): string {
  const line = plain(text.slice(0, maxLength * 8))
    .replace(/\s+/g, " ")
    .trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).replace(/\p{Cs}$/u, "")}…` : line;
}

/** For text whose foreign parts have been through `plain`. */
export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printNote(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

/** A line of a command that runs for hours, with the time. */
export function logLine(text: string): void {
  printNote(`${new Date().toISOString()} ${oneLine(text, 1000)}`);
}

export function printWarning(text: string): void {
  printNote(`warning: ${text}`);
}

/** Standard output is for the result alone, whatever a config, workflow or agent logs. */
export function reserveStdout(): void {
  globalThis.console = new Console(process.stderr);
}

export function printError(text: string): void {
  printNote(`error: ${text}`);
}

export function printJson(value: unknown, { indent = 2 } = {}): void {
  // JSON leaves these control characters raw, and terminals obey them.
  print(
    JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`),
  );
}
