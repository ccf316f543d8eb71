import type { ResumeOptions } from "@espalier/trellis-runtime";
import { unusable } from "@espalier/trellis-runtime/internal";
import type { PostgresJournal, Project } from "@espalier/trellis-runtime/postgres";
import type { PgBoss } from "pg-boss";

const schema = "espalier_queue";

/** Each project has a queue of its own. */
export const queueOf = ({ number }: Project): string => (number === 0 ? "runs" : `runs-${number}`);

/** The person's words for one resume. */
export type Instructions = Pick<ResumeOptions, "acceptChanges" | "unknownEffects" | "budget">;

/** What the queue stores with a job, which is one request that workers run a run until it stops. */
export interface JobData extends Instructions {
  runId: string;
  /** The run's latest event when the job was made. */
  after: number;
}

const day = 86_400;

/** These go with each job, so that a release can change them without altering the queue. */
export const jobOptions = {
  // The least that pg-boss allows.
  heartbeatSeconds: 10,
  // The most that it allows. A run that is still going then moves to another worker.
  expireInSeconds: 14 * day,
  // pg-boss must never drop a job, or its run would wait for ever. `whyGiveUp` ends a hopeless one long before this.
  retryLimit: 100_000,
  retryDelay: 0,
  retentionSeconds: 3650 * day,
  deleteAfterSeconds: day,
};

/** Opens the queue of the journal's project. Only workers supervise, which is what finds the jobs of a dead one. */
export async function openQueue(
  journal: PostgresJournal,
  { supervise, onError }: { supervise: boolean; onError(error: Error): void },
): Promise<PgBoss> {
  const { PgBoss } = await import("pg-boss");
  const boss = new PgBoss({
    ...journal.connection,
    schema,
    createSchema: !(await journal.hasSchema(schema)),
    application_name: "espalier queue",
    max: supervise ? 3 : 1,
    schedule: false,
    supervise,
    registerInstance: supervise,
    superviseIntervalSeconds: 1,
    monitorIntervalSeconds: 1,
  });
  boss.on("error", onError);
  try {
    await boss.start();
    await boss.createQueue(queueOf(journal.project));
    return boss;
  } catch (cause) {
    await boss.stop({ graceful: false }).catch(() => {});
    throw unusable(`the queue in ${journal.name}`, cause);
  }
}
