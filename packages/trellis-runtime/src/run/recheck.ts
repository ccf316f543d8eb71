// Proves the result of an earlier run again, as a run of its own that has no worker.

import type { Check, Review } from "@espalier/proof";
import { listPaths, shorten } from "@espalier/trellis-ir";
import { openWorkspace, type Snapshot } from "@espalier/workspace";
import { z } from "zod";
import { Secrets } from "../engine/secrets.js";
import { EspalierError } from "../errors.js";
import type { ProveOutcome } from "../journal/outputs.js";
import { parseOrRefuse } from "../parse.js";
import { acceptanceSchema, agentChainSchema, textSchema } from "../schemas.js";
import type { TrellisProps } from "../strategies/trellis/settings.js";
import { chooseReviewer, reviewerRoles } from "../verify/review.js";
import { checksSchema, distinctChecks, type ProofOptions, proofOptionsShape, termsOf } from "../verify/terms.js";
import { checkRoundOf, recordedProofOf } from "../view/outputs.js";
import { type RunReport, type RunView, readRun } from "../view/projection.js";
import { defineWorkflow, type Workflow } from "../workflow/define.js";
import { type DriveOptions, type RunOptions, type RunResult, runOptionsSchema } from "./options.js";
import { workspaceOptionsOf } from "./place.js";
import { newRunId, startRun } from "./run.js";
import { type Store, withStore } from "./store.js";

/** What proves the change today. */
export interface RecheckTerms extends ProofOptions {
  /** Default: the checks of the earlier run. */
  checks?: ProofOptions["checks"];
  /** Checks to run after those. */
  moreChecks?: ProofOptions["checks"];
  /** The review goes to the first of Terra, Fable and Sol that edited nothing. They are needed unless `review` is false. */
  agents?: Partial<TrellisProps["agents"]>;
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
  onto: textSchema.optional(),
  request: textSchema.optional(),
});

const inputSchema = z.object({
  /** The id of the earlier run. */
  of: z.string(),
  onto: z.string().optional(),
  prompt: z.string(),
  acceptance: acceptanceSchema,
  checks: checksSchema,
  commit: z.string(),
  editors: z.array(z.string()),
  reviews: z.array(z.custom<Review>()),
  failedReviews: z.array(z.string()).optional(),
});
type RecheckInput = z.input<typeof inputSchema>;

function checksOf({ checks, moreChecks = [] }: RecheckTerms, earlier: Pick<RecheckInput, "checks">): Check[] {
  return distinctChecks([...(checks ?? earlier.checks), ...moreChecks]);
}

/** The workflow of a recheck, with which one that has stopped can be resumed. */
export function recheckWorkflow({ agents = {}, ...options }: RecheckTerms): Workflow<typeof inputSchema> {
  return defineWorkflow({ name: "recheck", input: inputSchema, view: "trellis" }, ({ input }) => {
    const { prompt: request, acceptance, commit, editors, reviews, failedReviews } = input;
    const choices = reviewerRoles.flatMap((role) => (agents[role] ? { role, agent: [agents[role]].flat() } : []));
    const { role, agent: reviewer } = chooseReviewer(choices, editors) ?? {};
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

const distinct = <Value>(values: readonly Value[]): Value[] => [
  ...new Map(values.map((value) => [JSON.stringify(value), value])).values(),
];

/** What a run was asked, how it was checked and reviewed, and who made its change. */
function recordOf({
  run,
  tasks: all,
}: RunReport): Partial<RecheckInput> & Pick<RecheckInput, "checks" | "editors" | "reviews"> {
  const tasks = all.filter(({ status }) => status !== "discarded");
  const proofs = tasks.flatMap((task) => recordedProofOf(task) ?? []);
  const baselines = tasks
    .flatMap((task) => checkRoundOf(task) ?? [])
    .filter(({ on, rerun }) => on === "baseline" && !rerun);
  const earlier = run.workflow === "recheck" ? inputSchema.safeParse(run.input).data : undefined;
  const { prompt } = Object(run.input) as { prompt?: unknown };
  const criteria = distinct(proofs.map(({ acceptance }) => acceptance));
  const editors = tasks.flatMap(({ attempts }) => attempts.flatMap(({ agent, change }) => (change && agent) || []));
  return {
    prompt:
      distinct(proofs.map(({ request }) => request)).join("\n\n") || (typeof prompt === "string" ? prompt : undefined),
    acceptance: criteria.length === 1 ? criteria[0] : earlier?.acceptance,
    checks: distinct(
      proofs.length > 0
        ? proofs.flatMap(({ checks }) => checks)
        : baselines.flatMap(({ checks }) => checks.map(({ command }) => ({ run: command }))),
    ),
    editors: distinct([...(earlier?.editors ?? []), ...editors]),
    reviews: [...(earlier?.reviews ?? []), ...proofs.flatMap(({ proof }) => proof.review ?? [])],
    failedReviews: proofs.findLast(({ proof }) => proof.commit === run.head)?.failedReviews,
  };
}

/** The commit to prove and its base, both kept under the new run's id. */
async function placeChange(
  run: RunView & Required<Pick<RunView, "snapshot" | "head">>,
  options: RecheckOptions & Store & { runId: string; request: string },
): Promise<{ snapshot: Snapshot; commit: string }> {
  const { runId, onto, request } = options;
  const open = options.openWorkspace ?? openWorkspace;
  // Opening the workspace of a detached run fetches its commits.
  const { shared, ...place } = workspaceOptionsOf(run, options);
  if (shared) await (await open({ ...place, shared })).close();
  const workspace = await open(place);
  try {
    const snapshot = onto === undefined ? run.snapshot : await workspace.snapshot({ runId, revision: onto });
    const secrets = new Secrets({ ...options, cwd: place.cwd });
    const message = `${shorten(secrets.remove(request).trim().split("\n", 1)[0] ?? "", 71)}\n\nThe change of run ${run.runId}, moved onto ${onto}.`;
    const moved = await workspace.move(
      { from: run.snapshot.commit, to: run.head },
      { onto: snapshot.commit, runId, message },
    );
    if ("conflicts" in moved)
      throw new EspalierError(
        "move_conflict",
        `The change of run ${run.runId} conflicts with ${onto} in ${listPaths(moved.conflicts)}. Run the request again on that branch.`,
      );
    if (onto !== undefined && (await workspace.treeOf(moved.commit)) === (await workspace.treeOf(snapshot.commit)))
      throw new EspalierError(
        "invalid_options",
        `${onto} already holds the change of run ${run.runId}, so there is nothing to prove.`,
      );
    return { snapshot, commit: moved.commit };
  } finally {
    await workspace.close();
  }
}

/**
 * Proves the result of a run again, as a new run. Every check runs afresh, and a review of the same diff is reused. The
 * earlier run is untouched.
 */
export async function recheckRun(of: string, options: RecheckOptions = {}): Promise<RunResult<ProveOutcome>> {
  parseOrRefuse(optionsSchema, options, { what: "The call of recheckRun", code: "invalid_options" });
  const { runId = newRunId(), onto } = options;
  const refuse = (problem: string): EspalierError => new EspalierError("invalid_options", `Run ${of} ${problem}`);
  return withStore(options, async (store) => {
    const report = await readRun(store.journal, of);
    if (report.run.status === "running") throw refuse("is still running. Wait for it, or cancel it.");
    const { snapshot: start, head } = report.run;
    if (!start || !head) throw refuse("has merged no change, so there is nothing to prove.");
    const record = recordOf(report);
    const request = options.request ?? record.prompt;
    if (!request)
      throw refuse("has no request on record. Say what its change is meant to do, with --request (request).");
    if (checksOf(options, record).length === 0)
      throw refuse("had no check, and none is given now. Give one with --check (checks).");
    if (options.review !== false && !reviewerRoles.some((role) => options.agents?.[role]))
      throw refuse("cannot be reviewed without an agent for Terra, Fable or Sol. Give agents, or turn the review off.");
    const { snapshot, commit } = await placeChange(
      { ...report.run, snapshot: start, head },
      { ...options, ...store, runId, request },
    );
    const input: RecheckInput = { ...record, of, onto, prompt: request, commit };
    const { cwd, origin } = workspaceOptionsOf(report.run, { ...options, ...store });
    const run = {
      ...options,
      ...store,
      runId,
      input,
      cwd,
      revision: onto ?? report.run.revision,
    };
    return startRun(recheckWorkflow(options) as Workflow, run, {
      given: [{ type: "workspace.created", snapshot }],
      origin,
    });
  }) as Promise<RunResult<ProveOutcome>>;
}
