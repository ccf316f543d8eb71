import type { MeasuredFile } from "@espalier/trellis-ir";
import type { Spend } from "@espalier/trellis-runtime";
import colors from "picocolors";
import { oneLine, plain } from "./terminal.js";

export type Colors = ReturnType<typeof colors.createColors>;

export function colorsFor(stream: NodeJS.WriteStream): Colors {
  return colors.createColors(Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb");
}

export function duration(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

export function compact(amount: number): string {
  if (amount < 1000) return String(amount);
  return amount < 999_950 ? `${(amount / 1000).toFixed(1)}k` : `${(amount / 1e6).toFixed(1)}M`;
}

export function totalTokens(spend: Spend): number {
  return spend.inputTokens + spend.cachedInputTokens + spend.outputTokens;
}

/** Empty when no call had a price. A `+` marks a sum that leaves unpriced calls out. */
export function cost({ usd, unpricedCalls }: Spend): string {
  if (usd === 0) return "";
  return `$${usd.toFixed(usd < 0.01 ? 4 : 2)}${unpricedCalls > 0 ? "+" : ""}`;
}

/** Such as `12.4k tokens, $0.31`. Empty when nothing was reported. */
export function briefSpend(spend: Spend): string {
  return [totalTokens(spend) > 0 && `${compact(totalTokens(spend))} tokens`, cost(spend)].filter(Boolean).join(", ");
}

export const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`.trimEnd());
export const prose = (text: string): string[] => plain(text).trim().split("\n");

/** Aligns the columns of plain cells. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

export function fileLines(files: readonly MeasuredFile[]): string[] {
  return table(
    files.map((file) => [
      file.status,
      oneLine(file.path, 1000),
      file.binary ? "binary" : `+${file.added} -${file.removed}`,
    ]),
  );
}

/** A command line that a POSIX shell reads back as exactly these words. */
export function shellLine(words: readonly string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}
