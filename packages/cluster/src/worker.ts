import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { EspalierError } from "@espalier/trellis-runtime";
import { messageOf, parseOrRefuse, remoteName } from "@espalier/trellis-runtime/internal";
import { openPostgresJournal, type Project } from "@espalier/trellis-runtime/postgres";
import { fetchRemote, findCheckout } from "@espalier/workspace";
import type { Job, PgBoss } from "pg-boss";
import { z } from "zod";
import type { Assignment, AssignmentResult } from "./assignment.js";
import { recordMetrics } from "./metrics.js";
import { type JobData, openQueue, queueOf } from "./queue.js";

export type WorkerEvent =
  | { type: "run.taken"; assignment: Assignment }
  | ({ type: "run.left"; assignment: Assignment } & AssignmentResult)
  /** The run goes back to the queue. */
  | { type: "run.lost"; assignment: Assignment; message: string }
  /** With the database or the remote. The worker keeps trying. */
  | { type: "worker.problem"; message: string };

export interface WorkerOptions {
  url: string;
  /** A folder in the clone that it keeps fetched. Give `driveAssignment` the same. Default: the current one. */
  cwd?: string;
  /** Likewise. Default: `ESPALIER_REMOTE`, or else `origin`. */
  remote?: string;
  /** The project whose runs it takes. Default: `ESPALIER_PROJECT`, or else that of its clone. */
  project?: string;
  /** How many runs it holds at once. Each has its own cap on tasks. Default: 4. */
  runs?: number;
  /** Shown beside its runs. Default: the host's name and the process id. */
  name?: string;
  /** Calls `driveAssignment`, here or in a child process. When `interrupt` fires, it must stop the run and settle. */
  drive(assignment: Assignment, interrupt: AbortSignal): Promise<AssignmentResult>;
  onEvent?(event: WorkerEvent): void;
}

export interface Worker {
  readonly name: string;
  /** The name of the project whose runs it takes. */
  readonly project: string;
  /** Whether it takes runs: it is not draining, and the database answers. */
  isReady(): Promise<boolean>;
  /** Takes no more runs, and resolves when it has none. Those that remain when `deadline` fires are handed back. */
  drain(deadline: AbortSignal): Promise<void>;
}

const callback = z.custom((value) => typeof value === "function", "expected a function");
const optionsSchema = z.strictObject({
  url: z.string(),
  cwd: z.string().optional(),
  remote: z.string().optional(),
  project: z.string().optional(),
  runs: z.int().min(1).max(64).optional(),
  name: z
    .string()
    .regex(/^[^\p{Cc}]{1,200}$/u)
    .optional(),
  drive: callback,
  onEvent: callback.optional(),
});

const fetchEveryMs = 60 * 60_000;
const probeMs = 3000;

/** A wrong address, a newer format or a pool in transaction mode stops the worker now, and not each of its runs. */
async function connect(
  { url, cwd, remote, project }: WorkerOptions,
  onError: (error: unknown) => void,
): Promise<{ boss: PgBoss; project: Project }> {
  const journal = await openPostgresJournal({ url, cwd, remote, project });
  try {
    await journal.probeOwnership();
    return { boss: await openQueue(journal, { supervise: true, onError }), project: journal.project };
  } finally {
    await journal.close();
  }
}

/** Resolves once the worker has reached its remote and the database, and takes runs. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  parseOrRefuse(optionsSchema, options, { what: "The call of startWorker", code: "invalid_options" });
  const { cwd = process.cwd(), runs = 4, name = `${hostname()}:${process.pid}`, drive, onEvent } = options;
  if (!(await findCheckout(cwd))) {
    const message = `${cwd} is not in a git repository. Start a worker in its own clone of the project.`;
    throw new EspalierError("workspace_unavailable", message);
  }
  const refresh = (): Promise<void> => fetchRemote({ cwd, remote: remoteName(options) });
  const onError = (error: unknown): void => onEvent?.({ type: "worker.problem", message: messageOf(error) });
  await refresh();
  const { boss, project } = await connect(options, onError);
  const queueName = queueOf(project);
  const refreshing = setInterval(() => refresh().catch(onError), fetchEveryMs);

  const handBack = new AbortController();
  let [active, draining] = [0, false];
  const queued = (): Promise<number | undefined> =>
    Promise.race([
      boss.getQueue(queueName).then((queue) => queue?.queuedCount),
      sleep(probeMs, undefined, { ref: false }),
    ]).catch(() => undefined);
  const metrics = recordMetrics({ slots: runs, active: () => active, queued });

  /** pg-boss delivers the job again if this rejects. */
  async function runJob({ id, data, retryCount, signal }: Job<JobData>): Promise<void> {
    const assignment: Assignment = { ...data, job: id, delivery: retryCount + 1, worker: name, project: project.name };
    const began = performance.now();
    let result: AssignmentResult | undefined;
    active++;
    metrics.taken(assignment.delivery);
    onEvent?.({ type: "run.taken", assignment });
    try {
      result = await drive(assignment, AbortSignal.any([signal, handBack.signal]));
      onEvent?.({ type: "run.left", assignment, ...result });
    } catch (error) {
      onEvent?.({ type: "run.lost", assignment, message: messageOf(error) });
    }
    active--;
    metrics.ended(result, (performance.now() - began) / 1000);
    // The queue stores this error, so it holds nothing of the run's.
    if (!result || result.status === "interrupted") throw new Error("The run is not over.");
  }

  const polling = { localConcurrency: runs, pollingIntervalSeconds: 0.5, heartbeatRefreshSeconds: 2 };
  await boss.work<JobData>(queueName, polling, ([job]) => runJob(job as Job<JobData>));
  return {
    name,
    project: project.name,
    isReady: async () => !draining && (await queued()) !== undefined,
    async drain(deadline) {
      draining = true;
      clearInterval(refreshing);
      if (deadline.aborted) handBack.abort();
      deadline.addEventListener("abort", () => handBack.abort());
      await boss.offWork(queueName, { wait: true });
      await boss.stop().catch(onError);
    },
  };
}
