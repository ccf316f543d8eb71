// Hidden tests prove something only if no agent could have read them.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { isAbsolute, join, relative } from "node:path";
import { repositoryAt, runProcess, type Workspace } from "@espalier/workspace";
import { refusal } from "../common.js";
import type { HiddenFile } from "../scoring/hidden-files.js";

/** Shorter files, such as an empty `__init__.py`, give nothing away and are found everywhere. */
const minLength = 20;

const keepApart =
  "Keep hidden tests in a folder that git ignores, or commit them only after the revision that the case starts from.";

const squeezed = (text: string): string => text.replace(/\s+/g, "");
const telling = ({ content }: HiddenFile): boolean => content.length >= minLength;

/** Refuses if one of the texts, named by their keys, quotes most of a hidden file. */
export function requireUnquoted(files: readonly HiddenFile[], texts: ReadonlyMap<string, string>): void {
  const haystacks = [...texts].map(([place, text]) => ({ place, text: squeezed(text) }));
  for (const { source, content } of files.filter(telling)) {
    const lines = content.toString().split("\n").map(squeezed);
    const long = lines.filter((line) => line.length >= minLength);
    const parts = long.length > 0 ? long : [lines.join("")].filter((whole) => whole.length >= minLength);
    const half = parts.join("").length / 2;
    const quoting = haystacks.find(
      ({ text }) => text.length > half && parts.filter((part) => text.includes(part)).join("").length > half,
    );
    if (quoting)
      throw refusal(`The hidden file ${source} is quoted in ${quoting.place}, which agents see. Take it out of there.`);
  }
}

/** Runs in the user's repository, since a worktree gets more history than the private one holds. */
async function git(workspace: Workspace, args: string[]): Promise<string> {
  const gitDir = repositoryAt(workspace.root)?.commonDir ?? workspace.gitDir;
  // A snapshot of uncommitted work is only in the private repository.
  const GIT_ALTERNATE_OBJECT_DIRECTORIES = JSON.stringify(join(workspace.gitDir, "objects"));
  const env = {
    PATH: process.env.PATH,
    GIT_DIR: gitDir,
    GIT_ALTERNATE_OBJECT_DIRECTORIES,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
  };
  const result = await runProcess({ command: "git", args, cwd: gitDir, env, keepBytes: 2 ** 28 });
  if (result.exitCode !== 0)
    throw refusal(`Cannot tell whether the hidden tests are in git's history: ${result.stderr}`);
  return result.stdout;
}

/** The ids that git gives the files, as they are and with the line endings that it may have converted. */
function blobsOf(files: readonly HiddenFile[], commit: string): Map<string, HiddenFile> {
  const idOf = (bytes: Buffer): string =>
    createHash(commit.length === 40 ? "sha1" : "sha256")
      .update(`blob ${bytes.length}\0`)
      .update(bytes)
      .digest("hex");
  const unix = (bytes: Buffer): Buffer => Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return new Map(files.flatMap((file) => [file.content, unix(file.content)].map((bytes) => [idOf(bytes), file])));
}

/** Refuses if a worktree of the commit, or the history that comes with it, holds one of the files. */
export async function requireOutOfReach(
  files: readonly HiddenFile[],
  { workspace, commit, revision }: { workspace: Workspace; commit: string; revision: string },
): Promise<void> {
  if (files.length === 0) return;
  const inCheckout = new Map(
    files
      .map((file) => [relative(workspace.root, file.source), file] as const)
      .filter(([path]) => !path.startsWith("../") && !isAbsolute(path)),
  );
  const blobs = blobsOf(files.filter(telling), commit);
  for (const line of (await git(workspace, ["rev-list", "--objects", "--missing=allow-any", commit])).split("\n")) {
    const [id, path] = [line.slice(0, commit.length), line.slice(commit.length + 1)];
    const file = blobs.get(id) ?? inCheckout.get(path);
    if (file) {
      throw refusal(
        `The hidden file ${file.source} is in the revision ${revision} or its history, as ${path}, so agents could read it. ${keepApart} A file that is no secret need not be among them.`,
      );
    }
  }
  if (inCheckout.size === 0) return;
  const lease = await workspace.lease(commit);
  const carried = [...inCheckout].find(([path]) => existsSync(join(lease.root, path)));
  await lease.release();
  if (carried) {
    throw refusal(
      `The hidden file ${carried[1].source} is copied into every worktree, since it is in a dependency folder, a nested repository or the config's "include". Move it out of there. ${keepApart}`,
    );
  }
}
