import { type Budget, type RunReport, readRun } from "@espalier/trellis-runtime";
import { messageOf, type PullRequest, planRecheck, startRun } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import { colorsFor } from "../display/format.js";
import { renderReport } from "../display/report.js";
import { oneLine, print, printJson, printNote, reserveStdout } from "../display/terminal.js";
import type { BudgetFlags } from "../options.js";
import { type Config, loadConfig } from "../project/config.js";
import { type Store, withRun } from "../project/journals.js";
import { runOrLatest } from "../project/latest-run.js";
import { enterRunFolder } from "../project/run-folder.js";
import { type DeliveryOptions, deliver, howToWait, PullRefusal } from "../pull/deliver.js";
import { openHost } from "../pull/host.js";
import { originOf } from "../pull/origin.js";
import { proofTerms } from "../pull/proof-terms.js";
import { withholdTokens } from "../pull/tokens.js";
import { budgetFrom, showRun } from "./foreground.js";

/** A run that only proved a commit for the pull request stands for the run whose change that is. */
const changeOf = ({ run }: RunReport): string => originOf(run).pr?.proofOf ?? run.runId;

/** Delivers a run's change, and shows any proof that this needs as it runs. */
export function openPullRequest(
  given: string,
  { budget, ...options }: DeliveryOptions & { config?: Config; budget?: Budget },
): Promise<PullRequest> {
  return withRun(given, async (store: Store) => {
    const report = await readRun(store.journal, given);
    const { cwd } = enterRunFolder(report.run, store.stateDir);
    const config = options.config ?? (await loadConfig(cwd));
    const host = await openHost({ cwd, stateDir: store.stateDir, config });
    for (let { keepProof } = options; ; keepProof = true) {
      const step = await deliver(store, host, changeOf(report), { ...options, keepProof });
      if ("delivered" in step) return step.delivered;
      if ("proving" in step)
        throw new PullRefusal(`Run ${step.proving.runId} is to prove the change. ${howToWait(step.proving)}`);
      const { of, placed, pr } = step.prove;
      printNote(
        `The change is proven again as ${placed.commit.slice(0, 10)}, on ${oneLine(pr?.base ?? "")} of the remote.`,
      );
      const terms = { ...(await proofTerms(step.prove, config)), ...store, budget: budget ?? config.budget };
      const proof = await showRun({ config, stateDir: store.stateDir }, async (driving) =>
        startRun(await planRecheck(of.runId, { ...driving, ...terms }, placed)),
      );
      if (proof.run.status === "interrupted")
        throw new CommandError(`The proof was interrupted. Go on with: espalier resume ${proof.run.runId}`, 130);
      if (proof.run.status !== "succeeded")
        process.stderr.write(`${renderReport(proof, colorsFor(process.stderr))}\n\n`);
    }
  });
}

export async function pr(
  given: string | undefined,
  { base, draft, allowCiChanges, json, ...flags }: DeliveryOptions & BudgetFlags & { json?: boolean },
): Promise<number> {
  reserveStdout();
  withholdTokens();
  const runId = await runOrLatest(given);
  const pull = await openPullRequest(runId, { base, draft, allowCiChanges, budget: budgetFrom(flags) }).catch(
    (error: unknown) =>
      Promise.reject(Object(error).code === "remote_refused" ? new PullRefusal(messageOf(error)) : error),
  );
  const what = pull.pushed ? "now holds the change" : "holds the change already";
  printNote(`The ${pull.draft ? "draft " : ""}pull request ${what}, at ${pull.commit.slice(0, 10)} on ${pull.branch}.`);
  if (json) printJson({ runId, pullRequest: pull });
  else print(oneLine(pull.url, 2000));
  return 0;
}
