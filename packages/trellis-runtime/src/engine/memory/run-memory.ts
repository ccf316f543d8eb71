import {
  digestOf,
  type Learner,
  type Learning,
  type MemoryConfig,
  type MemoryStore,
  maxNoteLength,
  noteOf,
  Recalled,
  type Recollection,
  recallBlock,
} from "@espalier/memory-core";
import { defineTool, type ToolDefinition } from "@espalier/tool-context";
import { z } from "zod";
import type { OutboxEntry, RunEvent, StoredEvent, TaskDescriptor } from "../../journal/events.js";
import { type Journal, outboxEntryOf } from "../../journal/journal.js";
import type { Secrets } from "../secrets.js";
import { openDefaultMemoryStore } from "./default-store.js";
import { addressOf, OutboxSender } from "./sender.js";

export interface RunMemoryOptions {
  runId: string;
  journal: Journal;
  stateDir: string;
  cwd: string | undefined;
  /** Default: Postgres at `ESPALIER_DATABASE_URL`, or else SQLite in the state folder. */
  store: MemoryStore | undefined;
  events: readonly StoredEvent[];
  secrets: Secrets;
  record(event: RunEvent): Promise<void>;
}

type Described = Omit<TaskDescriptor, "kind">;

const maxNotesPerCall = 20;
/** How long a recall waits for deliveries that are under way. It counts against the recall's own deadline. */
const catchUpMs = 1500;
const lastDeliveryMs = 5000;

/** A run's use of its memory store. Nothing here fails a task, and a run that uses no memory opens no store. */
export class RunMemory {
  private readonly address: string;
  private readonly session: string;
  private readonly recalled = new Recalled();
  private opening: Promise<MemoryStore> | undefined;
  private sender: OutboxSender | undefined;
  private caughtUp: Promise<void> | undefined;

  constructor(private readonly options: RunMemoryOptions) {
    const { runId, events, store } = options;
    this.address = addressOf(store);
    this.session = `${runId}/${1 + events.filter((event) => event.type === "run.resumed").length}`;
    for (const event of events) {
      if (event.type === "task.started" && event.recalled) this.recalled.add(event.recalled.block);
      if (event.type === "memory.recalled") this.recalled.add(event.block);
    }
  }

  /** What to put before a task's prompt. Undefined when its policy asks for nothing. */
  async recallFor({ memoryConfig: config }: Described, goal: string): Promise<Recollection | undefined> {
    if (!config || (config.recall === false && config.primers.length === 0)) return undefined;
    // What earlier runs left undelivered should be there for this one to find.
    this.caughtUp ??= this.send().rest(catchUpMs);
    return this.recall(config, config.recall === "auto" ? goal : config.recall, this.caughtUp);
  }

  /** The digest of a task that succeeded, if its policy keeps one. */
  digest(descriptor: Described, learning: Learning): OutboxEntry | undefined {
    const { memoryConfig: config } = descriptor;
    const record =
      config?.retain === "on-complete" &&
      digestOf(this.options.secrets.remove(learning), this.learner(descriptor, config));
    return record ? this.entry(record) : undefined;
  }

  /** The model gives only the text. The banks, the tags and the origin are the task's. */
  toolsFor(descriptor: Described): ToolDefinition[] {
    const { id, iteration, memoryConfig: config } = descriptor;
    if (!config?.tools) return [];
    let notes = 0;
    const remember = defineTool({
      name: "remember",
      description: "Saves one lasting fact or lesson about this project for later runs. Make it stand alone.",
      input: z.object({ content: z.string().regex(/\S/).max(maxNoteLength) }),
      execute: async ({ content }) => {
        if (++notes > maxNotesPerCall) throw new Error(`A task may remember ${maxNotesPerCall} things.`);
        const record = noteOf(this.options.secrets.remove(content), this.learner(descriptor, config));
        if (record) await this.options.record({ type: "memory.queued", id, iteration, ...this.entry(record) });
        return record ? "Saved." : "Known.";
      },
    });
    const recall = defineTool({
      name: "recall",
      description: "Searches what earlier work on this project has learned.",
      input: z.object({ query: z.string().regex(/\S/) }),
      execute: async ({ query }) => {
        const { block, problems } = await this.recall({ ...config, primers: [] }, query, this.sender?.rest(catchUpMs));
        if (block) await this.options.record({ type: "memory.recalled", id, iteration, block });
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
    await this.sender.close(hurry ? 500 : lastDeliveryMs);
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

  private async recall(
    config: MemoryConfig,
    query: string | false,
    after: Promise<void> | undefined,
  ): Promise<Recollection> {
    const store = Promise.resolve(after).then(() => this.store());
    const { runId, secrets } = this.options;
    const deadlineMs = this.options.store?.recallTimeoutMs;
    const exclude = { run: runId, kind: "digest" };
    const found = secrets.remove(
      await recallBlock({ store, config, query: secrets.remove(query), exclude, deadlineMs }),
    );
    this.recalled.add(found.block);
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

  private entry(record: OutboxEntry["record"]): OutboxEntry {
    return { store: this.address, record: { ...record, timestamp: new Date().toISOString() } };
  }

  private learner({ id, meta }: Described, config: MemoryConfig): Learner {
    const origin = { run: this.options.runId, session: this.session, task: id, role: meta.trellis?.role ?? "task" };
    return { config, origin, recalled: this.recalled };
  }

  private warn(message: string): Promise<void> {
    return this.options.record({ type: "run.warning", message });
  }
}
