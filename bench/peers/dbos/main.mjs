// DBOS with each task as a step of one workflow, which costs far less than a queue of child workflows.

import { DBOS } from "@dbos-inc/dbos-sdk";
import { concurrency, numbersTo, perform, sumInPool, task, worth } from "./work.mjs";

const step = (number) => DBOS.runStep(async () => task(number), { name: "task" });

async function chain(size) {
  let last = { number: 0 };
  for (const _ of numbersTo(size)) last = await step(last.number + 1);
  return worth(last);
}

const shapes = {
  chain: DBOS.registerWorkflow(chain, { name: "chain" }),
  fanout: DBOS.registerWorkflow((size) => sumInPool(size, step), { name: "fanout" }),
};
DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.DATABASE_URL,
  systemDatabasePoolSize: concurrency + 4,
  runAdminServer: false,
  enableOTLP: false,
  logLevel: "error",
});
await DBOS.launch();
await perform(shapes);
// Its shutdown waits for its polling loops, which is no part of the work.
process.exit();
