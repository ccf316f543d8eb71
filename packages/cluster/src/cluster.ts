import { randomUUID } from "node:crypto";
import {
  cancelRun,
  type DetachOptions,
  EspalierError,
  Projection,
  type RunEvent,
  type StoreOptions,
  type Workflow,
} from "@espalier/trellis-runtime";
import { endInPlace, environmentShape, packRun, parseOrRefuse, requireKept } from "@espalier/trellis-runtime/internal";
import {
  openPostgresJournal,
  type PostgresJournal,
  type PostgresJournalOptions,
} from "@espalier/trellis-runtime/postgres";
import { type ZodType, z } from "zod";
import { type Instructions, type JobData, jobOptions, openQueue, queueOf } from "./queue.js";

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

/** Connects to the database that a project's workers share. It sees only that project, by default the current folder's. */
export async function openCluster(place: PostgresJournalOptions): Promise<Cluster> {
  const journal = await openPostgresJournal(place);
  // Nothing runs in the background here, so an error that matters also fails the call that it belongs to.
  const boss = await openQueue(journal, { supervise: false, onError() {} }).catch(async (error: unknown) => {
    await journal.close();
    throw error;
  });

  function enqueue(data: JobData, events?: readonly RunEvent[]): Promise<void> {
    const id = randomUUID();
    return journal.assign({ runId: data.runId, job: id, events }, (query) => {
      const executeSql = async (text: string, values?: unknown[]) => ({ rows: await query(text, values) });
      return boss.send(queueOf(journal.project), data, { ...jobOptions, id, db: { executeSql } });
    });
  }

  /** Only the workers of a run's own project can fetch its commits. */
  async function requireOwnClone({ cwd = place.cwd, remote = place.remote }: DetachOptions): Promise<void> {
    if (cwd === place.cwd && remote === place.remote) return;
    const { number, name } = await journal.findProject({ cwd, remote, project: place.project });
    if (number === journal.project.number) return;
    throw new EspalierError(
      "invalid_options",
      `This run is of the project ${name}, and the cluster was opened for ${journal.project.name}. Give openCluster the same cwd and remote.`,
    );
  }

  const here = { cwd: place.cwd, remote: place.remote };
  return {
    journal,
    async submit(workflow, options = {}) {
      await requireOwnClone(options);
      const { runId, events } = await packRun(workflow as Workflow, { ...here, ...options, journal });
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
      requireKept(new Projection(events).report().run);
      if ((await journal.get(runId))?.status === "succeeded") return;
      await enqueue({ ...instructions, runId, after: events.length });
    },
    async interrupt(runId, options) {
      // Only a run that has ended leaves the queue.
      if ((await cancelRun(runId, { ...here, ...options, journal })) !== "cancelled") return;
      const writer = await journal.claim(runId);
      await endInPlace({ journal, runId, writer }, { status: "interrupted" }).finally(() => writer.release());
    },
    async close() {
      await Promise.all([boss.stop({ graceful: false }), journal.close()]);
    },
  };
}
