// Measures the product against its targets, and prints the table of docs/speed.md.

import { cpus, loadavg } from "node:os";
import { Argument, program } from "commander";
import { contests } from "./contests.mjs";
import { wholeNumber } from "./measure.mjs";
import { overnight } from "./overnight.mjs";
import { scaling } from "./scaling.mjs";
import { tableHead, tableRow } from "./targets.mjs";

const rows = { ...contests, ...scaling, ...overnight };

program
  .name("npm run bench --")
  .addArgument(new Argument("[rows...]", "the rows to measure; by default, all").choices(Object.keys(rows)))
  .option("-n, --repetitions <n>", "how often each contestant runs; by default 3 to 21, by the row", wholeNumber)
  .parse();

const chosen = Object.keys(rows).filter((name) => program.args.length === 0 || program.args.includes(name));
const machine = `${cpus().length} cores (${cpus()[0].model}), ${process.platform}, Node ${process.versions.node}`;
console.log(`${machine}, load ${loadavg()[0].toFixed(1)} at the start.\n\n${tableHead}`);
for (const name of chosen) {
  try {
    for (const cells of await rows[name](program.opts().repetitions)) console.log(tableRow([name, ...cells]));
  } catch (error) {
    console.log(tableRow([name, "Could not be measured", "", "", "", "", "missed"]));
    console.error(error.message);
    process.exitCode = 1;
  }
}
console.error(`\nThat took ${(process.uptime() / 60).toFixed(1)} minutes.`);
