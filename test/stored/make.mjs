// Writes a sample of today's stored formats to a folder beside this file. It needs `npm run build` first.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { answerQuestion, decideApproval, forkWorkflow, resumeWorkflow, runWorkflow } from "@espalier/trellis-runtime";
import { packRun, replaceCode } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { openWorkspace } from "@espalier/workspace";
import Sqlite from "better-sqlite3";
import { contentsOf } from "./contents.mjs";
import { storedWorkflow } from "./workflow.mjs";

const base = realpathSync(mkdtempSync(join(tmpdir(), "espalier-stored-")));
const [cwd, stateDir] = [join(base, "repo"), join(base, "state")];
const git = (...args) =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
    env: { PATH: process.env.PATH, HOME: base },
  });
mkdirSync(cwd);
process.chdir(cwd);
writeFileSync("sum.txt", "Wrong\n");
git("init", "-qb", "main");
git("add", ".");
git("commit", "-qm", "Start");

const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
const store = await openSqliteMemoryStore({ path: join(stateDir, "memory.db") });
const bank = "shop";
await store.retain([{ bank, id: "sums", text: "Sums are kept in dollars." }]);
await store.retain([
  { bank, id: "sums", text: "Sums are kept in cents." },
  { bank, id: "deploys", text: "Deploys need a frozen lockfile.", tags: ["team:a"] },
]);
await store.putPrimer({ bank, id: "rules", text: "Be brief." });

/** A run's folder becomes ".", so that it resumes wherever the test puts it. */
const portable = (event) => JSON.parse(JSON.stringify(event).replaceAll(cwd, ".").replaceAll(base, ".."));
const [create, claim] = [journal.create.bind(journal), journal.claim.bind(journal)];
let [killing, dead] = [false, false];
const recording = (writer) => ({
  ...writer,
  append(event) {
    if (dead) return Promise.reject(new Error("Killed"));
    dead = killing && event.type === "task.started" && event.id.includes("review");
    return writer.append(portable(event));
  },
});
journal.create = async (runId, ...events) => recording(await create(runId, ...portable(events)));
journal.claim = async (...args) => recording(await claim(...args));

const { workflow } = storedWorkflow();
const where = { cwd, stateDir, journal };
const options = { ...where, sandbox: false, onEvent() {} };
const start = (runId, more) =>
  runWorkflow(workflow, { ...options, runId, maxConcurrency: 4, budget: { usd: 100 }, ...more });

await start("finished");
await answerQuestion("finished", { question: "q1", answer: "In cents" }, where);
await decideApproval("finished", { approval: "a1", approved: true }, where);
await resumeWorkflow(workflow, { ...options, runId: "finished" });
await forkWorkflow(workflow, { ...options, runId: "forked", from: "finished", at: "gate" });

// This one waits for a worker.
git("init", "-q", "--bare", "../remote");
git("remote", "add", "origin", "../remote");
const { events } = await packRun(workflow, { ...where, runId: "detached", maxConcurrency: 4 });
await (await journal.create("detached", events[0], events.slice(1))).release();
git("commit", "-qm", "Go on", "--allow-empty");
await replaceCode("detached", where);

// This one is killed in the review, with its memories undelivered and an answer unread.
killing = true;
const refusing = { id: "default", recall: (ask) => store.recall(ask), primers: (ask) => store.primers(ask) };
await start("killed", { memoryStore: { ...refusing, retain: () => Promise.reject(new Error("Down")) } }).catch(
  (error) => {
    if (!dead) throw error;
  },
);
await journal.post("killed", { type: "question.answered", question: "q1", answer: "In cents" });

const contents = await contentsOf(journal, store);
await Promise.all([journal.close(), store.close()]);
const [journalFile, memoryFile] = ["journal.db", "memory.db"].map((name) => new Sqlite(join(stateDir, name)));
const formats = [journalFile, memoryFile].map((db) => db.pragma("user_version", { simple: true }));
const target = fileURLToPath(new URL(`format-${formats.join("-")}`, import.meta.url));
rmSync(target, { recursive: true, force: true });
mkdirSync(target);
journalFile.prepare("VACUUM INTO ?").run(join(target, "journal.db"));
memoryFile.prepare("VACUUM INTO ?").run(join(target, "memory.db"));
const workspace = await openWorkspace({ cwd, stateDir });
git("--git-dir", workspace.gitDir, "bundle", "create", "-q", join(target, "commits.bundle"), "--all");
await workspace.close();
writeFileSync(join(target, "contents.json"), `${JSON.stringify(contents, null, 2)}\n`);
rmSync(base, { recursive: true });
console.log(`Wrote ${target}. Run "npm run format".`);
