// For --store: the Postgres store with all-MiniLM-L6-v2. It needs the set-up of both.

import { loadMiniLm } from "../../../test-support/embeddings/model.mjs";
import openPostgres from "./postgres-store.js";

export default async function open() {
  return openPostgres({ embeddingModel: await loadMiniLm(), onEmbeddingError: console.error });
}
