// The command goes on ordering and scoring the trials. Only their runs go to workers.

import type { Cluster } from "@espalier/cluster";
import { type Experiment, type ExperimentOptions, type TrialRunner, trialWorkflow } from "@espalier/evals";
import { type CodeOptions, followRun } from "@espalier/trellis-runtime";
import { pinCode } from "@espalier/trellis-runtime/internal";
import { chosenStore } from "../../project/memory-store.js";
import { forWorkers, withCluster } from "../cluster/detached.js";
import type { TrialLaunch } from "./load.js";

interface Place extends Pick<CodeOptions, "uncommitted"> {
  cluster: Cluster;
  file: string;
  cwd: string;
  stateDir: string;
}

/** Every trial of one command loads the experiment from the same commit, whatever happens to the checkout meanwhile. */
async function optionsFor(
  experiment: Experiment,
  { cluster, file, cwd, stateDir, uncommitted }: Place,
): Promise<Pick<ExperimentOptions, "runTrial" | "sentCommit">> {
  const { journal } = cluster;
  const trial: TrialLaunch = { kind: "trial", file, store: chosenStore() };
  const { launch, requires } = forWorkers(trial, cwd);
  const code = await pinCode({ cwd, stateDir, uncommitted, requires });

  const runTrial: TrialRunner = async (request, { interrupt }) => {
    const { runId, input, budget } = request;
    const found = await journal.get(runId);
    if (!found) await cluster.submit(trialWorkflow(experiment, input), { ...request, launch, code, cwd, stateDir });
    else if (found.status !== "running") await cluster.resume(runId, { budget });
    const { status } = await followRun(journal, runId, { signal: interrupt });
    if (status === "running") await cluster.interrupt(runId, { cwd, stateDir });
  };
  return { runTrial, sentCommit: code.commit };
}

export function withWorkers<Result>(
  experiment: Experiment,
  place: Omit<Place, "cluster">,
  run: (options: ExperimentOptions) => Promise<Result>,
): Promise<Result> {
  return withCluster(async (cluster) => run(await optionsFor(experiment, { ...place, cluster })));
}
