import { afterAll, beforeAll, test } from "vitest";
import { startPostgres } from "../../../../test-support/postgres/server.js";
import { describeWith } from "../../../../test-support/services.js";
import { openPostgresMemoryStore } from "../../src/postgres.js";
import { memoryStoreConformance } from "../../src/testing.js";

describeWith("postgres")("the Postgres store", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let url: string;
  beforeAll(async () => {
    server = await startPostgres();
    url = await server.createDatabase();
  });
  afterAll(() => server?.stop());
  for (const { name, run } of memoryStoreConformance(() => openPostgresMemoryStore({ url }))) test(name, run);
});
