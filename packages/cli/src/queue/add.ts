import { databaseUrl, queueRun, type RunPlan } from "@espalier/trellis-runtime/internal";
import { originOf } from "../pull/origin.js";

/** Gives the run's id. With Postgres, the run's commits go to the remote for the workers. */
export async function addToQueue(plan: RunPlan, uncommitted?: "send" | "leave"): Promise<string> {
  if (!databaseUrl()) return queueRun(plan);
  const { forWorkers } = await import("../commands/cluster/detached.js");
  const { requires } = forWorkers({ kind: "solve" }, plan.options.cwd ?? process.cwd());
  // Its pull request has a branch of its own, and a second would start CI twice.
  const noBranch = originOf(plan.options).pr && true;
  return queueRun(plan, { forWorkers: { uncommitted, requires, noBranch } });
}
