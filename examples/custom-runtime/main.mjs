import { agentsFor } from "../agents.mjs";
import { script } from "../fix-bug/offline.mjs";
import { grow } from "./runtime.mjs";

const { settlement, spent } = await grow({
  goal: process.argv[2],
  agents: await agentsFor(script),
  cwd: process.cwd(),
});
console.log(`${settlement.status} after ${spent} author turns: ${settlement.summary}`);
process.exitCode = settlement.status === "complete" ? 0 : 1;
