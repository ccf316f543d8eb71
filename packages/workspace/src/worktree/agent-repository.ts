// A throwaway repository inside the worktree, for the git commands of agents and checks. We never read it.

import { statSync } from "node:fs";
import { copyFile, utimes } from "node:fs/promises";
import { join } from "node:path";
import type { Checkout } from "../checkout/checkout.js";
import type { Refs } from "../checkout/refs.js";
import { asFields, asLines, type Git, OWN_EMAIL } from "../git/command.js";
import { quoted, writeGitFolder } from "../git/folder.js";
import { type BytePath, literalPattern, toBytes, toText } from "../paths.js";
import { provideHistory } from "../store/history.js";
import { provideRefHistory } from "../store/ref-history.js";
import { missingObjects, type Store } from "../store/store.js";
import { settleAll } from "./mirror.js";
import type { Slot, SlotRecord } from "./slot.js";

/** What the objects of a slot support. */
export interface Past {
  /** Without those whose objects are missing. */
  refs: Refs;
  /** The commits at which the history is cut off. */
  shallow: string[];
}

/** Holds what the user's refs lead to. It lies in `objects`, which a sandbox shows. */
const usersObjectsOf = (slot: Slot): string => join(slot.objects, "user/objects");

/** Git LFS looks for contents beside each folder that git borrows objects from. */
export const lfsObjectsOf = (slot: Slot): string => join(usersObjectsOf(slot), "../lfs/objects");

const LFS_CONFIG = {
  'filter "lfs"': { clean: "git-lfs clean -- %f", smudge: "git-lfs smudge -- %f", process: "git-lfs filter-process" },
  lfs: { skipDownloadErrors: "true" },
};

/** Gives the slot the objects of the commit, of its history and of the refs. */
export async function provideObjects(
  slot: Slot,
  { store, checkout, commit, refs }: { store: Store; checkout: Checkout; commit: string; refs: Refs },
): Promise<Past> {
  const objects = usersObjectsOf(slot);
  const steps = [
    provideHistory(store, { commit, userHead: refs.head }, slot.objects),
    provideRefHistory(store, { checkout, refs, objects }),
  ];
  await settleAll(steps);
  const [recent = [], cut = []] = await Promise.all(steps);
  const lacking = (folder: string, ids: string[]): Promise<string[]> =>
    missingObjects(store.git.with({ GIT_OBJECT_DIRECTORY: folder }), ids);
  const absent = new Set(await lacking(objects, [...Object.values(refs.tips), ...recent, ...cut]));
  const unpacked = Object.values(refs.tips).filter((id) => absent.has(id));
  const lost = new Set(await lacking(slot.objects, unpacked));
  return {
    refs: { ...refs, tips: Object.fromEntries(Object.entries(refs.tips).filter(([, id]) => !lost.has(id))) },
    shallow: [...recent.filter((id) => absent.has(id)), ...cut.filter((id) => !absent.has(id))],
  };
}

export async function writeAgentRepository(
  slot: Slot,
  record: SlotRecord,
  { store, git, smudged, refs, shallow }: { store: Store; git: Git; smudged: readonly BytePath[] } & Past,
): Promise<void> {
  const folder = join(slot.root, ".git");
  const mirrored = record.mirrors.map(({ path }) => `/${literalPattern(path)}\n`).join("");
  const alternates = [slot.objects, usersObjectsOf(slot)].map((path) => (/[\n"\\]/.test(path) ? quoted(path) : path));
  writeGitFolder(folder, {
    objectFormat: store.objectFormat,
    rules: { ...record.rules, excludes: record.rules.excludes + mirrored },
    config: {
      ...refs.config,
      ...(record.rules.filters?.lfs && LFS_CONFIG),
      core: { bare: "false", hooksPath: ".git/hooks", fsmonitor: "false" },
      user: { name: "Espalier", email: OWN_EMAIL },
      commit: { gpgSign: "false" },
      tag: { gpgSign: "false" },
    },
    files: {
      ...refFiles(refs, record.commit),
      "objects/info/alternates": asLines(alternates.map(toBytes)),
      ...(shallow.length > 0 && { shallow: asLines(shallow) }),
    },
  });

  const [ours, theirs] = [join(slot.gitDir, "index"), join(folder, "index")];
  await copyFile(ours, theirs);
  // Git compares the contents of files that are as new as the index, so the copy must not look newer.
  const written = Math.floor(statSync(ours).mtimeMs / 1000);
  await utimes(theirs, written, written);
  const unlikeBlobs = [...record.links.map(([path]) => path), ...smudged];
  if (unlikeBlobs.length === 0) return;
  await git.run(["update-index", "--assume-unchanged", "-z", "--stdin"], {
    input: asFields(unlikeBlobs),
    env: { GIT_INDEX_FILE: theirs },
  });
}

/** One file holds the refs, so that thousands cost little more than a few. */
function refFiles({ branch, tips, aliases }: Refs, commit: string): Record<string, string> {
  const links = Object.entries(aliases).filter(([, target]) => target in tips);
  return {
    HEAD: branch ? `ref: ${branch}\n` : `${commit}\n`,
    "packed-refs": asLines(Object.entries(tips).flatMap(([name, id]) => (name === branch ? [] : `${id} ${name}`))),
    ...(branch && { [toText(branch)]: `${commit}\n` }),
    ...Object.fromEntries(links.map(([name, target]) => [toText(name), `ref: ${target}\n`])),
  };
}
