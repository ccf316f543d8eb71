import { databaseUrl, queueRun, type RunPlan } from "@espalier/trellis-runtime/internal";

/** Gives the run's id. With Postgres, the run's commits go to the remote for the workers. */
export async function addToQueue(plan: RunPlan, uncommitted?: "send" | "leave"): Promise<string> {
  if (!databaseUrl()) return queueRun(plan);
  const { forWorkers } = await import("../commands/cluster/detached.js");
  const { requires } = forWorkers({ kind: "solve" }, plan.options.cwd ?? process.cwd());
  return queueRun(plan, { forWorkers: { uncommitted, requires } });
}
