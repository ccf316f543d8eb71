// The commits of the user's repository, as git tells of them.

import { posix } from "node:path";
import type { FileChange, Workspace } from "@espalier/workspace";
import { folderOf, readGit } from "../git.js";

export interface Commit {
  id: string;
  parents: string[];
  /** When it was committed, but always after its parents, whatever the clocks said. */
  timeMs: number;
}

/** `rows` are a timestamp, a commit and its parents, and each comes after those of its parents. The newest comes first. */
export function inOrderOfTime(rows: readonly string[]): Commit[] {
  const commits = new Map<string, Commit>();
  for (const [seconds, id = "", ...parents] of rows.map((row) => row.split(" "))) {
    const after = parents.map((parent) => (commits.get(parent)?.timeMs ?? 0) + 1);
    commits.set(id, { id, parents, timeMs: Math.max(Number(seconds) * 1000, ...after) });
  }
  return [...commits.values()].reverse().sort((one, other) => other.timeMs - one.timeMs);
}

export async function historyOf(workspace: Workspace, tip: string): Promise<Commit[]> {
  const text = await readGit(workspace, ["rev-list", "--topo-order", "--reverse", "--timestamp", "--parents", tip]);
  return inOrderOfTime(text.trim().split("\n"));
}

const plainLog = ["log", "--no-show-signature", "--no-renames", "--encoding=UTF-8", "-z"];

/** The paths are those in the workspace's folder, and relative to it. */
export async function readCommit(workspace: Workspace, id: string): Promise<{ message: string; paths: string[] }> {
  const text = await readGit(workspace, [...plainLog, "-1", "--format=%B", "--name-only", id]);
  const [message = "", ...paths] = text.split("\0");
  const folder = `/${folderOf(workspace)}`;
  const inFolder = paths.filter(Boolean).map((path) => posix.relative(folder, `/${path.replace(/^\n/, "")}`));
  return { message, paths: inFolder.filter((path) => !path.startsWith("../")) };
}

/** Whether each of the files has had its new content before, in the commit or its past. */
export async function wereSeenBy(workspace: Workspace, commit: string, files: readonly FileChange[]): Promise<boolean> {
  const written = files.filter(({ status }) => status !== "deleted").slice(0, 100);
  if (written.length === 0) return false;
  const paths = written.map(({ path }) => posix.join(folderOf(workspace), path));
  const args = [...plainLog, "--format=", "--raw", "--no-abbrev", "--root", "--full-history", commit, "--", ...paths];
  const changes = await readGit(workspace, args);
  return written.every(({ blob }) => changes.includes(blob));
}
