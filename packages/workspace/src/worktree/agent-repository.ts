import { statSync } from "node:fs";
import { copyFile, utimes } from "node:fs/promises";
import { join } from "node:path";
import { asFields, asLines, type Git, OWN_EMAIL } from "../git/command.js";
import { quoted, writeGitFolder } from "../git/folder.js";
import { literalPattern, toBytes } from "../paths.js";
import type { Store } from "../store/store.js";
import type { Slot, SlotRecord } from "./slot.js";

/** A throwaway repository inside the worktree, for the agent's own git commands. We never read it. */
export async function writeAgentRepository(
  slot: Slot,
  record: SlotRecord,
  { store, git, shallow }: { store: Store; git: Git; shallow: string[] },
): Promise<void> {
  const folder = join(slot.root, ".git");
  const mirrored = record.mirrors.map(({ path }) => `/${literalPattern(path)}\n`).join("");
  const objects = /[\n"\\]/.test(slot.objects) ? quoted(slot.objects) : slot.objects;
  writeGitFolder(folder, {
    objectFormat: store.objectFormat,
    rules: { ...record.rules, excludes: record.rules.excludes + mirrored },
    config: {
      core: { bare: "false", hooksPath: ".git/hooks", fsmonitor: "false" },
      user: { name: "Espalier", email: OWN_EMAIL },
      commit: { gpgSign: "false" },
      tag: { gpgSign: "false" },
    },
    files: {
      HEAD: `${record.commit}\n`,
      "objects/info/alternates": `${toBytes(objects)}\n`,
      ...(shallow.length > 0 && { shallow: asLines(shallow) }),
    },
  });

  const [ours, theirs] = [join(slot.gitDir, "index"), join(folder, "index")];
  await copyFile(ours, theirs);
  // Git compares the contents of files that are as new as the index, so the copy must not look newer.
  const written = Math.floor(statSync(ours).mtimeMs / 1000);
  await utimes(theirs, written, written);
  if (record.links.length === 0) return;
  await git.run(["update-index", "--assume-unchanged", "-z", "--stdin"], {
    input: asFields(record.links.map(([path]) => path)),
    env: { GIT_INDEX_FILE: theirs },
  });
}
