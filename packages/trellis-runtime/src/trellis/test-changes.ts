import { posix } from "node:path";
import type { MeasuredFile } from "@espalier/trellis-ir";
import type { Head } from "../engine/files.js";
import { executedFiles } from "./check-scripts.js";
import { isGuarded, isTestCode, restoreManifest } from "./guarded-files.js";
import type { Job, TrellisRun } from "./job.js";

/** A test or check script that the Trellis changed, and how to put it back. */
export interface GuardedChange extends MeasuredFile {
  original: { text: string } | { asIn: string };
}

export async function findTestChanges({ run, settings, start }: TrellisRun, head: Head): Promise<GuardedChange[]> {
  if (settings.checks.length === 0 || head === null || head === start) return [];
  const workspace = await run.files.workspace();
  const from = await run.files.commit(start);
  const { checks } = settings;
  const paths = await workspace.listFiles(from);
  const executed = await executedFiles(checks, { paths, read: (path) => workspace.readFile(from, path) });
  const guarding = { executed, checks, hadTests: paths.some(isTestCode) };
  const changes: GuardedChange[] = [];
  for (const file of await workspace.measure({ from, to: head })) {
    const isManifest = posix.basename(file.path) === "package.json";
    if (isManifest && file.status === "modified") {
      const text = restoreManifest(
        await workspace.readFile(from, file.path),
        await workspace.readFile(head, file.path),
      );
      if (text !== undefined) changes.push({ ...file, original: { text } });
    } else if (isGuarded(file, guarding) || (isManifest && file.status === "deleted")) {
      changes.push({ ...file, original: { asIn: from } });
    }
  }
  return changes;
}

/** A review of particular changes is shown the test changes among them. Any other review is shown all. */
export async function testChangesToReview(trellis: TrellisRun, job: Job, head: Head): Promise<GuardedChange[]> {
  if (job.assignment.work !== "review") return [];
  const changes = await findTestChanges(trellis, head);
  const reviewed = new Set(job.inputs.flatMap((input) => input.change?.files.map((file) => file.path) ?? []));
  return reviewed.size === 0 ? changes : changes.filter((change) => reviewed.has(change.path));
}
