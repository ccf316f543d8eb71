import {
  changedFilesOf,
  digestOf,
  type FailedApproach,
  type Learner,
  type Learning,
  type MemoryConfig,
  type MemoryRecord,
  type MemoryStore,
  maxNoteLength,
  noteOf,
  Recalled,
  type Recollection,
  recallBlock,
  type StoredMemory,
} from "@espalier/memory-core";
import { defineTool, type ToolDefinition } from "@espalier/tool-context";
import { z } from "zod";
import { messageOf } from "../../errors.js";
import { bareGoal } from "../../feedback.js";
import { keyOf, type OutboxEntry, type RunEvent, type StoredEvent } from "../../journal/events.js";
import { type Journal, outboxEntryOf } from "../../journal/journal.js";
import { projectRoot } from "../../state-dir.js";
import type { Head, RunFiles } from "../files.js";
import type { Secrets } from "../secrets.js";
import { type Claim, type Described, mustWait, type Observation, type RunEnding, refute } from "./claims.js";
import { conclude } from "./conclusion.js";
import { openDefaultMemoryStore } from "./default-store.js";
import { readCommit, readFolder } from "./files.js";
import { addressOf, OutboxSender } from "./sender.js";

export interface RunMemoryOptions {
  runId: string;
  journal: Journal;
  stateDir: string;
  cwd: string | undefined;
  /** Default: Postgres at `ESPALIER_DATABASE_URL`, or else SQLite in the state folder. */
  store: MemoryStore | undefined;
  events: readonly StoredEvent[];
  files: RunFiles;
  secrets: Secrets;
  record(event: RunEvent): Promise<void>;
}

const maxNotesPerCall = 20;
/** How long a recall waits for deliveries that are under way. It counts against the recall's own deadline. */
const catchUpMs = 1500;
const lastDeliveryMs = 5000;
/** How long anything waits for a store that has missed a deadline, until it meets one again. */
const shortWaitMs = 500;

const isProofReview = ({ meta }: Described): boolean => meta.trellis?.phase === "review";

/** Those who make changes must not be able to leave advice for the review that judges later ones. */
const isFitForReview = ({ metadata: { run, role, phase } }: StoredMemory): boolean =>
  run === undefined || role === "user" || phase === "review";

/** A run's use of its memory store. Nothing here fails a task, and a run that uses no memory opens no store. */
export class RunMemory {
  private readonly address: string;
  private readonly session: string;
  private readonly recalled = new Recalled();
  /** The notes that wait for a proof, by task and then by id. */
  private readonly notes = new Map<string, Map<string, MemoryRecord>>();
  private readonly aside: Claim[] = [];
  private readonly observations: Observation[] = [];
  private isSlow = false;
  private opening: Promise<MemoryStore> | undefined;
  private sender: OutboxSender | undefined;
  private caughtUp: Promise<void> | undefined;

  constructor(private readonly options: RunMemoryOptions) {
    const { runId, events, store } = options;
    this.address = addressOf(store);
    this.session = `${runId}/${1 + events.filter((event) => event.type === "run.resumed").length}`;
    for (const event of events) {
      if (event.type === "task.started" && event.recalled)
        this.recalled.add(event.recalled.block, event.recalled.memories);
      if (event.type === "memory.recalled") this.recalled.add(event.block, event.memories);
      if (event.type === "memory.noted") this.holdNote(event);
      if (event.type === "run.resumed" && event.accepted.length > 0)
        for (const task of event.discarded) this.notes.delete(keyOf(task));
    }
  }

  /** What to put before a task's prompt. Undefined when its policy asks for nothing. */
  async recallFor(
    descriptor: Described,
    { goal, head }: { goal: string; head: Head },
  ): Promise<Recollection | undefined> {
    const { memoryConfig: config } = descriptor;
    if (!config || (config.recall === false && config.primers.length === 0)) return undefined;
    // What earlier runs left undelivered should be there for this one to find.
    this.caughtUp ??= this.send().rest(catchUpMs);
    return this.recall(config, {
      query: config.recall === "auto" ? bareGoal(goal) : config.recall,
      head,
      descriptor,
      after: this.caughtUp,
    });
  }

  /** The digest of a task that succeeded and has nothing to prove, if its policy keeps one. */
  digest(descriptor: Described, learning: Learning): OutboxEntry | undefined {
    const { memoryConfig: config } = descriptor;
    const record =
      config?.retain === "on-complete" &&
      digestOf(this.options.secrets.remove(learning), this.learner(descriptor, config));
    return record ? this.entry(record) : undefined;
  }

  /** Keeps a claim until the run ends, whatever becomes of the line of steps that made it. */
  setAside(claim: Claim): void {
    if (claim.descriptor.memoryConfig) this.aside.push(claim);
  }

  observe(observation: Observation): void {
    if (observation.descriptor.memoryConfig) this.observations.push(observation);
  }

  /** None of these claims will be kept, and the edits among them are kept as an approach that failed. */
  refute(claims: readonly Claim[], why: Omit<FailedApproach, "approach">): void {
    const failure = refute(claims, why);
    if (failure) this.observe(failure);
  }

  /** Sends what the run has learned. A resume that comes to the same end finds the same records, and repeats none. */
  async conclude(claims: readonly Claim[], ending: RunEnding): Promise<void> {
    const { files, secrets, record: write } = this.options;
    const learned = await conclude({ claims, aside: this.aside, observations: this.observations }, ending, {
      ...{ files, secrets },
      notesOf: (task) => [...(this.notes.get(keyOf(task))?.values() ?? [])],
      learner: (descriptor, config) => this.learner(descriptor, config),
    }).catch((error: unknown) => this.warn(`What this run learned could not be kept. ${messageOf(error)}`));
    // With a time each, a block would call one of them newer than another.
    const now = new Date();
    await Promise.all(
      learned?.map(({ task, record }) => write({ type: "memory.queued", ...task, ...this.entry(record, now) })) ?? [],
    );
  }

  /** The model gives only the text. The banks, the tags and the origin are the task's. */
  toolsFor(descriptor: Described, work: { edits: boolean; head: Head }): ToolDefinition[] {
    const { id, iteration, memoryConfig: config } = descriptor;
    if (!config?.tools) return [];
    let notes = 0;
    const remember = defineTool({
      name: "remember",
      description:
        "Saves one lasting fact or lesson about this project for later runs. Make it stand alone. To correct a recalled memory, give its id as replaces.",
      input: z.object({ content: z.string().regex(/\S/).max(maxNoteLength), replaces: z.string().optional() }),
      execute: async ({ content, replaces }) => {
        const replaced = replaces?.trim() ? this.correctable(replaces.trim(), config) : undefined;
        if (++notes > maxNotesPerCall) throw new Error(`A task may remember ${maxNotesPerCall} things.`);
        const recalled = mustWait(work) ? this.recalled.withoutDoubted() : this.recalled;
        const learner = { ...this.learner(descriptor, config), recalled };
        const record = noteOf(this.options.secrets.remove(content), learner, replaced);
        if (!record) return "Known.";
        if (!mustWait(work)) {
          await this.options.record({ type: "memory.queued", id, iteration, ...this.entry(record) });
          return "Saved.";
        }
        const noted = { type: "memory.noted" as const, id, iteration, record };
        this.holdNote(noted);
        await this.options.record(noted);
        return "Noted. It is saved if this work stands.";
      },
    });
    const recall = defineTool({
      name: "recall",
      description: "Searches what earlier work on this project has learned.",
      input: z.object({ query: z.string().regex(/\S/) }),
      execute: async ({ query }) => {
        const asking = { query, descriptor, head: work.head, after: this.sender?.rest(catchUpMs) };
        const { block, memories, problems } = await this.recall({ ...config, primers: [] }, asking);
        if (block) await this.options.record({ type: "memory.recalled", id, iteration, block, memories });
        return block || (problems.length > 0 ? "Memory is unavailable." : "Nothing found.");
      },
    });
    return [remember, recall] as ToolDefinition[];
  }

  /** Starts a delivery of the outbox. */
  send(): OutboxSender {
    this.sender ??= new OutboxSender({
      journal: this.options.journal,
      address: this.address,
      store: () => this.store(),
    });
    this.sender.send();
    return this.sender;
  }

  /** Gives the deliveries a little time, unless the user is waiting to stop. */
  async finish({ hurry }: { hurry: boolean }): Promise<void> {
    // An earlier owner may have died between queueing a memory and delivering it.
    if (!this.sender && this.options.events.some(outboxEntryOf)) this.send();
    if (!this.sender) return;
    await this.sender.close(hurry || this.isSlow ? shortWaitMs : lastDeliveryMs);
    const left = (await this.options.journal.undelivered()).filter((entry) => entry.store === this.address).length;
    const why = this.sender.problem ?? "The store has not finished with them.";
    if (left > 0)
      await this.warn(
        `The journal keeps ${left} undelivered memories, and the next run that uses memory will deliver them. ${why}`,
      );
  }

  async close(): Promise<void> {
    await this.sender?.close(0);
    if (!this.options.store) await (await this.opening?.catch(() => undefined))?.close();
  }

  private holdNote(noted: Extract<RunEvent, { type: "memory.noted" }>): void {
    const [key, { record }] = [keyOf(noted), noted];
    this.notes.set(key, (this.notes.get(key) ?? new Map()).set(record.id, record));
  }

  /** The whole id of a memory that a task may correct. */
  private correctable(id: string, { bank }: MemoryConfig): string {
    const shown = this.recalled.find(id);
    if (!shown)
      throw new Error(
        `No recalled memory has the id ${JSON.stringify(id)}. Give the id in its label, or leave replaces out.`,
      );
    if (shown.bank !== bank)
      throw new Error(`That memory is in the bank "${shown.bank}", which this task only reads. Leave replaces out.`);
    return shown.id;
  }

  private async recall(
    config: MemoryConfig,
    {
      query,
      descriptor,
      head,
      after,
    }: { query: string | false; descriptor: Described; head: Head; after: Promise<void> | undefined },
  ): Promise<Recollection> {
    const store = Promise.resolve(after).then(() => this.store());
    const { runId, secrets, files, cwd = process.cwd() } = this.options;
    const recollection = await recallBlock({
      ...{ store, config, query: secrets.remove(query) },
      exclude: { run: runId, kind: "digest" },
      only: isProofReview(descriptor) ? isFitForReview : undefined,
      deadlineMs: this.isSlow ? shortWaitMs : this.options.store?.recallTimeoutMs,
      changedFiles: (memories) =>
        changedFilesOf(memories, files.start ? readCommit(files, head) : readFolder(projectRoot(cwd))),
    });
    const found = secrets.remove(recollection);
    this.isSlow = found.problems.some((problem) => problem.includes("No answer came"));
    this.recalled.add(found.block, found.memories);
    await Promise.all(found.problems.map((problem) => this.warn(problem)));
    return found;
  }

  private store(): Promise<MemoryStore> {
    const open = async (): Promise<MemoryStore> => {
      if (process.env.HINDSIGHT_URL)
        await this.warn(
          "HINDSIGHT_URL is set, but this program gave the run no memoryStore, so it uses its default. Pass hindsightFromEnv(process.env).",
        );
      const { stateDir, journal, cwd } = this.options;
      return openDefaultMemoryStore({ stateDir, journal, cwd });
    };
    this.opening ??= this.options.store ? Promise.resolve(this.options.store) : open();
    return this.opening;
  }

  private entry(record: OutboxEntry["record"], time = new Date()): OutboxEntry {
    return { store: this.address, record: { ...record, timestamp: time.toISOString() } };
  }

  private learner(descriptor: Described, config: MemoryConfig): Learner {
    const { id, meta } = descriptor;
    const origin = { run: this.options.runId, session: this.session, task: id, role: meta.trellis?.role ?? "task" };
    return {
      config,
      origin: isProofReview(descriptor) ? { ...origin, phase: "review" } : origin,
      recalled: this.recalled,
    };
  }

  private warn(message: string): Promise<void> {
    return this.options.record({ type: "run.warning", message });
  }
}
