// What makes a changed test stand out from the other files of a diff.

import { approvalWords, type RunTree, type Status, visibleName } from "@espalier/trellis-runtime/projection";
import { joined } from "../model/format.js";
import { type Candidate, sortedPaths } from "./candidate.js";
import type { DiffFile } from "./diff-files.js";

/** `brief` is for the list of files. */
export type TestMark = Status & { brief: string };

/** By each file's index. `guessed` has the paths that look like tests, for a change that no proof has sorted. */
export function testMarks(
  files: readonly DiffFile[],
  { tree, candidate, guessed }: { tree: RunTree; candidate: Candidate; guessed: string[] },
): (TestMark | undefined)[] {
  const sorted = sortedPaths(tree) ?? { tests: guessed, settings: [] };
  const [tests, settings] = [new Set(sorted.tests.map(visibleName)), new Set(sorted.settings.map(visibleName))];
  const approvals = new Map(candidate.outcome?.testChanges.map((change) => [visibleName(change.path), change]));
  return files.map(({ localPath, type, removed }) => {
    const approval = approvals.get(localPath);
    const isSetting = settings.has(localPath);
    if (!approval && !isSetting && !tests.has(localPath)) return undefined;
    if (!approval && !isSetting && removed === 0 && type !== "delete")
      return { tone: "good", brief: "new tests", words: type === "add" ? "New tests" : "Added to tests" };
    const what = isSetting ? "A check's script or settings" : "Existing tests";
    return {
      tone: approval && !approval.approvedBy ? "bad" : "doubtful",
      brief: isSetting ? "check changed" : type === "delete" ? "test removed" : "test changed",
      words: joined(`${what} ${type === "delete" ? "removed" : "changed"}`, approval && approvalWords(approval)),
    };
  });
}
