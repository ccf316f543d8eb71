import { WorkspaceError } from "../errors.js";
import type { Git } from "../git/command.js";
import { type BytePath, fromCaller, toBytes, toText } from "../paths.js";
import type { Range, Workspace } from "../types.js";
import { toFileChange } from "./commits.js";
import { nestedEditsOf } from "./nested.js";
import { Store } from "./store.js";

export type ChangeReader = Pick<Workspace, "measure" | "patch">;

async function withNestedEdits(store: Store, range: Range): Promise<Range[]> {
  const nested = range.from === range.to ? undefined : await nestedEditsOf(store, range.to);
  return nested ? [range, nested] : [range];
}

/** The patch of one range of commits that `git` can read. */
export async function patchIn(
  git: Git,
  { from, to }: Range,
  { prefix, binary, text, paths = [], maxBytes }: Parameters<ChangeReader["patch"]>[1] & { prefix: BytePath },
): Promise<Buffer> {
  const form = binary ? ["--binary"] : text ? ["--text"] : [];
  const only = paths.map((path) => `:(literal)${toText(fromCaller(prefix, path) ?? path)}`);
  return (await git.run(["diff-tree", "-r", "-p", "--no-renames", ...form, from, to, "--", ...only], { maxBytes }))
    .bytes;
}

/** Paths are relative to `prefix`, the caller's folder in the checkout. */
export function readerOf(store: Store, prefix: BytePath): ChangeReader {
  return {
    async measure(range) {
      const ranges = await withNestedEdits(store, await store.resolveRange(range));
      const differences = await Promise.all(ranges.map((part) => store.diff(part, { countLines: true })));
      return differences.flat().map((difference) => toFileChange(difference, prefix));
    },
    async patch(range, options = {}) {
      const parts: Buffer[] = [];
      for (const part of await withNestedEdits(store, await store.resolveRange(range)))
        parts.push(await patchIn(store.git, part, { ...options, prefix }));
      return Buffer.concat(parts).subarray(0, options.maxBytes);
    },
  };
}

/** Reads saved changes without their checkout, which may have moved. Paths are relative to `folder`, below its top. */
export function readChanges(stateDir: string, { origin, folder }: { origin: string; folder: string }): ChangeReader {
  const store = Store.existing(stateDir, origin);
  if (store) return readerOf(store, toBytes(folder));
  throw new WorkspaceError(
    "unknown_commit",
    `${stateDir} has no commits of ${origin}. Use the state folder that the run started with.`,
  );
}
