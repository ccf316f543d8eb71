import { WorkspaceError } from "../errors.js";
import { type BytePath, fromCaller, toBytes, toText } from "../paths.js";
import type { Workspace } from "../types.js";
import { toFileChange } from "./commits.js";
import { Store } from "./store.js";

export type ChangeReader = Pick<Workspace, "measure" | "patch">;

/** Paths are relative to `prefix`, the caller's folder in the checkout. */
export function readerOf(store: Store, prefix: BytePath): ChangeReader {
  return {
    async measure(range) {
      const differences = await store.diff(await store.resolveRange(range), { countLines: true });
      return differences.map((difference) => toFileChange(difference, prefix));
    },
    async patch(range, { binary, text, paths = [], maxBytes } = {}) {
      const { from, to } = await store.resolveRange(range);
      const form = binary ? ["--binary"] : text ? ["--text"] : [];
      const args = ["diff-tree", "-r", "-p", "--no-renames", ...form, from, to];
      const only = paths.map((path) => `:(literal)${toText(fromCaller(prefix, path) ?? path)}`);
      return (await store.git.run([...args, "--", ...only], { maxBytes })).bytes;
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
