import type { MemoryStore } from "@espalier/memory-core";
import { claimState, databaseUrl, openDefaultMemoryStore } from "@espalier/trellis-runtime/internal";
import { CommandError } from "../command-error.js";
import type { Config } from "./config.js";
import { requireDatabase } from "./journals.js";

export type StoreKind = "sqlite" | "postgres" | "hindsight";

/** `HINDSIGHT_URL` outranks the other stores. */
export function chosenStore(): StoreKind {
  return process.env.HINDSIGHT_URL?.trim() ? "hindsight" : databaseUrl() ? "postgres" : "sqlite";
}

export async function openMemoryStore(
  kind: StoreKind,
  { config, stateDir }: { config: Config; stateDir: string },
): Promise<MemoryStore> {
  if (kind === "hindsight") {
    const store = (await import("@espalier/memory-hindsight")).hindsightFromEnv(process.env);
    if (store) return store;
    throw new CommandError("HINDSIGHT_URL is not set. Set it to the server's address, such as http://127.0.0.1:8888.");
  }
  const url = kind === "postgres" && requireDatabase("That store");
  return openDefaultMemoryStore({ stateDir, url, embeddingModel: config.embeddingModel });
}

/** Undefined where the runtime's default will do, which it opens only if a task uses memory. */
export async function storeForRun(options: { config: Config; stateDir: string }): Promise<MemoryStore | undefined> {
  const kind = chosenStore();
  if (kind !== "hindsight" && !options.config.embeddingModel) return undefined;
  // Which file holds the repository's memory is settled by the claim, and the run has not made that yet.
  if (kind === "sqlite") await claimState(process.cwd(), options.stateDir);
  return openMemoryStore(kind, options);
}
