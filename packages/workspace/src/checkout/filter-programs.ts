// Runs the user's clean and smudge programs, as "git add" and "git checkout" do. The checkout's own settings and
// attributes choose the program, and it runs in the checkout, so nothing that a task writes is more than its input.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { hashFiles } from "../git/blobs.js";
import { asFields, Git } from "../git/command.js";
import { type FileRules, quoted } from "../git/folder.js";
import { type Entry, isRegular, type Listing } from "../git/listing.js";
import { type BytePath, onDisk, toText } from "../paths.js";
import { filtersOf, isAttributesFile } from "../store/attributes.js";
import type { Store } from "../store/store.js";
import { repositoryAt } from "./repository.js";

export interface FilterSource {
  /** The top of the checkout. */
  checkout: string;
  rules: FileRules;
}

/** Whether a filter's name says that its files are secret. */
export const encrypts = (filter: string): boolean => /crypt|sops|secret|vault|gpg|(^|[^a-z])age(nix)?$/i.test(filter);

/** Those of `paths` whose filter has a program for the step, with the filter's name. */
export async function withProgram(
  { checkout, rules }: FilterSource,
  step: "clean" | "smudge",
  paths: readonly BytePath[],
): Promise<Map<BytePath, string>> {
  const names = rules.filters?.[step] ?? [];
  const asked = names.length > 0 ? paths.filter((path) => !isAttributesFile(path)) : [];
  return new Map([...(await filtersOf(new Git(checkout), asked))].filter(([, name]) => names.includes(name)));
}

/** Writes the contents of the store's blobs in the folder `into`, over any file that is there. */
export async function smudge(
  store: Store,
  { checkout, files, into }: { checkout: string; files: readonly (readonly [BytePath, Entry])[]; into: string },
): Promise<void> {
  if (files.length === 0) return;
  await store.withScratch(async (scratch) => {
    const index = { GIT_INDEX_FILE: join(scratch, "index") };
    const input = asFields(files.map(([path, { mode, id }]) => `${mode} ${id}\t${path}`));
    await store.git.run(["update-index", "-z", "--index-info"], { input, env: index });
    await new Git(checkout).run(["checkout-index", "--all", "--force", `--prefix=${into}/`], {
      env: {
        ...index,
        GIT_OBJECT_DIRECTORY: store.objects,
        GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(join(repositoryAt(checkout)?.commonDir ?? checkout, "objects")),
      },
    });
  });
}

/** Stores those of the files in `root` that have a clean program, and gives the ids. `before` has their last versions. */
export async function clean(
  store: Store,
  options: FilterSource & { root: string; paths: readonly BytePath[]; before: Listing["files"] },
): Promise<Map<BytePath, string>> {
  const filters = await withProgram(options, "clean", options.paths);
  if (filters.size === 0) return new Map();
  const ids = await findStored(store, { ...options, filters });
  const git = new Git(options.checkout, { GIT_OBJECT_DIRECTORY: store.objects });
  for (const [path, name] of filters) {
    if (ids.has(path)) continue;
    // If a filter that is not required fails, git goes on with the file as it is, which may be a secret's clear text.
    const config = { [`filter.${name}.required`]: "true" };
    const input = readFileSync(onDisk(options.root, path));
    ids.set(path, await git.text(["hash-object", "-w", "--stdin", `--path=${toText(path)}`], { input, config }));
  }
  return ids;
}

/** The files that need no program, with their blobs. A program may give another blob for the same content each time. */
async function findStored(
  store: Store,
  options: FilterSource & { root: string; filters: Map<BytePath, string>; before: Listing["files"] },
): Promise<Map<BytePath, string>> {
  const { checkout, root, filters, before } = options;
  const stored = new Set([...before.values()].map(({ id }) => id));
  const raw = await hashFiles(store.git, { root, paths: [...filters.keys()] });
  // An encrypted file that was moved must not be encrypted again.
  const ids = new Map(
    [...raw].filter(
      ([path, id]) => id === before.get(path)?.id || (encrypts(filters.get(path) ?? "") && stored.has(id)),
    ),
  );
  const known = [...filters.keys()].filter((path) => !ids.has(path) && isRegular(before.get(path)));
  const files = entriesAt(before, (await withProgram(options, "smudge", known)).keys());
  return store.withScratch(async (into) => {
    await smudge(store, { checkout, files, into });
    for (const [path, { id }] of files) {
      const earlier = onDisk(into, path);
      if (readFileSync(earlier).equals(readFileSync(onDisk(root, path)))) ids.set(path, id);
    }
    return ids;
  });
}

export function entriesAt(files: Listing["files"], paths: Iterable<BytePath>): [BytePath, Entry][] {
  return [...paths].flatMap((path): [BytePath, Entry][] => {
    const entry = files.get(path);
    return entry ? [[path, entry]] : [];
  });
}
