// Writes Trellis runs, stopped at many points, in SQLite and in Postgres, to a folder beside this file.
// It needs `npm run build` first, and the Postgres of the tests.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runWorkflow } from "@espalier/trellis-runtime";
import { openDefaultMemoryStore, openJournal } from "@espalier/trellis-runtime/internal";
import { openWorkspace } from "@espalier/workspace";
import { contentsOf } from "./contents.mjs";
import { pathTo, writeSamples } from "./save-sample.mjs";
import { configText, projectFiles, storedAgents } from "./trellis-agents.mjs";
import { workflowOf } from "./trellis-workflows.mjs";

/** The task that is the last to start in each run that is killed. With `before`, it does not even start. */
const kills = {
  "in-worker": { id: "trellis/g0/fix:worker" },
  checked: { id: "trellis:author-1" },
  validated: { id: "trellis:final", before: true },
  refused: { id: "trellis:validation-2", before: true },
  "original-tests": { id: "trellis:author-1", before: true },
};

/** A journal that takes no more events once its run has reached the point of the kill. */
function killing(journal, { id, before }) {
  let dead = false;
  const create = async (...args) => {
    const writer = await journal.create(...args);
    const append = (event) => {
      const reached = event.type === "task.started" && event.id === id;
      const refused = dead || (reached && before);
      dead ||= reached;
      return refused ? Promise.reject(new Error("Killed")) : writer.append(event);
    };
    return { ...writer, append };
  };
  return new Proxy(journal, { get: (_, name) => (name === "create" ? create : journal[name]?.bind(journal)) });
}

async function runPrograms({ cwd, stateDir, journal }) {
  const agents = storedAgents(() => {});
  const options = { cwd, stateDir, journal, sandbox: false, maxConcurrency: 4, onEvent() {} };
  const start = (runId, more) => runWorkflow(workflowOf(runId, agents), { ...options, runId, ...more });
  for (const runId of ["finished", "unproven", "blocked", "budget", "approval", "merged"]) await start(runId);
  for (const [runId, kill] of Object.entries(kills)) {
    await start(runId, { journal: killing(journal, kill) }).catch(() => {});
    if ((await journal.get(runId)).status !== "interrupted") throw new Error(`${runId} never reached ${kill.id}.`);
  }
}

function runCommands({ base, cwd, stateDir, url }) {
  const env = { PATH: process.env.PATH, HOME: base, ESPALIER_HOME: stateDir, ESPALIER_DATABASE_URL: url };
  const espalier = (stop, args) => {
    writeFileSync(join(cwd, "espalier.config.mjs"), configText({ log: join(base, "calls.jsonl"), ...stop }));
    spawnSync(process.execPath, [pathTo("../../bin/espalier.js"), ...args], { cwd, env, stdio: "inherit" });
  };
  const request = ["--prompt", "Mend the sums", "--check", "node --test", "--max-concurrency", "4"];
  espalier({ stopIn: "command", signal: "SIGTERM" }, ["workflow", "run", "trellis", ...request, "--run-id", "command"]);
  espalier({ stopIn: "half.baseline.r2.c1", signal: "SIGKILL" }, [
    "experiment",
    "run",
    "experiment.mjs",
    "--id",
    "half",
  ]);
}

async function fill({ base, cwd, stateDir, url }) {
  process.env.ESPALIER_DATABASE_URL = url;
  const [journal, store] = [await openJournal(stateDir, { cwd }), await openDefaultMemoryStore({ stateDir, cwd })];
  const bank = "shop";
  await store.retain([{ bank, id: "sums", text: "Sums are kept in dollars." }]);
  await store.retain([{ bank, id: "sums", text: "Sums are kept in cents." }]);
  await store.putPrimer({ bank, id: "rules", text: "Be brief." });
  await runPrograms({ cwd, stateDir, journal });
  runCommands({ base, cwd, stateDir, url });

  const contents = await contentsOf(journal, store);
  const workspace = await openWorkspace({ cwd, stateDir });
  await Promise.all([journal.close(), store.close(), workspace.close()]);
  return { contents, gitDir: workspace.gitDir };
}

await writeSamples(process.argv[2], { kind: "trellis", files: projectFiles, fill });
