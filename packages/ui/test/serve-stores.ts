import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { onTestFinished } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { startUi } from "../src/index.js";

/** The page in this process, on a journal and a memory store that the test fills. */
export async function serveStores() {
  const stateDir = scratch();
  const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
  const store = await openSqliteMemoryStore({ path: join(stateDir, "memory.db") });
  const memory = { withStore: (use) => use(store) };
  const project = { name: "shop" };
  const server = await startUi({ workflow: { name: "plain" }, project, journal, stateDir, actions: {}, memory });
  onTestFinished(async () => {
    await server.close();
    await Promise.all([journal.close(), store.close()]);
  });
  return { url: server.url, journal, store, memory };
}

export const scrollOf = (page) => page.evaluate("Math.round(scrollY)");
