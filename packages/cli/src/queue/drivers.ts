// The two ways in which the queue has a run worked on: in a process on this machine, or by the workers.

import { followRun } from "@espalier/trellis-runtime";
import { endInPlace, hasCode, messageOf } from "@espalier/trellis-runtime/internal";
import { runInChild } from "../commands/child.js";
import type { Store } from "../project/journals.js";
import { originOf } from "../pull/origin.js";
import { noTokens } from "../pull/tokens.js";
import type { QueueOptions } from "./queue.js";

export interface Job {
  runId: string;
  stateDir: string;
}

/** A run that kills or stops its own process must not be started for ever, paying for a call each time. */
const mostCrashes = 2;

export function driveHere({ journal, stateDir }: Store): QueueOptions["drive"] {
  const crashes = new Map<string, number>();
  return async ({ run }, interrupt) => {
    const { runId } = run;
    const { pr, issue } = originOf(run);
    const job: Job = { runId, stateDir };
    const env = pr || issue ? noTokens : {};
    const cause = await runInChild("queue-job", job, { interrupt, quiet: true, env }).then(
      () => "It was interrupted, by a signal or by an error outside any task.",
      messageOf,
    );
    if (interrupt.aborted || !(await journal.get(runId))?.queued) return;
    crashes.set(runId, (crashes.get(runId) ?? 0) + 1);
    if ((crashes.get(runId) ?? 0) < mostCrashes) return;
    crashes.delete(runId);
    const writer = await journal.claim(runId);
    const message = `The run crashed ${mostCrashes} times. ${cause} To see it happen: espalier resume ${runId}`;
    const end = { status: "failed", error: { code: "crash", message } } as const;
    await endInPlace({ journal, runId, writer }, end).finally(() => writer.release());
  };
}

/** pg-boss takes it from there, and gives it to another worker if one dies. An interruption ends only the watching. */
export function driveOnWorkers({ journal }: Store): QueueOptions["drive"] {
  return async ({ run: { runId } }, signal) => {
    const { withCluster } = await import("../commands/cluster/detached.js");
    await withCluster((cluster) => cluster.resume(runId)).catch((error: unknown) => {
      if (!hasCode(error, "run_owned")) throw error;
    });
    await followRun(journal, runId, { signal });
  };
}
