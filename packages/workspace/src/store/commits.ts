import { type Git, splitFields } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { type Difference, type Entry, MODE } from "../git/listing.js";
import { type BytePath, toCaller } from "../paths.js";
import type { CommitLabel, FileChange, Range } from "../types.js";
import { withAttributes } from "./attributes.js";
import { refsOf, type Store } from "./store.js";

export function toFileChange({ path, before, after, lines }: Difference, prefix: BytePath): FileChange {
  return {
    path: toCaller(prefix, path),
    status: after ? (before ? "modified" : "added") : "deleted",
    added: lines?.added ?? 0,
    removed: lines?.removed ?? 0,
    binary: lines === null,
    blob: after?.id ?? "0".repeat(before?.id.length ?? 0),
  };
}

export interface Sides {
  ours: string;
  theirs: string;
}

type Merged = { tree: string } | { conflicts: BytePath[] };

/** Merges by the attributes of `ours`, as git does. Only git's own drivers are known, so no program runs. */
async function mergeByAttributes(store: Store, sides: Sides, rules: FileRules): Promise<Merged> {
  const source = { commit: sides.ours, rules, about: /\b(merge|binary)\b/ };
  return (await withAttributes(store, source, (git) => mergeTrees(git, sides))) ?? mergeTrees(store.git, sides);
}

export async function mergeTrees(
  git: Git,
  { ours, theirs }: Sides,
  config: Record<string, string> = {},
): Promise<Merged> {
  const args = ["merge-tree", "--write-tree", "-z", "--name-only", "--messages", ours, theirs];
  const { code, bytes } = await git.run(args, { accept: [1], config });
  const [tree = "", ...rest] = splitFields(bytes);
  return code === 0 ? { tree } : { conflicts: conflictedPaths(rest, { ours, theirs }) };
}

/** Reads what follows the tree id: the conflicted files, an empty field, then messages that each list their paths. */
function conflictedPaths(fields: readonly string[], { ours, theirs }: Sides): BytePath[] {
  const end = fields.includes("") ? fields.indexOf("") : fields.length;
  const paths = fields.slice(0, end);
  // A conflict between two renamed folders shows only in the messages.
  for (let at = end + 1; end === 0 && at < fields.length; at += Number(fields[at]) + 3) {
    const count = Number(fields[at]);
    if (fields[at + count + 1]?.startsWith("CONFLICT")) paths.push(...fields.slice(at + 1, at + 1 + count));
  }
  // A file that is in the way of a folder is reported under the name that git moved it to.
  return [...new Set(paths.map((path) => path.replace(`~${ours}`, "").replace(`~${theirs}`, "")))];
}

export async function merge(
  store: Store,
  { ours, theirs, rules, ...label }: Sides & CommitLabel & { rules: FileRules },
): Promise<{ commit: string } | { conflicts: BytePath[] }> {
  const refs = refsOf(label.runId);
  const base = await store.git.text(["merge-base", ours, theirs], { accept: [1] });
  if (base === ours || base === theirs) {
    const commit = base === ours ? theirs : ours;
    await store.keep(refs, commit);
    return { commit };
  }
  const merged = await mergeByAttributes(store, { ours, theirs }, rules);
  if ("conflicts" in merged) return merged;
  return { commit: await derive(store, { tree: merged.tree, parents: [ours, theirs], ...label }) };
}

/** The files of `onto` with the difference between the ends of a range, by a three-way merge. No ref is written. */
export async function mergeChange(
  store: Store,
  { from, to }: Range,
  { onto, rules }: { onto: string; rules: FileRules },
): Promise<Merged> {
  if (onto === from) return { tree: await store.treeOf(to) };
  // Before git 2.40 a merge cannot be told its base, so each side is given that base as its parent.
  const side = async (commit: string): Promise<string> =>
    store.commit({ tree: await store.treeOf(commit), parents: [from], message: commit, date: 1, identity: null });
  const [ours, theirs] = await Promise.all([side(onto), side(to)]);
  return mergeByAttributes(store, { ours, theirs }, rules);
}

export async function move(
  store: Store,
  { from, to }: Range,
  { onto, rules, ...label }: { onto: string; rules: FileRules } & CommitLabel,
): Promise<{ commit: string } | { conflicts: BytePath[] }> {
  if (onto === from) return merge(store, { ours: from, theirs: to, rules, ...label });
  const merged = await mergeChange(store, { from, to }, { onto, rules });
  if ("conflicts" in merged) return merged;
  const commit = await store.commit({ tree: merged.tree, parents: [onto], message: label.message });
  await store.keep(refsOf(label.runId), commit);
  return { commit };
}

export async function squash(store: Store, { from, to }: Range, label: CommitLabel): Promise<string> {
  return derive(store, { tree: await store.treeOf(to), parents: [from], datedAs: [from, to], ...label });
}

export type Replacement = { text: string } | { asIn: string };

export async function rewrite(
  store: Store,
  { commit, files, ...label }: { commit: string; files: ReadonlyMap<BytePath, Replacement> } & CommitLabel,
): Promise<string> {
  const current = await store.listing(commit);
  const entries = new Map<BytePath, Entry | null>();
  for (const [path, replacement] of files) {
    if ("asIn" in replacement) {
      const source = await store.listing(await store.resolve(replacement.asIn));
      entries.set(path, source.files.get(path) ?? null);
    } else {
      const id = await store.git.text(["hash-object", "-w", "--stdin"], { input: Buffer.from(replacement.text) });
      entries.set(path, { id, mode: current.files.get(path)?.mode === MODE.executable ? MODE.executable : MODE.file });
    }
  }
  return derive(store, { tree: await store.buildTree({ base: commit, entries }), parents: [commit], ...label });
}

/** A commit dated as the newest of `datedAs`, or of its parents, so that repeating the step gives the same id. */
async function derive(
  store: Store,
  options: { tree: string; parents: string[]; datedAs?: string[] } & CommitLabel,
): Promise<string> {
  const refs = refsOf(options.runId);
  const dates = await store.git.lines([
    "rev-list",
    "--no-walk",
    "--timestamp",
    ...(options.datedAs ?? options.parents),
  ]);
  const commit = await store.commit({ ...options, date: Math.max(...dates.map((line) => Number.parseInt(line, 10))) });
  await store.keep(refs, commit);
  return commit;
}
