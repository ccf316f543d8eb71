import { constants } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { isWithin } from "@espalier/workspace";
import { ToolProblem } from "../tools/task-tools.js";
import type { Disk, Files } from "./disk.js";

/** The most characters in one tool result. */
export const MAX_RESULT = 24_000;
const MAX_FILE_BYTES = 16 * 2 ** 20;
const MAX_LISTED = 400;

const isFile = ({ mode }: { mode: number }): boolean => (mode & constants.S_IFMT) === constants.S_IFREG;
const isFolder = ({ mode }: { mode: number }): boolean => (mode & constants.S_IFMT) === constants.S_IFDIR;

/** Resolves the links in the part of the path that exists. A link that points nowhere is an error. */
async function realLocation(disk: Disk, path: string): Promise<string> {
  const exists = await disk.lstat(path).catch(() => undefined);
  return exists ? disk.realpath(path) : join(await realLocation(disk, dirname(path)), basename(path));
}

/** The real path, which is inside the worktree. Tools run one at a time, so no link can change before it is used. */
export async function inside({ root, dir, disk }: Files, path: string): Promise<string> {
  const real = await realLocation(disk, resolve(dir, path));
  if (!isWithin(root, real)) throw new ToolProblem(`${path} is outside the worktree.`);
  if (relative(root, real).toLowerCase().split("/").includes(".git")) throw new ToolProblem(`${path} belongs to git.`);
  return real;
}

async function readText({ disk }: Files, file: string): Promise<string> {
  const info = await disk.lstat(file);
  if (!isFile(info)) throw new ToolProblem("That is not a file. Use list for a folder.");
  if (info.size > MAX_FILE_BYTES) throw new ToolProblem("The file is over 16 MB. Use search or the shell.");
  const bytes = await disk.readFile(file);
  const text = bytes.toString();
  if (bytes.includes(0) || !Buffer.from(text).equals(bytes)) throw new ToolProblem("The file is not UTF-8 text.");
  return text;
}

export async function readLines(
  files: Files,
  { path, fromLine, lines }: { path: string; fromLine?: number | null; lines?: number | null },
): Promise<string> {
  const all = (await readText(files, await inside(files, path))).split(/(?<=\n)/);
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
export async function listFolder(files: Files, { path }: { path?: string | null }): Promise<string> {
  const folders = [await inside(files, path ?? ".")];
  const found: string[] = [];
  for (const folder of folders) {
    for (const name of await files.disk.readdir(folder)) {
      if (name === ".git") continue;
      if (found.length === MAX_LISTED) return [...found.sort(), "[more entries: list a subfolder]"].join("\n");
      const full = join(folder, name);
      const hasEntries = await files.disk.lstat(full).then(isFolder, () => false);
      found.push(relative(files.dir, full) + (hasEntries ? "/" : ""));
      if (hasEntries && !/^(node_modules$|\.)/.test(name)) folders.push(full);
    }
  }
  return found.sort().join("\n");
}

export async function writeText(files: Files, { path, text }: { path: string; text: string }): Promise<string> {
  const file = await inside(files, path);
  const existing = await files.disk.lstat(file).catch(() => undefined);
  if (existing && !isFile(existing)) throw new ToolProblem(`${path} is not a file.`);
  await files.disk.mkdir(dirname(file), { recursive: true });
  await files.disk.writeFile(file, text);
  return `Wrote ${path}.`;
}

export async function replaceText(
  files: Files,
  { path, oldText, newText }: { path: string; oldText: string; newText: string },
): Promise<string> {
  const file = await inside(files, path);
  const text = await readText(files, file);
  const usesCrlf = text.includes("\r\n") && !/(?<!\r)\n/.test(text);
  const adapt = (part: string): string => (usesCrlf ? part.replace(/\r?\n/g, "\r\n") : part);
  const wanted = adapt(oldText);
  const at = text.indexOf(wanted);
  if (at === -1) throw new ToolProblem(`oldText is not in ${path}. Read the file and copy it exactly.`);
  if (text.includes(wanted, at + 1)) throw new ToolProblem("oldText occurs more than once. Include more lines.");
  await files.disk.writeFile(file, text.slice(0, at) + adapt(newText) + text.slice(at + wanted.length));
  return `Edited ${path}.`;
}
