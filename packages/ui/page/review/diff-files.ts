// Turns a patch into the files and the blocks of lines that the page draws.

import { type ChangeData, type DiffType, type HunkData, parseDiff } from "react-diff-view";

export interface DiffFile {
  /** Its place in the patch. A file that became a link is there twice. */
  index: number;
  /** From the top of the repository. */
  path: string;
  /** From the run's folder, as agents and the proof name it. */
  localPath: string;
  type: DiffType;
  hunks: HunkData[];
  added: number;
  removed: number;
  /** What its lines do not show, such as a new mode. */
  notes: string[];
  /** Its part of the patch. */
  text: string;
}

export type Layout = "unified" | "split";

/** Lines that are drawn together, once they come near the view. */
export interface Block {
  /** The whole hunk, and this block's part of it. */
  hunk: HunkData;
  changes: ChangeData[];
  rows: number;
  opensHunk: boolean;
}

const rowsInBlock = 30;

/** Without renames the header names one path twice. The parser's own reading fails on spaces and quotes. */
function pathOf(header: string): string {
  const names = header.slice("diff --git ".length);
  const first = names.slice(0, (names.length - 1) / 2);
  return first.startsWith('"') ? first.slice(3, -1).replace(/\\(["\\])/g, "$1") : first.slice(2);
}

function below(folder: string, path: string): string {
  const [from, to] = [folder.split("/").filter(Boolean), path.split("/")];
  while (from.length > 0 && from[0] === to[0]) for (const parts of [from, to]) parts.shift();
  return [...from.map(() => ".."), ...to].join("/");
}

function readFile(text: string, index: number, folder: string): DiffFile {
  const { hunks = [], oldEndingNewLine, newEndingNewLine } = parseDiff(text)[0] ?? {};
  const [head = ""] = text.split("\n@@", 1);
  const path = pathOf(head.split("\n", 1)[0] ?? "");
  const count = (type: ChangeData["type"]): number =>
    hunks.reduce((sum, { changes }) => sum + changes.filter((change) => change.type === type).length, 0);
  const [, oldMode, newMode] = /^old mode (\d+)\nnew mode (\d+)$/m.exec(head) ?? [];
  const type = /^new file/m.test(head) ? "add" : /^deleted file/m.test(head) ? "delete" : "modify";
  const notes = [
    newMode && `Its mode changed from ${oldMode} to ${newMode}.`,
    /^new file mode 120000/m.test(head) && "It is a symbolic link.",
    /^new file mode 100755/m.test(head) && "It is executable.",
    /^Binary files/m.test(head) ? "It is a binary file." : hunks.length === 0 && !newMode && "It is empty.",
    oldEndingNewLine && !newEndingNewLine && "It ends without a newline.",
    type === "modify" && !oldEndingNewLine && newEndingNewLine && "It now ends with a newline.",
  ].filter((note) => typeof note === "string");
  const [added, removed] = [count("insert"), count("delete")];
  return { index, path, localPath: below(folder, path), type, hunks, added, removed, notes, text };
}

export function filesOf({ text, folder }: { text: string; folder: string }): DiffFile[] {
  return text ? text.split(/^(?=diff --git )/m).map((part, index) => readFile(part, index, folder)) : [];
}

export function sizeOf(files: readonly Pick<DiffFile, "added" | "removed">[]): { added: number; removed: number } {
  const sum = (side: "added" | "removed"): number => files.reduce((total, file) => total + file[side], 0);
  return { added: sum("added"), removed: sum("removed") };
}

/** The line's number in the new file, or for a removed line in the old one. */
export const lineOf = (change: ChangeData): number =>
  change.type === "normal" ? change.newLineNumber : change.lineNumber;

/** Each unchanged line alone, and each run of removed lines with the added ones that follow it. */
export function stretchesOf(changes: readonly ChangeData[]): Record<ChangeData["type"], ChangeData[]>[] {
  const stretches: Record<ChangeData["type"], ChangeData[]>[] = [];
  for (const [at, change] of changes.entries()) {
    const before = changes[at - 1]?.type ?? "normal";
    if (change.type === "normal" || before === "normal" || (before === "insert" && change.type === "delete"))
      stretches.push({ normal: [], delete: [], insert: [] });
    stretches.at(-1)?.[change.type].push(change);
  }
  return stretches;
}

function rowsOf({ changes }: HunkData, layout: Layout): ChangeData[][] {
  if (layout === "unified") return changes.map((change) => [change]);
  return stretchesOf(changes).flatMap(({ normal, delete: removed, insert: added }) =>
    Array.from({ length: Math.max(normal.length, removed.length, added.length) }, (_, at) =>
      [normal[at], removed[at], added[at]].filter((change) => change !== undefined),
    ),
  );
}

export function blocksOf({ hunks }: DiffFile, layout: Layout): Block[] {
  return hunks.flatMap((hunk) => {
    const rows = rowsOf(hunk, layout);
    return Array.from({ length: Math.ceil(rows.length / rowsInBlock) }, (_, at) => {
      const own = rows.slice(at * rowsInBlock, (at + 1) * rowsInBlock);
      return { hunk, changes: own.flat(), rows: own.length, opensHunk: at === 0 };
    });
  });
}
