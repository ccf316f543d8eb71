// A commit cannot hold a file of a submodule. So a change keeps its edits there beside its own files: its second parent
// has the edited files as they became, and that commit's parent has them as they were.

import type { Range } from "../types.js";
import type { Store } from "./store.js";

const SUBJECT = "Edits in submodules and nested repositories";

/** Gives the commit to use as a second parent. `from` and `to` are trees. */
export async function commitNestedEdits(store: Store, { from, to }: Range): Promise<string> {
  const before = await store.commit({ tree: from, parents: [], message: "The files before those edits" });
  return store.commit({ tree: to, parents: [before], message: SUBJECT });
}

/** The edits that a saved change made in submodules and nested repositories, if it made any. */
export async function nestedEditsOf(store: Store, commit: string): Promise<Range | undefined> {
  const args = ["rev-list", "--no-walk", "--no-commit-header", "--ignore-missing", "--format=%H %P %B", `${commit}^2`];
  const [, to, from, message] = /^(\w+) (\w+) (.*)\n*$/.exec(await store.lookUp([commit], args)) ?? [];
  return from && to && message === SUBJECT ? { from, to } : undefined;
}
