import {
  bankSchema,
  checked,
  forgetMemory,
  type MemoryConfig,
  type MemoryStore,
  redact,
  resolvePolicy,
} from "@espalier/memory-core";
import {
  addressOf,
  claimState,
  deliverMemories,
  forgetUndelivered,
  stateDirsFor,
} from "@espalier/trellis-runtime/internal";
import { secretValuesOf, secretValuesOfProject } from "@espalier/workspace";
import { printWarning, reserveStdout } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { withJournal } from "../../project/journals.js";
import { namesBank, policyOf } from "../../project/memory-policy.js";
import { chosenStore, openMemoryStore, type StoreKind } from "../../project/memory-store.js";

export interface MemoryFlags {
  bank?: string;
  store?: StoreKind;
  tag?: string[];
  json?: boolean;
}

export interface OpenMemory {
  store: MemoryStore;
  /** The one that runs have, or would have if the config did not turn memory off. */
  policy: MemoryConfig;
  /** Whether that has the project's own bank. */
  isDefault: boolean;
  /** `--bank`, or else the one that the policy writes. */
  bank(): string;
  /** Removes a memory from the store, and from among those that the store has not taken. False if there was none. */
  forget(memory: { bank: string; id: string }): Promise<boolean>;
}

/** Opens the store and first delivers what runs have left for it, so that it shows all and nothing forgotten returns. */
export async function withMemory(
  flags: MemoryFlags & { writes?: boolean },
  use: (memory: OpenMemory) => Promise<void>,
): Promise<number> {
  reserveStdout();
  const config = await loadConfig(process.cwd());
  const [stateDir, ...others] = stateDirsFor(process.cwd());
  // What is written must follow the repository when it moves, and only a claim joins the memories of several folders.
  if (flags.writes || others.length > 0) await claimState(process.cwd(), stateDir);
  const policy = resolvePolicy(await policyOf(config.memory || {}, process.cwd(), flags.store)) as MemoryConfig;
  const store = await openMemoryStore(flags.store ?? chosenStore(), { config, stateDir });
  const bank = (): string => checked(bankSchema, flags.bank ?? policy.bank, "--bank");
  const forget: OpenMemory["forget"] = async (memory) => {
    const found: unknown[] = [];
    for (const dir of [stateDir, ...others])
      found.push(
        await withJournal(dir, (journal) => forgetUndelivered(journal, { ...memory, address: addressOf(store) })),
      );
    return (await forgetMemory(store, memory)) || found.includes(true);
  };
  try {
    for (const dir of [stateDir, ...others])
      await withJournal(dir, (journal) =>
        deliverMemories({ journal, address: addressOf(store), store: async () => store }),
      ).catch((error: Error) =>
        printWarning(`Some memories from earlier runs are still undelivered. ${error.message}`),
      );
    await use({ store, policy, isDefault: !namesBank(config.memory), bank, forget });
    return 0;
  } finally {
    await store.close();
  }
}

/** Removes credentials from texts that are about to be stored, and says so. */
export function withoutCredentials<Item extends { id: string; text: string }>(items: readonly Item[]): Item[] {
  const secrets = [...secretValuesOf(process.env), ...secretValuesOfProject(process.cwd())];
  const clean = items.map((item) => ({ ...item, text: redact(item.text, secrets) }));
  const changed = clean.filter((item, index) => item.text !== items[index]?.text).map((item) => item.id);
  if (changed.length > 0)
    printWarning(
      `What looks like a credential was removed from ${changed.slice(0, 10).join(", ")}${changed.length > 10 ? " and more" : ""}.`,
    );
  return clean;
}
