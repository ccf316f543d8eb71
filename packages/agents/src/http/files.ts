import { lstat, mkdir, readdir, readFile, realpath, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { isWithin } from "@espalier/workspace";
import type { Worktree } from "../request.js";
import { ToolProblem } from "../tools/task-tools.js";

/** The most characters in one tool result. */
export const MAX_RESULT = 24_000;
const MAX_FILE_BYTES = 16 * 2 ** 20;
const MAX_LISTED = 400;

/** Resolves the links in the part of the path that exists. A link that points nowhere is an error. */
async function realLocation(path: string): Promise<string> {
  const exists = await lstat(path).catch(() => undefined);
  return exists ? realpath(path) : join(await realLocation(dirname(path)), basename(path));
}

/** The real path, which is inside the worktree. Tools run one at a time, so no link can change before it is used. */
export async function inside({ root, dir }: Worktree, path: string): Promise<string> {
  const real = await realLocation(resolve(dir, path));
  if (!isWithin(root, real)) throw new ToolProblem(`${path} is outside the worktree.`);
  if (relative(root, real).toLowerCase().split("/").includes(".git")) throw new ToolProblem(`${path} belongs to git.`);
  return real;
}

async function readText(file: string): Promise<string> {
  const info = await stat(file);
  if (!info.isFile()) throw new ToolProblem("That is not a file. Use list for a folder.");
  if (info.size > MAX_FILE_BYTES) throw new ToolProblem("The file is over 16 MB. Use search or the shell.");
  const bytes = await readFile(file);
  const text = bytes.toString();
  if (bytes.includes(0) || !Buffer.from(text).equals(bytes)) throw new ToolProblem("The file is not UTF-8 text.");
  return text;
}

export async function readLines(
  worktree: Worktree,
  { path, fromLine, lines }: { path: string; fromLine?: number | null; lines?: number | null },
): Promise<string> {
  const all = (await readText(await inside(worktree, path))).split(/(?<=\n)/);
  const first = (fromLine ?? 1) - 1;
  if (first >= all.length) throw new ToolProblem(`The file has ${all.length} lines.`);
  const room = MAX_RESULT - 100;
  let [shown, next] = ["", first];
  for (const line of all.slice(first, lines ? first + lines : undefined)) {
    if (shown && shown.length + line.length > room) break;
    shown += line.length > room ? `${line.slice(0, room)} [line cut]\n` : line;
    next++;
  }
  return next < all.length ? `${shown}[${all.length - next} more lines, from line ${next + 1}]` : shown;
}

/** Breadth first, so that a long listing loses only its deepest entries. Links are not followed. */
export async function listFolder(worktree: Worktree, { path }: { path?: string | null }): Promise<string> {
  const folders = [await inside(worktree, path ?? ".")];
  const found: string[] = [];
  for (const folder of folders) {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (entry.name === ".git") continue;
      if (found.length === MAX_LISTED) return [...found.sort(), "[more entries: list a subfolder]"].join("\n");
      const full = join(folder, entry.name);
      found.push(relative(worktree.dir, full) + (entry.isDirectory() ? "/" : ""));
      if (entry.isDirectory() && !/^(node_modules$|\.)/.test(entry.name)) folders.push(full);
    }
  }
  return found.sort().join("\n");
}

export async function writeText(worktree: Worktree, { path, text }: { path: string; text: string }): Promise<string> {
  const file = await inside(worktree, path);
  const existing = await stat(file).catch(() => undefined);
  if (existing && !existing.isFile()) throw new ToolProblem(`${path} is not a file.`);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text);
  return `Wrote ${path}.`;
}

export async function replaceText(
  worktree: Worktree,
  { path, oldText, newText }: { path: string; oldText: string; newText: string },
): Promise<string> {
  const file = await inside(worktree, path);
  const text = await readText(file);
  const usesCrlf = text.includes("\r\n") && !/(?<!\r)\n/.test(text);
  const adapt = (part: string): string => (usesCrlf ? part.replace(/\r?\n/g, "\r\n") : part);
  const wanted = adapt(oldText);
  const at = text.indexOf(wanted);
  if (at === -1) throw new ToolProblem(`oldText is not in ${path}. Read the file and copy it exactly.`);
  if (text.includes(wanted, at + 1)) throw new ToolProblem("oldText occurs more than once. Include more lines.");
  await writeFile(file, text.slice(0, at) + adapt(newText) + text.slice(at + wanted.length));
  return `Edited ${path}.`;
}
