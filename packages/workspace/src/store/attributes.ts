// The attributes that a commit gives its files. Git reads them from a work tree, so they get one with nothing else in it.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readBlobs } from "../git/blobs.js";
import { asFields, type Git } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { isRegular } from "../git/listing.js";
import { type BytePath, onDisk, parentOf, toText } from "../paths.js";
import type { Store } from "./store.js";

export interface AttributeSource {
  commit: string;
  rules: FileRules;
}

export const isAttributesFile = (path: BytePath): boolean =>
  path === ".gitattributes" || path.endsWith("/.gitattributes");

/** By id. Every lease asks for them, and they seldom change. */
const knownFiles = new WeakMap<Store, Map<string, Buffer>>();

async function attributeFiles(store: Store, commit: string): Promise<[BytePath, Buffer][]> {
  const known = knownFiles.get(store) ?? new Map<string, Buffer>();
  knownFiles.set(store, known);
  const files: [BytePath, string][] = [];
  for (const [path, entry] of (await store.listing(commit)).files) {
    if (isAttributesFile(path) && isRegular(entry) && !path.split("/").includes("..")) files.push([path, entry.id]);
  }
  const unknown = files.map(([, id]) => id).filter((id) => !known.has(id));
  for (const [id, content] of await readBlobs(store.git, unknown)) known.set(id, content);
  return files.map(([path, id]) => [path, known.get(id) ?? Buffer.alloc(0)]);
}

/**
 * Gives `work` a git that sees the attributes and knows no program for any of them. Undefined, without a call of `work`,
 * if no rule matches `about`.
 */
export async function withAttributes<T>(
  store: Store,
  { commit, rules, about }: AttributeSource & { about: RegExp },
  work: (git: Git) => Promise<T>,
): Promise<T | undefined> {
  const files = await attributeFiles(store, commit);
  const texts = [rules.globalAttributes, rules.localAttributes, ...files.map(([, content]) => content.toString())];
  if (!texts.some((text) => about.test(text))) return undefined;
  return store.withScratch((scratch) => {
    const workTree = join(scratch, "files");
    mkdirSync(workTree);
    for (const [path, content] of files) {
      mkdirSync(onDisk(workTree, parentOf(path)), { recursive: true });
      writeFileSync(onDisk(workTree, path), content);
    }
    return work(store.view({ gitDir: join(scratch, "git"), workTree, rules }));
  });
}

/** The value of each path's `filter` attribute, by the attributes that `git` sees. */
export async function filtersOf(git: Git, paths: readonly BytePath[]): Promise<Map<BytePath, string>> {
  const filters = new Map<BytePath, string>();
  if (paths.length === 0) return filters;
  const fields = await git.fields(["check-attr", "-z", "--stdin", "filter"], { input: asFields(paths) });
  for (let at = 0; at < fields.length; at += 3) filters.set(fields[at] ?? "", toText(fields[at + 2] ?? ""));
  return filters;
}
