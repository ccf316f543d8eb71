// Writes each list of records in turn, as a process of its own.

import { hindsightFromEnv } from "../src/index.js";

const store = hindsightFromEnv(process.env);
for (const records of JSON.parse(process.argv[2])) await store.retain(records);
await store.close();
