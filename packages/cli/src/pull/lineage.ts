// The runs that belong to one pull request.

import { type Journal, type RunReport, type RunView, readRun } from "@espalier/trellis-runtime";
import { predecessorOf, resultRange } from "@espalier/trellis-runtime/projection";
import type { Range } from "@espalier/workspace";

/** The run, then the one that it revises or rechecks, and so on to the first. */
export async function lineageOf(journal: Journal, runId: string): Promise<[RunReport, ...RunReport[]]> {
  const report = await readRun(journal, runId);
  const of = predecessorOf(report.run)?.runId;
  const follows = of && (await journal.get(of));
  return [report, ...(follows ? await lineageOf(journal, of) : [])];
}

/**
 * The runs named after the first one with a suffix and a number from 1, and the next free such id. So a process that was
 * killed finds the run that it had started, and starts no second one.
 */
export async function numberedRuns(
  journal: Journal,
  { first, suffix }: { first: string; suffix: "pr" | "r" },
): Promise<{ reports: RunReport[]; nextId: string }> {
  const reports: RunReport[] = [];
  for (;;) {
    const nextId = `${first.length > 72 ? `${first.slice(0, 36)}${first.slice(-36)}` : first}-${suffix}${reports.length + 1}`;
    if (!(await journal.get(nextId))) return { reports, nextId };
    reports.push(await readRun(journal, nextId));
  }
}

/** The form of the change that the pull request's branch has had already, if any. */
export function pushedRange(lineage: readonly RunView[]): Range | undefined {
  const at = lineage.findIndex(({ pull }) => pull);
  const [pushed, next] = [lineage[at], lineage[at - 1]];
  // A revision may have begun from the branch, with the commits that people added to it.
  const begunAt = (Object(next?.input) as { previous?: { commit?: string } }).previous?.commit;
  if (begunAt && next?.snapshot) return { from: next.snapshot.commit, to: begunAt };
  return pushed && resultRange(pushed);
}
