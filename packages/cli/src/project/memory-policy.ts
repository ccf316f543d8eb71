// The memory that a project has unless its config names a bank.

import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { MemoryPolicy } from "@espalier/memory-core";
import { projectRoot, remoteName } from "@espalier/trellis-runtime/internal";
import { identify, readClone, repositoryAt } from "@espalier/workspace";
import type { Config } from "./config.js";
import { chosenStore, type StoreKind } from "./memory-store.js";

/** The project's bank in a store that keeps projects apart by itself. */
export const plainBank = "project";

function bankNamed(name: string, identity: string): string {
  const hash = createHash("sha256").update(identity).digest("hex").slice(0, 12);
  return `${name.replace(/[^\w.-]+/g, "_").slice(0, 40)}-${hash}`;
}

/** The project's bank in a store that other projects may use too. All clones of one remote have the same. */
export async function distinctBank(cwd: string): Promise<string> {
  const named = process.env.ESPALIER_PROJECT?.trim();
  if (named) return bankNamed(named, named);
  const clone = await readClone({ cwd, remote: remoteName({}) });
  const address = clone?.place.address;
  // A path may be another repository's on each machine.
  const history = address?.startsWith("/") ? await clone?.firstCommit() : "";
  if (address) return bankNamed(posix.basename(address), `${address} ${history}`);
  const repository = repositoryAt(projectRoot(cwd));
  return bankNamed(plainBank, (repository && (repository.id ?? (await identify(repository)))) ?? projectRoot(cwd));
}

async function projectBank(cwd: string, store: StoreKind = chosenStore()): Promise<string> {
  const isShared = store === "hindsight" || (store === "sqlite" && process.env.ESPALIER_HOME);
  return isShared ? distinctBank(cwd) : plainBank;
}

export const namesBank = (memory: Config["memory"]): boolean => Boolean(memory && (memory.bank ?? memory.banks));

/** A policy that names a bank stands alone. Any other is laid over the default, which recalls and retains. */
export async function policyOf(
  memory: Config["memory"] = {},
  cwd: string,
  store?: StoreKind,
): Promise<MemoryPolicy | false> {
  if (memory === false || namesBank(memory)) return memory;
  return { ...memory, retain: memory.retain ?? "on-complete", bank: await projectBank(cwd, store) };
}
