// What follows the end of a run from the queue: its pull request, and then its notice.

import { databaseUrl, messageOf, planRecheck } from "@espalier/trellis-runtime/internal";
import { defaultCeiling } from "../commands/solve/ceiling.js";
import { notify } from "../notify.js";
import type { Store } from "../project/journals.js";
import type { Host } from "../pull/host.js";
import { originOf } from "../pull/origin.js";
import { addToQueue } from "./add.js";
import type { ConfigOf } from "./run-config.js";
import { type Item, itemOf } from "./standing.js";

export interface SettleOptions {
  store: Store;
  configOf: ConfigOf;
  host(): Promise<Host>;
  /** How long a host that does not answer is tried. */
  patienceMs: number;
  signal: AbortSignal;
  onQueued(): void;
  onProblem(runId: string, message: string): void;
  /** The request has its result. */
  onSettled(item: Item): void;
}

function mayPass(error: unknown): boolean {
  const { transient, code } = Object(error) as { transient?: boolean; code?: string };
  return transient === true || ["remote_unavailable", "run_owned", "run_exists"].includes(code ?? "");
}

export function settler(options: SettleOptions): (item: Item) => Promise<"done" | "later"> {
  const { store, configOf, signal } = options;
  const failingSince = new Map<string, number>();

  /** False while a proof is to come. */
  async function delivered(runId: string): Promise<boolean> {
    const [{ deliver }, { proofTerms }] = await Promise.all([
      import("../pull/deliver.js"),
      import("../pull/proof-terms.js"),
    ]);
    const step = await deliver(store, await options.host(), runId, { keepProof: true });
    if ("prove" in step) {
      const { of, placed } = step.prove;
      const config = await configOf(of);
      const terms = await proofTerms(step.prove, config, { forWorkers: databaseUrl() !== undefined });
      const budget = config.budget ?? defaultCeiling(undefined);
      await addToQueue(await planRecheck(of.runId, { ...store, ...terms, budget }, placed));
      options.onQueued();
    }
    return "delivered" in step;
  }

  return async ({ run }) => {
    const { pr } = originOf(run);
    const runId = pr?.proofOf ?? run.runId;
    const read = async (): Promise<Item> => itemOf(await store.journal.read(runId));
    const { status, pull } = (await read()).run;
    try {
      if (pr && status === "succeeded" && !pull && !(await delivered(runId))) return "done";
    } catch (error) {
      signal.throwIfAborted();
      const { PullRefusal, recordRefusal } = await import("../pull/deliver.js");
      if (!(error instanceof PullRefusal)) {
        const since = failingSince.get(runId);
        if (since === undefined) options.onProblem(runId, messageOf(error));
        failingSince.set(runId, since ?? Date.now());
        if (mayPass(error) && Date.now() - (since ?? Date.now()) < options.patienceMs) return "later";
        await recordRefusal(
          store,
          runId,
          `The pull request could not be opened. To try again, and see why: espalier pr ${runId}`,
        );
      }
    }
    failingSince.delete(runId);
    const item = await read();
    options.onSettled(item);
    await notify((await configOf(item.run)).notify, item);
    return "done";
  };
}
