import { execFileSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { cancelRun, defineWorkflow, resumeWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import {
  claimState,
  openDefaultMemoryStore,
  openJournal,
  stateDirFor,
  stateDirsFor,
} from "@espalier/trellis-runtime/internal";
import { identify, repositoryAt } from "@espalier/workspace";
import { afterEach, describe, expect, it, vi } from "vitest";
import { buggy, project, writeFiles } from "../../../test-support/project.js";
import { asReleased } from "../../../test-support/released-state.js";

afterEach(() => vi.unstubAllEnvs());

const editor = {
  id: "editor",
  async generate({ workspace, task }) {
    writeFiles(await workspace(), { [`${task.runId}.txt`]: "new\n" });
    return { text: `Learned in ${task.runId}` };
  },
};
const memory = { bank: "shop", retain: "on-complete" };
const editing = defineWorkflow({ name: "edit" }, () => (
  <Task id="edit" agent={editor} memory={memory} edits>
    Edit
  </Task>
));
const quiet = { sandbox: false, onEvent() {} };

function setUp() {
  const repo = project({ ...buggy, "sub/a.txt": "a\n" });
  vi.stubEnv("XDG_STATE_HOME", repo.home);
  vi.stubEnv("ESPALIER_HOME", "");
  const at = (name) => join(repo.base, name);
  return {
    ...repo,
    at,
    rename: (name = "moved") => renameSync(repo.cwd, at(name)) ?? at(name),
    clone: (from, to) => execFileSync("git", ["clone", "-q", from, to]),
    link: (name) => repo.git("worktree", "add", "-q", at(name)) || at(name),
  };
}

async function run(cwd, runId) {
  expect(await runWorkflow(editing, { ...quiet, cwd, runId })).toMatchObject({ status: "succeeded" });
}

/** Runs as version 0.1 did: in a state folder of the checkout's own, which `others` must not be mistaken for. */
async function releasedRun(cwd, runId, others = []) {
  for (const dir of others) renameSync(dir, join(dir, "../..", `aside-${others.indexOf(dir)}`));
  await run(cwd, runId);
  const stateDir = asReleased(cwd, stateDirFor(cwd), { byPath: true });
  for (const dir of others) renameSync(join(dir, "../..", `aside-${others.indexOf(dir)}`), dir);
  return stateDir;
}

async function withMemory(cwd, use) {
  const store = await openDefaultMemoryStore({ stateDir: stateDirFor(cwd) });
  return use(store).finally(() => store.close());
}
const learned = (cwd) =>
  withMemory(cwd, async (store) => (await store.list({ bank: "shop" })).map(({ metadata }) => metadata.run).sort());

describe("state belongs to the repository", () => {
  it("follows a rename, is shared with a linked worktree and a copy, and not with a clone at the old path", async () => {
    const repo = setUp();
    await run(repo.cwd, "main");
    await run(repo.link("linked"), "linked");
    const stateDir = stateDirFor(repo.cwd);
    expect(await learned(repo.at("linked"))).toEqual(["linked", "main"]);

    const moved = repo.rename();
    cpSync(moved, repo.at("copy"), { recursive: true });
    repo.clone(moved, repo.cwd);
    expect([stateDirsFor(join(moved, "sub")), stateDirsFor(repo.at("copy"))]).toEqual([[stateDir], [stateDir]]);
    await run(repo.cwd, "clone");
    expect([await learned(repo.cwd), await learned(moved)]).toEqual([["clone"], ["linked", "main"]]);
  });

  it("gets one id from many writers, also while git holds the config", async () => {
    const { cwd, git } = setUp();
    const lock = join(cwd, ".git/config.lock");
    writeFileSync(lock, "");
    const writing = Promise.all([1, 2, 3].map(() => identify(repositoryAt(cwd))));
    setTimeout(() => rmSync(lock), 50);
    const ids = await writing;
    expect(ids.map((id) => `${id}\n`)).toEqual(Array(3).fill(git("config", "--get-all", "espalier.id")));
  });

  it("is found by the path where the config cannot be written, and where there is no repository", async () => {
    const { cwd, at } = setUp();
    writeFileSync(join(cwd, ".git/config.lock"), "");
    await run(cwd, "one");
    expect([repositoryAt(cwd).id, await learned(cwd)]).toEqual([undefined, ["one"]]);

    mkdirSync(at("plain"));
    await withMemory(at("plain"), (store) =>
      store.retain([{ bank: "shop", id: "a", text: "A", metadata: { run: "plain" } }]),
    );
    execFileSync("git", ["init", "-q", at("plain")]);
    expect(await learned(at("plain"))).toEqual(["plain"]);
  });

  it("writes no id for a program that chose its own state folder", async () => {
    const { cwd, stateDir } = setUp();
    await runWorkflow(editing, { ...quiet, cwd, stateDir });
    expect(repositoryAt(cwd).id).toBeUndefined();
  });

  it("neither resumes nor cancels a run into a clone at its old path", async () => {
    const repo = setUp();
    const stop = new AbortController();
    const stopping = defineWorkflow({ name: "edit" }, () => [
      <Task key="edit" id="edit" agent={editor} edits>
        Edit
      </Task>,
      <Task key="stop" id="stop" run={() => (stop.signal.aborted ? null : new Promise(() => stop.abort()))} />,
    ]);
    await runWorkflow(stopping, { ...quiet, cwd: repo.cwd, runId: "one", interrupt: stop.signal });
    const stateDir = stateDirFor(repo.cwd);
    const moved = repo.rename();
    repo.clone(moved, repo.cwd);
    const inClone = { ...quiet, cwd: repo.cwd, stateDir, runId: "one" };
    await expect(resumeWorkflow(stopping, inClone)).rejects.toThrow(/its project is no longer there/);
    expect([await cancelRun("one", inClone), repo.git("branch", "--list", "espalier/*")]).toEqual(["cancelled", ""]);
    expect(await resumeWorkflow(stopping, { ...quiet, cwd: moved, runId: "one" })).toMatchObject({
      status: "succeeded",
      branch: "espalier/one",
    });
  });
});

describe("a state folder of version 0.1", () => {
  it("is taken over at its path, and then follows a rename", async () => {
    const repo = setUp();
    const stateDir = await releasedRun(repo.cwd, "old");
    repo.git("branch", "-D", "espalier/old");
    expect([stateDirFor(repo.cwd), repositoryAt(repo.cwd).id]).toEqual([stateDir, undefined]);
    await run(repo.cwd, "new");
    expect(await learned(repo.rename())).toEqual(["new", "old"]);
  });

  it("goes to the renamed repository, and not to a new clone at its path", async () => {
    const repo = setUp();
    const stateDir = await releasedRun(join(repo.cwd, "sub"), "old");
    const moved = repo.rename();
    repo.clone(moved, repo.cwd);
    await run(repo.cwd, "clone");
    expect([await learned(repo.cwd), stateDirsFor(moved)]).toEqual([["clone"], [stateDir]]);
  });

  it("goes neither to an older repository that takes its path, nor to a copy", async () => {
    const stranger = project({ "other.txt": "other\n" });
    const repo = setUp();
    const stateDir = await releasedRun(repo.cwd, "old");
    cpSync(repo.cwd, repo.at("copy"), { recursive: true });
    expect(stateDirsFor(repo.at("copy"))).not.toContain(stateDir);
    repo.rename();
    renameSync(stranger.cwd, repo.cwd);
    expect(await learned(repo.cwd)).toEqual([]);
  });

  it("of a linked worktree keeps its runs, and gives its memories to the repository for good", async () => {
    const repo = setUp();
    const linked = repo.link("linked");
    const primer = (text) => (store) => store.putPrimer({ bank: "shop", id: "rules", text });
    const second = await releasedRun(linked, "linked");
    await withMemory(linked, primer("Of the worktree"));
    const first = await releasedRun(repo.cwd, "main", [second]);
    await withMemory(repo.cwd, primer("Of the main checkout"));
    expect([stateDirsFor(repo.cwd), stateDirsFor(linked)]).toEqual([
      [first, second],
      [second, first],
    ]);

    await claimState(linked, second);
    expect(await resumeWorkflow(editing, { ...quiet, cwd: linked, runId: "linked" })).toMatchObject({
      status: "succeeded",
    });
    expect(await learned(linked)).toEqual(["linked", "main"]);
    await withMemory(repo.cwd, async (store) => {
      expect(await store.listPrimers({ bank: "shop" })).toHaveLength(2);
      for (const { id } of await store.list({ bank: "shop" })) await store.forget({ bank: "shop", id });
    });
    expect(await learned(linked)).toEqual([]);
    repo.git("worktree", "remove", linked);
    expect(stateDirsFor(repo.rename())).toEqual([first, second]);
  });
});

it("keeps everything private in a folder that others can read, and leaves that folder's mode alone", async () => {
  const { cwd, stateDir } = setUp();
  mkdirSync(stateDir);
  chmodSync(stateDir, 0o755);
  vi.stubEnv("ESPALIER_HOME", stateDir);
  await run(cwd, "one");
  const modeOf = (name) => statSync(join(stateDir, name)).mode & 0o777;
  async function openToOthers() {
    const journal = await openJournal(stateDir);
    const names = await withMemory(cwd, async () => {
      const present = [...readdirSync(stateDir), "journal.db-owners/1"];
      expect(present).toEqual(expect.arrayContaining(["journal.db-wal", "memory.db-shm", "checkouts"]));
      return present.filter((name) => modeOf(name) & 0o077);
    });
    await journal.close();
    return names;
  }
  expect(await openToOthers()).toEqual([]);
  for (const name of ["journal.db", "journal.db-owners", "journal.db-owners/1"]) chmodSync(join(stateDir, name), 0o755);
  expect([await openToOthers(), modeOf(".")]).toEqual([[], 0o755]);
  expect(readFileSync(join(cwd, ".git/config"), "utf8")).toContain("[espalier]");
});
