// One of many processes that open the same new store. It starts when its parent says so.

import { once } from "node:events";
import { createJiti } from "jiti";

const [place, writer] = process.argv.slice(2);
const { openSqliteMemoryStore } = await createJiti(import.meta.url).import("../../src/sqlite.ts");
const { openPostgresMemoryStore } = await createJiti(import.meta.url).import("../../src/postgres.ts");
process.send("ready");
await once(process, "message");
const store = await (place.startsWith("postgres:")
  ? openPostgresMemoryStore({ url: place })
  : openSqliteMemoryStore({ path: place }));
for (let round = 0; round < 10; round++) {
  const record = { bank: "project", text: `Kafka note ${round} by ${writer}`, tags: [writer], metadata: { writer } };
  await store.retain(["shared", `${writer}-${round}`].map((id) => ({ ...record, id })));
}
await store.forget({ bank: "project", id: `${writer}-0` });
await store.close();
process.disconnect();
