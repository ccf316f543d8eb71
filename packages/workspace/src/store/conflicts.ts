import { openCheckout, readRules } from "../checkout/checkout.js";
import { toText } from "../paths.js";
import type { Range, WorkspaceOptions } from "../types.js";
import { mergeChange } from "./commits.js";
import { Store } from "./store.js";

/** Two changes that cannot both be merged. The paths are given from the top of the repository. */
export interface Conflict<Change> {
  change: Change;
  other: Change;
  files: string[];
}

/** A hundred changes of one line would otherwise cost five thousand merges. */
const MOST_NAMED = 3;

/** Finds, for each change, up to three earlier ones that it conflicts with. Only changes of the same files are merged. */
export async function findConflicts<Change extends Range>(
  options: WorkspaceOptions,
  changes: readonly Change[],
): Promise<Conflict<Change>[]> {
  const checkout = await openCheckout(options);
  const store = await Store.open(checkout.stateDir, { ...checkout, root: options.origin ?? checkout.root });
  const rules = await readRules(checkout);
  const found: Conflict<Change>[] = [];
  /** `joined` marks the changes that `all` holds. A change that merges with `all` needs no merge with each of them. */
  const earlier: { change: Change; paths: Set<string>; joined: boolean }[] = [];
  let all = changes[0]?.from ?? "";
  await store.whileInUse(async () => {
    for (const change of changes) {
      const paths = new Set((await store.diff(change)).map(({ path }) => path));
      const merged = await mergeChange(store, change, { onto: all, rules });
      const joined = "tree" in merged;
      if (joined) all = await store.commit({ tree: merged.tree, parents: [all], message: "Merged", identity: null });
      const most = found.length + MOST_NAMED;
      for (const other of earlier) {
        if (found.length === most) break;
        if ((joined && other.joined) || ![...paths].some((path) => other.paths.has(path))) continue;
        const pair = await mergeChange(store, change, { onto: other.change.to, rules });
        const files = "conflicts" in pair ? pair.conflicts.filter((path) => other.paths.has(path)) : [];
        if (files.length > 0) found.push({ change, other: other.change, files: files.map(toText) });
      }
      earlier.push({ change, paths, joined });
    }
  });
  return found;
}
