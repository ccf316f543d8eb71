import { MemoryError, type MemoryStore } from "@espalier/memory-core";
import { messageOf } from "../../errors.js";
import { defaultAddresses, type Journal } from "../../journal/journal.js";
import { databaseUrl } from "../../state-dir.js";
import { settledWithin } from "../clock.js";

const batchSize = 20;
/** After this many, it is the store that refuses everything, as with a wrong key. */
const maxRefusals = 5;

/** Names a store in the journal's outbox. */
export function addressOf(store: Pick<MemoryStore, "id"> | undefined): string {
  return store ? (store.id ?? "custom") : defaultAddresses[databaseUrl() ? "postgres" : "sqlite"];
}

function withWayOut(cause: unknown, { bank, id }: { bank: string; id: string }): MemoryError {
  const wayOut = `To give that memory up, run "espalier memory forget" with its id, ${id}, and the bank, ${bank}.`;
  return new MemoryError("memory_failed", `${messageOf(cause)} ${wayOut}`, { cause });
}

export interface Delivery {
  journal: Journal;
  /** The entries of any run that have this address are delivered. */
  address: string;
  store(): Promise<MemoryStore>;
  signal?: AbortSignal;
}

/**
 * Hands the outbox to the store. An entry leaves the outbox only once the store has it, and its id is stable, so it
 * arrives exactly once however often this is cut short. Rejects with the first failure, after trying all it can.
 */
export async function deliverMemories({ journal, address, store, signal }: Delivery): Promise<void> {
  const waiting = (await journal.undelivered()).filter((entry) => entry.store === address);
  const batches = Array.from({ length: Math.ceil(waiting.length / batchSize) }, (_, index) =>
    waiting.slice(index * batchSize, (index + 1) * batchSize),
  );
  let refusals = 0;
  let failure: unknown;
  for (const batch of batches) {
    try {
      const records = new Map(batch.map(({ record }) => [JSON.stringify([record.bank, record.id]), record]));
      await (await store()).retain([...records.values()], { signal });
      await journal.markDelivered(batch.map((entry) => entry.number));
    } catch (error) {
      // A record that the store will never take must not hold up the others.
      const { code } = Object(error) as { code?: string };
      const isAboutRecord = code === "invalid_memory" || code === "memory_failed";
      if (!isAboutRecord && (code !== "store_refused" || ++refusals > maxRefusals)) throw error;
      const [first, ...others] = batch;
      if (others.length > 0) batches.push(...batch.map((entry) => [entry]));
      else if (first) failure ??= isAboutRecord ? withWayOut(error, first.record) : error;
    }
  }
  if (failure) throw failure;
}

/** Takes a memory out of the outbox, so that it never arrives. False if it was not waiting there. */
export async function forgetUndelivered(
  journal: Journal,
  { address, bank, id }: { address: string; bank: string; id: string },
): Promise<boolean> {
  const found = (await journal.undelivered()).filter(
    ({ store, record }) => store === address && record.bank === bank && record.id === id,
  );
  if (found.length > 0) await journal.markDelivered(found.map((entry) => entry.number));
  return found.length > 0;
}

/** Delivers in the background of a run, and after a failure tries again less and less often. */
export class OutboxSender {
  /** Why the latest round failed. */
  problem: string | undefined;
  private readonly stopper = new AbortController();
  private round: Promise<void> | undefined;
  private again = false;
  private retry: NodeJS.Timeout | undefined;
  private failures = 0;

  constructor(private readonly delivery: Omit<Delivery, "signal">) {}

  /** Call it after each event that adds to the outbox. */
  send(): void {
    this.again = true;
    if (!this.retry && !this.stopper.signal.aborted) this.round ??= this.deliver();
  }

  /** Resolves when the current round has ended, or after `ms`. */
  async rest(ms: number): Promise<void> {
    if (this.round) await settledWithin(this.round, ms);
  }

  /** Makes a last try of at most `ms`. What is left stays in the outbox. */
  async close(ms: number): Promise<void> {
    clearTimeout(this.retry);
    this.retry = undefined;
    if (this.problem) this.send();
    await this.rest(ms);
    this.stopper.abort();
    clearTimeout(this.retry);
  }

  private async deliver(): Promise<void> {
    try {
      while (this.again) {
        this.again = false;
        await deliverMemories({ ...this.delivery, signal: this.stopper.signal });
      }
      this.problem = undefined;
      this.failures = 0;
    } catch (error) {
      if (this.stopper.signal.aborted) return;
      this.problem = messageOf(error);
      this.retry = setTimeout(
        () => {
          this.retry = undefined;
          this.send();
        },
        Math.min(60_000, 1000 * 2 ** this.failures++),
      );
    } finally {
      this.round = undefined;
    }
  }
}
