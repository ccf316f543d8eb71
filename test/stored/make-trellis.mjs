// Writes Trellis runs, stopped at many points, in SQLite and in Postgres, to a folder beside this file.
// It needs `npm run build` first, and the Postgres of the tests.

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { runWorkflow } from "@espalier/trellis-runtime";
import { openDefaultMemoryStore, openJournal } from "@espalier/trellis-runtime/internal";
import { openWorkspace } from "@espalier/workspace";
import Sqlite from "better-sqlite3";
import { createJiti } from "jiti";
import { contentsOf } from "./contents.mjs";
import { configText, projectFiles, storedAgents } from "./trellis-agents.mjs";
import { workflowOf } from "./trellis-workflows.mjs";

const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const jiti = createJiti(import.meta.url);
const { startPostgres } = await jiti.import("../../test-support/postgres/server.ts");
const { dumpOf } = await jiti.import("../../test-support/postgres/dump.ts");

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

function saveSqlite({ stateDir, target, portable }) {
  for (const name of ["journal.db", "memory.db"]) {
    const db = new Sqlite(join(stateDir, name));
    db.function("portable", portable).function("crc32", (text) => crc32(text));
    if (name === "journal.db") db.exec("UPDATE events SET body = portable(body), sum = crc32(portable(body))");
    db.prepare("VACUUM INTO ?").run(join(target, name));
    db.close();
  }
}

function savePostgres({ url, target, portable }) {
  writeFileSync(join(target, "dump.sql"), portable(dumpOf(url)));
}

async function writeSample(target, url) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), "espalier-stored-")));
  const [cwd, stateDir] = [join(base, "repo"), join(base, "state")];
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: base },
    });
  for (const dir of [cwd, target]) mkdirSync(dir, { recursive: true });
  for (const [path, text] of Object.entries(projectFiles)) writeFileSync(join(cwd, path), text);
  git("init", "-qb", "main");
  git("add", ".");
  git("commit", "-qm", "Start");

  process.env.ESPALIER_DATABASE_URL = url;
  const [journal, store] = [await openJournal(stateDir, { cwd }), await openDefaultMemoryStore({ stateDir, cwd })];
  const bank = "shop";
  await store.retain([{ bank, id: "sums", text: "Sums are kept in dollars." }]);
  await store.retain([{ bank, id: "sums", text: "Sums are kept in cents." }]);
  await store.putPrimer({ bank, id: "rules", text: "Be brief." });
  await runPrograms({ cwd, stateDir, journal });
  runCommands({ base, cwd, stateDir, url });

  // A run's folder becomes ".", so that it resumes wherever the test puts it.
  const portable = (text) => text.replaceAll(cwd, ".").replaceAll(base, "..");
  writeFileSync(join(target, "contents.json"), portable(JSON.stringify(await contentsOf(journal, store))));
  await Promise.all([journal.close(), store.close()]);
  (url ? savePostgres : saveSqlite)({ url, stateDir, target, portable });
  const workspace = await openWorkspace({ cwd, stateDir });
  git("--git-dir", workspace.gitDir, "fetch", "-q", cwd, "main:refs/checkout");
  git("--git-dir", workspace.gitDir, "bundle", "create", "-q", join(target, "commits.bundle"), "--all");
  await workspace.close();
  rmSync(base, { recursive: true });
}

const [name] = process.argv.slice(2);
if (!name?.startsWith("trellis-") || existsSync(pathTo(name)))
  throw new Error("Name a new folder after the formats of the journal and the memory, such as trellis-2-1.");
const server = await startPostgres();
try {
  await writeSample(pathTo(`${name}/sqlite`), "");
  await writeSample(pathTo(`${name}/postgres`), await server.createDatabase());
} finally {
  await server.stop();
}
console.log(`Wrote ${pathTo(name)}. Run "npm run format".`);
