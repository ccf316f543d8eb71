import { type Replacements, sortChange } from "@espalier/proof";
import type { Range, Workspace } from "@espalier/workspace";
import { filesOf } from "../engine/files.js";
import { hashOf } from "../hash.js";
import type { CheckRound } from "../journal/outputs.js";
import type { Terms } from "./terms.js";

const maxPatchBytes = 2 ** 23;

/** The same for one change on any base, as long as the lines around it are the same. */
async function hashOfDiff(workspace: Workspace, range: Range): Promise<string> {
  const patch = await workspace.patch(range, { binary: true, maxBytes: maxPatchBytes });
  if (patch.length === maxPatchBytes)
    return hashOf(await Promise.all([range.from, range.to].map((commit) => workspace.treeOf(commit))));
  return hashOf(patch.toString("latin1").replace(/^(index|@@) .*/gm, "$1"));
}

/** Sorts a change into code, tests and settings, and makes the two commits that mix its sides. Undefined if nothing differs. */
export async function examineChange(
  { workspace, runId }: { workspace: Workspace; runId: string },
  range: Range,
  { checks, tests }: Terms,
): Promise<CheckRound["change"]> {
  const changed = await workspace.measure(range);
  if (changed.length === 0) return undefined;
  const [base, result, diff] = await Promise.all([
    filesOf(workspace, range.from),
    filesOf(workspace, range.to),
    hashOfDiff(workspace, range),
  ]);
  const { originalTests, newTests, ...sorted } = await sortChange({ base, result, changed, checks, tests });
  const mix = (commit: string, replacements: Replacements, message: string): Promise<string> | undefined => {
    const files = Object.entries(replacements).map(([path, file]) => [
      path,
      "text" in file ? file : { asIn: file.from === "base" ? range.from : range.to },
    ]);
    return sorted.tests.length > 0
      ? workspace.rewrite({ commit, files: Object.fromEntries(files), runId, message })
      : undefined;
  };
  return {
    ...sorted,
    diff,
    blobs: Object.fromEntries(changed.map(({ path, blob }) => [path, blob])),
    originalTests: await mix(range.to, originalTests, "The new code with the original tests"),
    newTests: await mix(range.from, newTests, "The base code with the new tests"),
  };
}
