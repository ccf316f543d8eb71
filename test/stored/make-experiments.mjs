// Has a release's own command write a finished and a paused experiment, in SQLite and in Postgres, to a folder beside this
// file. Give it the folder's name and a built clone of the release. It needs the Postgres of the tests.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { projectFiles } from "./experiment-project.mjs";
import { pathTo, writeSamples } from "./save-sample.mjs";

const [name, release = pathTo("../..")] = process.argv.slice(2);

function fill({ base, cwd, stateDir, url }) {
  const env = { PATH: process.env.PATH, HOME: base, ESPALIER_HOME: stateDir, ESPALIER_DATABASE_URL: url };
  const espalier = (line, wanted = 0) => {
    const command = [resolve(release, "bin/espalier.js"), ...line.split(" "), "--json"];
    const options = { cwd, env: { ...env, CALLS: join(base, "calls") }, encoding: "utf8" };
    const { status, stdout, stderr } = spawnSync(process.execPath, command, options);
    if (status !== wanted) throw new Error(`"${line}" ended with ${status}.\n${stderr}`);
    return JSON.parse(stdout);
  };
  espalier("experiment run finished.mjs --id finished --keep-banks");
  espalier("experiment run paused.mjs --id paused --max-usd 0.6", 3);
  const banks = espalier("memory banks").map((bank) => [
    bank,
    espalier(`memory list --bank ${bank}`).map(({ text }) => text),
  ]);
  const contents = {
    reports: ["finished", "paused"].map((id) => espalier(`experiment report ${id} --by role`)),
    banks: Object.fromEntries(banks),
  };
  const objects = readdirSync(stateDir, { recursive: true }).find((path) => path.endsWith("/objects"));
  return { contents, gitDir: join(stateDir, dirname(objects)) };
}

await writeSamples(name, { kind: "experiments", files: projectFiles, fill });
