// What a list of runs cannot tell from one run alone: what an experiment cost with its trials, and how a trial was scored.

import { type Journal, type RunSummary, readRun, type Spend } from "@espalier/trellis-runtime";
import { addSpend, noSpend } from "@espalier/trellis-runtime/internal";
import { experimentOfTrial, isExperimentRun } from "@espalier/trellis-runtime/projection";
import { type ExperimentRecord, readRecord } from "../experiment/record.js";
import { trialsIn } from "./trials.js";

/** A summary has a run's spend as of its last end, so a run that has worked since is read. */
async function spendNow(journal: Journal, { runId, status, spend }: RunSummary): Promise<Spend> {
  return spend && status !== "running" && status !== "interrupted" ? spend : (await readRun(journal, runId)).run.spend;
}

/** What an experiment's judges, whose spend is given, and its trials among `all` have reported. */
export async function spendWithTrials(
  journal: Journal,
  { runId, spend }: { runId: string; spend: Spend },
  all: readonly RunSummary[],
): Promise<Spend> {
  let total = addSpend(noSpend, spend);
  for (const run of all) if (experimentOfTrial(run) === runId) total = addSpend(total, await spendNow(journal, run));
  return total;
}

/** How a trial whose run succeeded stands in its experiment, unless it is a success there too. */
export interface TrialDoubt {
  /** Such as `failed hidden tests` or `not scored`. */
  words: string;
  failed: boolean;
}

/** By run id, for the trials that have been scored. A success has no doubt. */
function doubtsIn(record: ExperimentRecord): Map<string, TrialDoubt | undefined> {
  const marks = new Map(record.scorers.map(({ name, passAt }) => [name, passAt ?? -Infinity]));
  return new Map(
    trialsIn(record).map(({ runId, success, details }): [string, TrialDoubt | undefined] => {
      if (success !== false) return [runId, success ? undefined : { words: "undecided", failed: false }];
      const failed = details.filter(({ scorer, value }) => (value ?? Infinity) < (marks.get(scorer) ?? -Infinity));
      return [runId, { words: `failed ${[...new Set(failed.map(({ scorer }) => scorer))].join(", ")}`, failed: true }];
    }),
  );
}

type Trial = Pick<RunSummary, "runId" | "workflow" | "input" | "status">;

/** Gives a function that tells a run's doubt, and reads each experiment once. Other runs than trials have none. */
export function doubtReader(journal: Journal): (run: Trial) => Promise<TrialDoubt | undefined> {
  const read = new Map<string, Promise<ReturnType<typeof doubtsIn>>>();
  return async (run) => {
    const id = experimentOfTrial(run);
    if (id === undefined || run.status !== "succeeded" || !(read.has(id) || (await journal.get(id)))) return undefined;
    const reading = read.get(id) ?? readRecord(journal, id).then(doubtsIn);
    read.set(id, reading);
    const doubts = await reading;
    return doubts.has(run.runId) ? doubts.get(run.runId) : { words: "not scored", failed: false };
  };
}

export type ListedRun = RunSummary & { doubt?: TrialDoubt };

/** The runs to show, each experiment with its whole spend. `all` must hold their trials, which are newer than they are. */
export async function completeList(
  journal: Journal,
  { shown, all }: Record<"shown" | "all", readonly RunSummary[]>,
): Promise<ListedRun[]> {
  const doubtOf = doubtReader(journal);
  const listed: ListedRun[] = [];
  for (const run of shown) {
    const own = isExperimentRun(run) && { runId: run.runId, spend: await spendNow(journal, run) };
    listed.push({
      ...run,
      spend: own ? await spendWithTrials(journal, own, all) : run.spend,
      doubt: await doubtOf(run),
    });
  }
  return listed;
}
