// Writes a Postgres database in which one run has ended and one waits for a worker, with their git remote, to a folder
// beside this file. A second argument names the `bin/espalier.js` of another release, which then does the writing.

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti } from "jiti";

const jiti = createJiti(import.meta.url);
const { createTeam } = await jiti.import("../../test-support/cluster/team.ts");
const { dumpOf } = await jiti.import("../../test-support/postgres/dump.ts");
const { startPostgres } = await jiti.import("../../test-support/postgres/server.ts");

const files = {
  "espalier.config.mjs": 'export default { sandbox: false, memory: { bank: "shop" } };\n',
  "flow.tsx": `import { defineWorkflow, Task } from "@espalier/trellis-runtime";
export default defineWorkflow({ name: "greet" }, () => <Task id="greet" run={() => "Hello"} />);
`,
};

async function writeSample(target, team, url) {
  const espalier = async (args, options) => {
    const { code, stderr } = await team.user.espalier(args, options);
    if (code !== 0) throw new Error(stderr);
  };
  const detach = (runId) => espalier(["workflow", "run", "flow.tsx", "--detach", "--run-id", runId]);
  await espalier(["memory", "add", "Sums are kept in cents."]);
  await detach("ended");
  const worker = await team.worker("worker");
  await espalier(["logs", "ended", "--follow"]);
  worker.child.kill("SIGTERM");
  await worker.done;
  await detach("waiting");
  if (!command) await espalier(["memory", "add", "Another project's."], { env: { ESPALIER_PROJECT: "other" } });

  mkdirSync(target);
  const dump = dumpOf(url).replaceAll(team.base, "/team").replaceAll(hostname(), "machine");
  writeFileSync(join(target, "dump.sql"), dump);
  team.remote("bundle", "create", "-q", join(target, "remote.bundle"), "--all");
}

const [name, command] = process.argv.slice(2);
const target = fileURLToPath(new URL(name ?? ".", import.meta.url));
if (!name?.startsWith("queued-") || existsSync(target))
  throw new Error("Name a new folder after the formats of the journal and the memory, such as queued-3-2.");
const server = await startPostgres();
const url = await server.createDatabase();
const team = createTeam({ url, files, command });
await writeSample(target, team, url).finally(() => team.close().then(server.stop));
console.log(`Wrote ${target}.`);
