import { randomUUID } from "node:crypto";
import type { MemoryStore, RecallRequest } from "../store/contract.js";

export interface Scene {
  store: MemoryStore;
  /** An empty bank. */
  bank: string;
  /** Another handle on the same storage. It is closed when the case ends. */
  open(): Promise<MemoryStore>;
  /** The name of another empty bank: `bank` and then the suffix. It is emptied when the case ends. */
  bankEndingIn(suffix: string): string;
  /** The ids that `store` recalls, best first. Default: from `bank`, with ample tokens. */
  recallIds(query: string, request?: Partial<RecallRequest>): Promise<string[]>;
}

export type Cases = Record<string, (scene: Scene) => Promise<void>>;

export const idsOf = (items: readonly { id: string }[]): string[] => items.map(({ id }) => id);
export const textsOf = (items: readonly { text: string }[]): string[] => items.map(({ text }) => text);

async function empty(store: MemoryStore, bank: string): Promise<void> {
  for (const { id } of await store.list({ bank })) await store.forget({ bank, id });
  for (const { id } of await store.listPrimers({ bank })) await store.forgetPrimer({ bank, id });
}

/** Cleans up whatever happens. A failure of the case outranks a failure to clean up. */
export async function runCase(openStore: () => Promise<MemoryStore>, body: Cases[string]): Promise<void> {
  const store = await openStore();
  const bank = `conformance-${randomUUID()}`;
  const [handles, banks] = [[store], [bank]];
  const failures: unknown[] = [];
  const attempt = (work: () => Promise<void>) => work().catch((error) => failures.push(error));
  const scene: Scene = {
    store,
    bank,
    async open() {
      const handle = await openStore();
      handles.push(handle);
      return handle;
    },
    bankEndingIn(suffix) {
      banks.push(bank + suffix);
      return bank + suffix;
    },
    recallIds: async (query, request) => idsOf(await store.recall({ bank, query, maxTokens: 8192, ...request })),
  };
  await attempt(() => body(scene));
  for (const name of banks) await attempt(() => empty(store, name));
  for (const handle of handles) await attempt(() => handle.close());
  if (failures.length > 0) throw failures[0];
}
