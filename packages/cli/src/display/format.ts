import type { MeasuredFile } from "@espalier/trellis-ir";
import { visibleName } from "@espalier/trellis-runtime/projection";
import colors from "picocolors";
import { oneLine, plain } from "./terminal.js";

export { shellLine } from "@espalier/trellis-runtime/projection";

export type Colors = ReturnType<typeof colors.createColors>;

export function colorsFor(stream: NodeJS.WriteStream): Colors {
  return colors.createColors(Boolean(stream.isTTY) && !process.env.NO_COLOR && process.env.TERM !== "dumb");
}

export const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`.trimEnd());
export const prose = (text: string): string[] => plain(text).trim().split("\n");

/** A titled part of a report. One without lines is left out. */
export type Section = [title: string, lines: string[]];

/** The first lines, and a count of the rest. */
export function first(lines: string[], most: number): string[] {
  return lines.length > most ? [...lines.slice(0, most), `and ${lines.length - most} more`] : lines;
}

export function bullets(items: readonly string[] = []): string[] {
  return first(
    items.map((item) => `- ${oneLine(item, 1200)}`),
    10,
  );
}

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
      visibleName(file.path),
      file.binary ? "binary" : `+${file.added} -${file.removed}`,
    ]),
  );
}

/** Each section as its title over its indented lines. */
export function renderSections(sections: readonly Section[], { bold }: Colors): string[] {
  return sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => [bold(title), ...indent(lines)].join("\n"));
}
