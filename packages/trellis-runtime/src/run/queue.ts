// Puts runs in the queue, and records what happens to a run while nobody works on it.

import { openWorkspace, type Snapshot } from "@espalier/workspace";
import { asIdle, type RunEvent, type RunStarted } from "../journal/events.js";
import type { Journal, RunWriter } from "../journal/journal.js";
import { runExists } from "../journal/refusals.js";
import { parseOrRefuse } from "../parse.js";
import { Projection, type RunView, readRun } from "../view/projection.js";
import { packRun } from "./detach.js";
import { type CodeOptions, type RunResult, runOptionsSchema } from "./options.js";
import { enterCheckout } from "./place.js";
import { firstEvent, newRunId, prepare, type RunPlan } from "./run.js";
import { type Store, withStore } from "./store.js";

type ForWorkers = CodeOptions & { noBranch?: true };

async function eventsForThisMachine({ workflow, options, snapshot, origin }: RunPlan, stateDir: string, runId: string) {
  const started = firstEvent(workflow.name, options);
  prepare(workflow, { ...started, runId }, options);
  const checkout = await enterCheckout(started.cwd, stateDir, origin);
  const take = async (): Promise<Snapshot> => {
    const workspace = await openWorkspace({ cwd: started.cwd, stateDir, include: options.include });
    return workspace.snapshot({ runId, revision: options.revision }).finally(() => workspace.close());
  };
  return [{ ...started, checkout }, asIdle({ type: "workspace.created", snapshot: snapshot ?? (await take()) })];
}

/** A run that starts from a commit is loaded from that commit too, so none of the checkout's own work is sent. */
async function eventsForWorkers(plan: RunPlan, store: Store, { noBranch, ...sending }: ForWorkers & { runId: string }) {
  const { input, maxConcurrency, revision, launch, budget, cwd } = plan.options;
  const options = { ...store, ...sending, input, maxConcurrency, revision, launch, budget, cwd };
  return (await packRun(plan.workflow, options, { codeAt: revision, commits: plan.commits, noBranch })).events;
}

/**
 * Stores a run that waits in the queue, and gives its id. Its files are those of now, whenever it starts. With
 * `forWorkers` its commits go to the remote, as those of a detached run do.
 */
export function queueRun(plan: RunPlan, { forWorkers }: { forWorkers?: ForWorkers } = {}): Promise<string> {
  const { runId = newRunId() } = plan.options;
  parseOrRefuse(runOptionsSchema, { runId }, { what: "The run", code: "invalid_options" });
  return withStore(plan.options, async (store) => {
    if (await store.journal.get(runId)) throw runExists(runId);
    const [started, ...events] = forWorkers
      ? await eventsForWorkers(plan, store, { ...forWorkers, runId })
      : await eventsForThisMachine(plan, store.stateDir, runId);
    const queued = asIdle({ type: "run.queued" });
    await (await store.journal.create(runId, started as RunStarted, [...events, queued])).release();
    return runId;
  });
}

/**
 * Adds an event to a run that has no owner, and rejects with `run_owned` if it has one. `decide` sees the run as it then
 * is. Resolves to false if it gave no event.
 */
export async function recordIdle(
  journal: Journal,
  runId: string,
  decide: (run: RunView) => RunEvent | undefined | false,
): Promise<boolean> {
  const writer = await journal.claim(runId);
  try {
    const event = decide(new Projection(await journal.read(runId)).report().run);
    if (event) await writer.append(asIdle(event));
    return Boolean(event);
  } finally {
    await writer.release();
  }
}

/** Journals an end to a run that this owner has not worked on, and so touches neither its files nor its branch. */
export async function endInPlace(
  { journal, runId, writer }: { journal: Journal; runId: string; writer: RunWriter },
  result: Pick<RunResult, "status" | "error">,
): Promise<void> {
  const { spend, branch, files } = (await readRun(journal, runId)).run;
  await writer.append(asIdle({ type: "run.ended", ...result, output: null, spend, branch, files }));
}
