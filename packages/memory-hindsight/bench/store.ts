// The store for the recall benchmark of memory-core, on a test server that lasts until the store is closed.

import { startHindsight } from "../../../test-support/hindsight/server.js";
import { openHindsightMemoryStore } from "../src/index.js";

export default async function open() {
  const { url, apiKey, stop } = await startHindsight();
  const store = openHindsightMemoryStore({ url, apiKey });
  return { ...store, close: () => store.close().then(stop) };
}
