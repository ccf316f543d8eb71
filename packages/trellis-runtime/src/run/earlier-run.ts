// What a recheck and a revision take over from the run that they follow.

import type { Check, Review } from "@espalier/proof";
import { listPaths } from "@espalier/trellis-ir";
import { openWorkspace, type Snapshot } from "@espalier/workspace";
import { z } from "zod";
import { Secrets } from "../engine/secrets.js";
import { EspalierError } from "../errors.js";
import type { StoredOutcome } from "../journal/outputs.js";
import { acceptanceSchema } from "../schemas.js";
import { commitMessage } from "../verify/commit-message.js";
import { checksSchema, commandOf, distinctChecks } from "../verify/terms.js";
import { checkRoundOf, recordedProofOf } from "../view/outputs.js";
import type { RunReport, RunView } from "../view/projection.js";
import type { DriveOptions } from "./options.js";
import { workspaceOptionsOf } from "./place.js";
import type { Store } from "./store.js";

export const recheckInput = z.object({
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
export type RecheckInput = z.input<typeof recheckInput>;

export function checksOf(
  { checks, moreChecks = [] }: Partial<Record<"checks" | "moreChecks", readonly Check[]>>,
  earlier: Pick<RecheckInput, "checks">,
): Check[] {
  return distinctChecks([...(checks ?? earlier.checks), ...moreChecks]);
}

const distinct = <Value>(values: readonly Value[]): Value[] => [
  ...new Map(values.map((value) => [JSON.stringify(value), value])).values(),
];

/** What a run was asked, how it was checked and reviewed, and who made its change. */
export function recordOf({
  run,
  tasks: all,
}: RunReport): Partial<RecheckInput> & Pick<RecheckInput, "checks" | "editors" | "reviews"> {
  const tasks = all.filter(({ status }) => status !== "discarded");
  const proofs = tasks.flatMap((task) => recordedProofOf(task) ?? []);
  const baselines = tasks
    .flatMap((task) => checkRoundOf(task) ?? [])
    .filter(({ on, rerun }) => on === "baseline" && !rerun);
  const earlier = run.workflow === "recheck" ? recheckInput.safeParse(run.input).data : undefined;
  const { prompt } = Object(run.input) as { prompt?: unknown };
  // Only the input says which checks were detected, until a verdict records them.
  const detected = run.workflow === "solve" ? (checksSchema.safeParse(Object(run.input).checks).data ?? []) : [];
  const asGiven = (command: string): Check =>
    detected.find((check) => commandOf(check) === command) ?? { run: command };
  const criteria = distinct(proofs.map(({ acceptance }) => acceptance));
  const editors = tasks.flatMap(({ attempts }) => attempts.flatMap(({ agent, change }) => (change && agent) || []));
  return {
    prompt:
      distinct(proofs.map(({ request }) => request)).join("\n\n") || (typeof prompt === "string" ? prompt : undefined),
    acceptance: criteria.length === 1 ? criteria[0] : earlier?.acceptance,
    checks: distinct(
      proofs.length > 0
        ? proofs.flatMap(({ checks }) => checks)
        : baselines.flatMap(({ checks }) => checks.map(({ command }) => asGiven(command))),
    ),
    editors: distinct([...(earlier?.editors ?? []), ...editors]),
    reviews: [...(earlier?.reviews ?? []), ...proofs.flatMap(({ proof }) => proof.review ?? [])],
    failedReviews: proofs.findLast(({ proof }) => proof.commit === run.head)?.failedReviews,
  };
}

/** A commit and its base, both kept under a new run's id. */
export interface Placed {
  snapshot: Snapshot;
  commit: string;
}

/** Gives the earlier run's change to a new run. */
export async function placeChange(
  run: RunView & Required<Pick<RunView, "snapshot" | "head">>,
  options: DriveOptions & Store & { runId: string; request: string; onto?: string },
): Promise<Placed> {
  const { runId, onto, request } = options;
  const open = options.openWorkspace ?? openWorkspace;
  // Opening the workspace of a detached run fetches its commits.
  const { shared, ...place } = workspaceOptionsOf(run, options);
  if (shared) await (await open({ ...place, shared })).close();
  const workspace = await open(place);
  try {
    const snapshot = onto === undefined ? run.snapshot : await workspace.snapshot({ runId, revision: onto });
    const secrets = new Secrets({ ...options, cwd: place.cwd });
    const { title } = Object(run.output) as Partial<StoredOutcome>;
    const message = commitMessage(
      secrets.remove({ title, request }),
      `The change of run ${run.runId}, moved onto ${onto}.`,
    );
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
