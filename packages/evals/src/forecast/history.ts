// What this project's earlier runs say about the cost of later ones.

import { type Journal, readRun, type Spend, spendOf } from "@espalier/trellis-runtime";
import { experimentOfTrial, isExperimentRun, totalTokens, typeOf } from "@espalier/trellis-runtime/projection";
import { callsOf } from "../report/facts.js";

/** A worker's call, a review, or an author's turn. */
export const callKinds = ["worker", "review", "turn"] as const;
export type CallKind = (typeof callKinds)[number];

export interface History {
  /** Trials that have ended, each with the hash of its arm's settings. */
  trials: { settings: string; spend: Spend }[];
  calls: { kind: CallKind; agent: string | undefined; spend: Spend }[];
}

/** Only the calls of so many runs, the latest, are read. */
const mostRuns = 50;

export async function readHistory(journal: Journal | undefined): Promise<History> {
  const history: History = { trials: [], calls: [] };
  const runs = ((await journal?.list()) ?? []).filter((run) => totalTokens(run.spend) > 0 && !isExperimentRun(run));
  for (const { spend, input, status, workflow } of runs) {
    if (spend && experimentOfTrial({ workflow, input }) && (status === "succeeded" || status === "failed"))
      history.trials.push({ settings: Object(input).settings, spend });
  }
  for (const { runId } of runs.slice(0, mostRuns)) {
    for (const task of callsOf(await readRun(journal as Journal, runId))) {
      const [kind, spend] = [callKinds.find((one) => one === typeOf(task)), spendOf([task])];
      const isWhole =
        task.status === "succeeded" && !task.descriptor.meta.trellis?.correction && totalTokens(spend) > 0;
      if (kind && isWhole) history.calls.push({ kind, agent: task.attempts.at(-1)?.agent, spend });
    }
  }
  return history;
}
