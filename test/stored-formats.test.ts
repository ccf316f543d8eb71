// Every release must read, and resume, what each earlier format stored. `stored/make.mjs` adds today's.

import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { decideApproval, readRun, resumeWorkflow } from "@espalier/trellis-runtime";
import { journalPath, memoryPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { openWorkspace } from "@espalier/workspace";
import { describe, expect, it, onTestFinished } from "vitest";
import { project } from "../test-support/project.js";
import { contentsOf } from "./stored/contents.mjs";
import { storedWorkflow } from "./stored/workflow.mjs";

const pathTo = (path) => fileURLToPath(new URL(path, import.meta.url));
const samples = readdirSync(pathTo("stored")).filter((name) => name.startsWith("format-"));

/** Copies a sample's databases into the state folder of a new project, and opens them. */
async function open(sample) {
  const repo = project({ "sum.txt": "Wrong\n" });
  cpSync(pathTo(`stored/${sample}`), repo.stateDir, { recursive: true });
  const journal = await openSqliteJournal({ path: journalPath(repo.stateDir) });
  const store = await openSqliteMemoryStore({ path: memoryPath(repo.stateDir) });
  onTestFinished(() => Promise.all([journal.close(), store.close()]));
  const contents = JSON.parse(readFileSync(join(repo.stateDir, "contents.json"), "utf8"));
  return { ...repo, journal, store, contents };
}

/** The events that were added to a released format, as they are stored. Earlier releases pass over them. */
const addedEvents = [
  {
    type: "memory.noted",
    id: "gone",
    iteration: 0,
    record: { bank: "shop", id: "note-1", text: "A note." },
    idle: true,
  },
  { type: "run.applied", head: "0", idle: true },
  { type: "run.discarded", idle: true },
  { type: "run.queued", budget: { usd: 2 }, notBefore: 1, idle: true },
  { type: "pull.refused", message: "It conflicts.", idle: true },
  {
    type: "pull.updated",
    pull: {
      number: 1,
      url: "https://example.invalid/1",
      branch: "espalier/pr/finished",
      commit: "0",
      draft: false,
      pushed: true,
    },
    idle: true,
  },
];

describe.each(samples)("%s", (sample) => {
  it("holds no machine's paths, and reads as it did when it was written", async () => {
    const { journal, store, contents } = await open(sample);
    for (const name of ["journal.db", "memory.db"])
      expect(readFileSync(pathTo(`stored/${sample}/${name}`), "latin1")).not.toMatch(/["\s]\/\w+\/\w+/);
    expect(await contentsOf(journal, store)).toEqual(contents);
    const recalled = await store.recall({ bank: "shop", query: "frozen lockfile", tags: ["team:a"], maxTokens: 100 });
    expect(recalled[0]).toMatchObject({ id: "deploys" });
  });

  it("takes the events that were added since", async () => {
    const { journal } = await open(sample);
    const { run } = await readRun(journal, "finished");
    const writer = await journal.claim("finished");
    for (const event of addedEvents) await writer.append(event);
    await writer.release();
    const { activeMs, output } = run;
    expect((await readRun(journal, "finished")).run).toMatchObject({
      ...{ activeMs, output: undefined, discarded: true },
      ...{ status: "running", queued: true, budget: { usd: 2 }, pull: { number: 1 } },
    });
    expect([output, (await journal.list({ inQueue: true })).map(({ runId }) => runId)]).toEqual([
      expect.anything(),
      ["finished"],
    ]);
  });

  it("resumes its killed run, which repeats nothing and ends as the finished one did", async () => {
    const { journal, store, contents, cwd, stateDir, git } = await open(sample);
    const workspace = await openWorkspace({ cwd, stateDir });
    git("--git-dir", workspace.gitDir, "fetch", "-q", join(stateDir, "commits.bundle"), "refs/*:refs/*");
    await workspace.close();
    // The stored runs' folder is ".".
    const before = process.cwd();
    process.chdir(cwd);
    onTestFinished(() => process.chdir(before));

    const { workflow, calls, effects } = storedWorkflow();
    const resume = () => resumeWorkflow(workflow, { runId: "killed", stateDir, sandbox: false, onEvent() {} });
    expect(await resume()).toMatchObject({ status: "paused", error: { code: "approval_needed" } });
    await decideApproval("killed", { approval: "a1", approved: true }, { stateDir });
    expect(await resume()).toMatchObject({ status: "succeeded", output: contents.runs.finished.output });
    expect([calls, effects]).toEqual([["trellis/g0/review:worker", "trellis:author-1", "trellis/proof:review-1"], []]);
    expect(git("show", "espalier/killed:sum.txt", "espalier/killed:notes.txt")).toBe("Right\nRight\n");
    expect((await readRun(journal, "killed")).run.questions).toMatchObject([{ answer: "In cents" }]);
    expect(contents.undelivered).not.toEqual([]);
    expect((await store.list({ bank: "shop" })).map(({ id }) => id)).toEqual(
      expect.arrayContaining(contents.undelivered),
    );
  });
});

it("the samples and the added events have every type", async () => {
  const source = ["journal/events.ts", "journal/steering.ts"]
    .map((file) => readFileSync(pathTo(`../packages/trellis-runtime/src/${file}`), "utf8"))
    .join("");
  const missing = new Set(source.match(/(?<=type: ")\w+\.\w+(?=")/g));
  expect(missing).toContain("task.finished");
  for (const { type } of addedEvents) missing.delete(type);
  for (const sample of samples) {
    const { journal } = await open(sample);
    for (const { runId } of await journal.list())
      for (const { type } of await journal.read(runId)) missing.delete(type);
  }
  expect([...missing]).toEqual([]);
});
