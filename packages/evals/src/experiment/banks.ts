// Each arm has its own copy of the starting banks in each repetition. All goes through the store's contract.

import { setTimeout as sleep } from "node:timers/promises";
import { contentId, isVisible, type MemoryStore, type Primer, type StoredMemory } from "@espalier/memory-core";
import type { Journal } from "@espalier/trellis-runtime";
import { addressOf, deliverMemories, messageOf } from "@espalier/trellis-runtime/internal";
import { refusal } from "../common.js";
import { type Arm, emptyBank, learns } from "./arms.js";
import type { Experiment } from "./define.js";
import type { Trial } from "./plan.js";

export interface BankContents {
  memories: StoredMemory[];
  primers: Primer[];
}

/** By the name of the starting bank. */
export type StartingBanks = Map<string, BankContents>;

const batchSize = 200;
const deliveryPausesMs = [0, 500, 2000, 8000];

/** Reads each bank once, so that all copies are equal even while ordinary runs write to it. */
export async function readStartingBanks(
  store: MemoryStore,
  { arms, memories = [] }: { arms: readonly Arm[]; memories: Experiment["memories"] },
): Promise<StartingBanks> {
  const timestamp = new Date().toISOString();
  const extra = memories.map((memory) => {
    const { text, tags = [] } = typeof memory === "string" ? { text: memory } : memory;
    return { id: contentId("note", { text, tags }), text, tags: [...tags], metadata: {}, timestamp };
  });
  const banks: StartingBanks = new Map();
  for (const bank of new Set(arms.flatMap(({ memory }) => memory?.banks ?? []))) {
    const added = arms.some(({ memory }) => memory?.bank === bank) ? extra.map((memory) => ({ ...memory, bank })) : [];
    const [stored, primers] =
      bank === emptyBank ? [[], []] : [await store.list({ bank }), await store.listPrimers({ bank })];
    const byId = new Map([...stored, ...added].map((memory) => [memory.id, memory]));
    banks.set(bank, { memories: [...byId.values()], primers });
  }
  return banks;
}

/** An arm that neither learns nor finds anything would only repeat the baseline, at full price. */
export function requireSomethingToRecall(arm: Arm, banks: StartingBanks): void {
  const { memory, name } = arm;
  if (!memory || learns(arm)) return;
  const contents = memory.banks.flatMap((bank) => banks.get(bank) ?? []);
  const wanted = [
    ...(memory.recall === false ? [] : contents.flatMap(({ memories }) => memories)),
    ...contents.flatMap(({ primers }) => primers).filter(({ id }) => memory.primers.includes(id)),
  ];
  if (wanted.some(({ tags }) => isVisible(tags, memory.tags))) return;
  const where = `"${memory.banks.join('", "')}"`;
  const cause =
    wanted.length > 0
      ? `All that ${where} holds has tags that the arm lacks, such as ${wanted[0]?.tags.join(", ")}. Give the arm those tags`
      : memory.recall === false
        ? `Its recall is off, and ${where} has none of its primers. Turn recall on`
        : `The bank ${where} has no memories. Add some with "espalier memory add" or the experiment's "memories"`;
  throw refusal(
    `The arm "${name}" does not learn and has nothing to recall, so it would only repeat the baseline. ${cause}, or remove the arm.`,
  );
}

/** Each copy, with the name of its starting bank. */
export function copiesOf(trials: readonly Trial[]): Map<string, string> {
  return new Map(trials.flatMap(({ arm, banks }) => banks.map((copy, index) => [copy, arm.banks[index] as string])));
}

export async function emptyBanks(store: MemoryStore, banks: Iterable<string>): Promise<void> {
  const present = new Set(await store.banks());
  for (const bank of [...banks].filter((name) => present.has(name))) {
    for (const { id } of await store.list({ bank })) await store.forget({ bank, id });
    for (const { id } of await store.listPrimers({ bank })) await store.forgetPrimer({ bank, id });
  }
}

/** Safe to repeat until the first trial starts. */
export async function copyBanks(
  store: MemoryStore,
  { trials, from, signal }: { trials: readonly Trial[]; from: StartingBanks; signal: AbortSignal },
): Promise<void> {
  const copies = copiesOf(trials);
  await emptyBanks(store, copies.keys());
  for (const [bank, source] of copies) {
    const { memories, primers } = from.get(source) as BankContents;
    for (let start = 0; start < memories.length; start += batchSize) {
      const batch = memories.slice(start, start + batchSize);
      await store.retain(
        batch.map(({ id, text, tags, metadata, timestamp }) => ({ bank, id, text, tags, metadata, timestamp })),
        { signal },
      );
    }
    for (const { id, text, tags } of primers) await store.putPrimer({ bank, id, text, tags });
  }
}

/** Resolves once the store has all that the journal holds for these banks. */
export async function awaitDelivery(
  store: MemoryStore,
  { journal, banks, signal }: { journal: Journal; banks: readonly string[]; signal?: AbortSignal },
): Promise<void> {
  const address = addressOf(store);
  const waiting = async (): Promise<boolean> =>
    (await journal.undelivered()).some(({ record }) => banks.includes(record.bank));
  let problem = "They are addressed to another store, so give every process the same one.";
  for (const pauseMs of deliveryPausesMs) {
    if (!(await waiting())) return;
    await sleep(pauseMs, undefined, { signal });
    await deliverMemories({ journal, address, store: async () => store, signal }).catch((error: unknown) => {
      problem = messageOf(error);
    });
  }
  if (await waiting()) throw new Error(`The memories of one case must arrive before the next starts. ${problem}`);
}
