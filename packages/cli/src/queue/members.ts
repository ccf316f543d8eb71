// Which runs are in this repository's queue. With `ESPALIER_HOME`, one SQLite journal can hold those of several.

import { createHash } from "node:crypto";
import { type RunSummary, readRun } from "@espalier/trellis-runtime";
import { databaseUrl, projectRoot } from "@espalier/trellis-runtime/internal";
import { repositoryAt } from "@espalier/workspace";
import type { Store } from "../project/journals.js";
import { belongsHere } from "../project/latest-run.js";

const isShared = (): boolean => Boolean(process.env.ESPALIER_HOME) && !databaseUrl();
const known = new Map<string, boolean>();

/** Oldest first, whether they wait or work. */
export async function runsInQueue({ journal, stateDir }: Store): Promise<RunSummary[]> {
  const runs = (await journal.list({ inQueue: true })).toReversed();
  if (!isShared()) return runs;
  for (const { runId } of runs)
    if (!known.has(runId)) known.set(runId, belongsHere((await readRun(journal, runId)).run, stateDir));
  return runs.filter(({ runId }) => known.get(runId));
}

/** A name for something of the queue's that no other repository of the journal has. */
export function ownName(name: string): string {
  const folder = isShared() && repositoryAt(projectRoot(process.cwd()))?.commonDir;
  return folder ? `${name}-${createHash("sha256").update(folder).digest("hex").slice(0, 12)}` : name;
}
