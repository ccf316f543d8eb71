// Proves the result of an earlier run again, as a run of its own that has no worker.

import { z } from "zod";
import { EspalierError } from "../errors.js";
import type { ProveOutcome } from "../journal/outputs.js";
import { parseOrRefuse } from "../parse.js";
import { agentChainSchema, textSchema } from "../schemas.js";
import type { TrellisProps } from "../strategies/trellis/settings.js";
import { chooseReviewer, reviewersOf } from "../verify/review.js";
import { checksSchema, type ProofOptions, proofOptionsShape, termsOf } from "../verify/terms.js";
import { readRun } from "../view/projection.js";
import { defineWorkflow, type Workflow } from "../workflow/define.js";
import { checksOf, type Placed, placeChange, type RecheckInput, recheckInput, recordOf } from "./earlier-run.js";
import { type DriveOptions, type RunOptions, type RunResult, runOptionsSchema } from "./options.js";
import { workspaceOptionsOf } from "./place.js";
import { newRunId, type RunPlan, startRun } from "./run.js";
import { type Store, withStore } from "./store.js";

/** What proves the change today. */
export interface RecheckTerms extends ProofOptions {
  /** Default: the checks of the earlier run. */
  checks?: ProofOptions["checks"];
  /** Checks to run after those. */
  moreChecks?: ProofOptions["checks"];
  /** The review goes to the first of Terra, Fable and Sol that edited nothing. They are needed unless `review` is false. */
  agents?: Partial<TrellisProps["agents"]>;
  /** Gives the review in their place. An earlier review is then reused only if it gave that one. */
  reviewer?: TrellisProps["reviewer"];
}

export interface RecheckOptions extends DriveOptions, RecheckTerms, Pick<RunOptions, "runId" | "launch"> {
  /** A branch, tag or commit to move the change onto first. Default: the change stays on the files that its run began with. */
  onto?: string;
  /** What the change is meant to do. Default: the request of the earlier run. */
  request?: string;
}

const optionsSchema = runOptionsSchema.omit({ input: true, maxConcurrency: true, revision: true }).extend({
  ...proofOptionsShape,
  moreChecks: checksSchema.optional(),
  agents: z.record(z.string(), agentChainSchema).optional(),
  reviewer: agentChainSchema.optional(),
  onto: textSchema.optional(),
  request: textSchema.optional(),
});

/** The workflow of a recheck, with which one that has stopped can be resumed. */
export function recheckWorkflow(options: RecheckTerms): Workflow<typeof recheckInput> {
  return defineWorkflow({ name: "recheck", input: recheckInput, view: "trellis" }, ({ input }) => {
    const { prompt: request, acceptance, commit, editors, failedReviews } = input;
    const { role, agent: reviewer } = chooseReviewer(reviewersOf(options), editors) ?? {};
    const reviews = input.reviews.filter(({ agent }) => !options.reviewer || reviewer?.some(({ id }) => id === agent));
    const props = {
      ...termsOf(options),
      checks: checksOf(options, input),
      id: "recheck",
      request,
      acceptance,
      reviewer,
    };
    return { kind: "prove", props, earlier: { commit, editors, reviews, failedReviews, role } };
  });
}

/** With `placed`, that commit is proven in place of the run's own result. */
export async function planRecheck(of: string, options: RecheckOptions & Store, placed?: Placed): Promise<RunPlan> {
  parseOrRefuse(optionsSchema, options, { what: "The call of recheckRun", code: "invalid_options" });
  const { runId = newRunId(), onto } = options;
  const refuse = (problem: string): EspalierError => new EspalierError("invalid_options", `Run ${of} ${problem}`);
  const report = await readRun(options.journal, of);
  if (report.run.status === "running") throw refuse("is still running. Wait for it, or cancel it.");
  const { snapshot: start, head } = report.run;
  if (!start || !head) throw refuse("has merged no change, so there is nothing to prove.");
  const record = recordOf(report);
  const request = options.request ?? record.prompt;
  if (!request) throw refuse("has no request on record. Say what its change is meant to do, with --request (request).");
  if (checksOf(options, record).length === 0)
    throw refuse("had no check, and none is given now. Give one with --check (checks).");
  if (options.review !== false && reviewersOf(options).length === 0)
    throw refuse("cannot be reviewed without an agent for Terra, Fable or Sol. Give agents, or turn the review off.");
  const { snapshot, commit } =
    placed ?? (await placeChange({ ...report.run, snapshot: start, head }, { ...options, runId, request }));
  const input: RecheckInput = { ...record, of, onto, prompt: request, commit };
  const { cwd, origin } = workspaceOptionsOf(report.run, options);
  const revision = placed?.snapshot.commit ?? onto ?? report.run.revision;
  const workflow = recheckWorkflow(options) as Workflow;
  return { workflow, options: { ...options, runId, input, cwd, revision }, snapshot, commits: [commit], origin };
}

/**
 * Proves the result of a run again, as a new run. Every check runs afresh, and a review of the same diff is reused. The
 * earlier run is untouched.
 */
export async function recheckRun(of: string, options: RecheckOptions = {}): Promise<RunResult<ProveOutcome>> {
  const result = withStore(options, async (store) => startRun(await planRecheck(of, { ...options, ...store })));
  return result as Promise<RunResult<ProveOutcome>>;
}
