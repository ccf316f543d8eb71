import { randomUUID } from "node:crypto";
import {
  cancelRun,
  type DetachOptions,
  EspalierError,
  type RunEvent,
  type StoreOptions,
  type Workflow,
} from "@espalier/trellis-runtime";
import { endInPlace, environmentShape, packRun, parseOrRefuse } from "@espalier/trellis-runtime/internal";
import { openPostgresJournal, type PostgresJournal } from "@espalier/trellis-runtime/postgres";
import { type ZodType, z } from "zod";
import { type Instructions, type JobData, jobOptions, openQueue, queueName } from "./queue.js";

export interface Cluster {
  /** For reading and steering its runs, as with `readRun`, `followRun` and `cancelRun`. */
  readonly journal: PostgresJournal;
  /**
   * Checks the workflow and its input, sends the project's commit to the remote, and stores the run and its job in one
   * transaction. Resolves to the run's id, without waiting for a worker.
   */
  submit<Input extends ZodType>(workflow: Workflow<Input>, options?: DetachOptions<z.input<Input>>): Promise<string>;
  /** Gives a submitted run that has stopped back to the workers. Rejects with `run_owned` if they have it. */
  resume(runId: string, instructions?: Instructions): Promise<void>;
  /** Takes a run from the workers and leaves it `interrupted`, unless it ends first. No agent of it is then left. */
  interrupt(runId: string, options?: Omit<StoreOptions, "journal">): Promise<void>;
  close(): Promise<void>;
}

const instructionsSchema = z.strictObject({
  acceptChanges: z.boolean().optional(),
  unknownEffects: z.enum(["happened", "did-not-happen"]).optional(),
  budget: environmentShape.budget,
});

/** Connects to the database that a project's workers share. */
export async function openCluster({ url }: { url: string }): Promise<Cluster> {
  const journal = await openPostgresJournal({ url });
  // Nothing runs in the background here, so an error that matters also fails the call that it belongs to.
  const boss = await openQueue(url, { supervise: false, onError() {} }).catch(async (error: unknown) => {
    await journal.close();
    throw error;
  });

  function enqueue(data: JobData, events?: readonly RunEvent[]): Promise<void> {
    const id = randomUUID();
    return journal.assign({ runId: data.runId, job: id, events }, (query) => {
      const executeSql = async (text: string, values?: unknown[]) => ({ rows: await query(text, values) });
      return boss.send(queueName, data, { ...jobOptions, id, db: { executeSql } });
    });
  }

  return {
    journal,
    async submit(workflow, options = {}) {
      const { runId, events } = await packRun(workflow as Workflow, { ...options, journal });
      await enqueue({ runId, after: events.length }, events);
      return runId;
    },
    async resume(runId, instructions = {}) {
      parseOrRefuse(instructionsSchema, instructions, { what: "The call of resume", code: "invalid_options" });
      const events = await journal.read(runId);
      if (events[0]?.type !== "run.started" || !events[0].detached) {
        const message = `Run ${runId} was not started for workers, so its work is only where it began. Resume it there.`;
        throw new EspalierError("invalid_options", message);
      }
      if ((await journal.get(runId))?.status === "succeeded") return;
      await enqueue({ ...instructions, runId, after: events.length });
    },
    async interrupt(runId, options) {
      // Only a run that has ended leaves the queue.
      if ((await cancelRun(runId, { ...options, journal })) !== "cancelled") return;
      const writer = await journal.claim(runId);
      await endInPlace({ journal, runId, writer }, { status: "interrupted" }).finally(() => writer.release());
    },
    async close() {
      await Promise.all([boss.stop({ graceful: false }), journal.close()]);
    },
  };
}
