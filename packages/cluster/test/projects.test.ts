import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { openPostgresMemoryStore } from "@espalier/memory-core/postgres";
import { defineWorkflow, followRun, Task } from "@espalier/trellis-runtime";
import { openDefaultMemoryStore } from "@espalier/trellis-runtime/internal";
import { openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";
import { tempFolder } from "../../workspace/test/folders.js";
import { commitAll, git, repository } from "../../workspace/test/repositories.js";
import { driveAssignment, openCluster, startWorker } from "../src/index.js";

const workflow = defineWorkflow({ name: "hello" }, () => Task({ id: "greet", run: () => "Hello" }));

function cloneOf(source, ...flags) {
  const clone = tempFolder();
  git(clone, "clone", "-q", ...flags, source, ".");
  return clone;
}

/** A clone that gives this address for its remote. Nothing contacts it, since its project has no detached run. */
function cloneAt(address, source, ...flags) {
  const clone = cloneOf(`file://${source}`, ...flags);
  git(clone, "remote", "set-url", "origin", address);
  return clone;
}

describeWith("postgres")("a database with several projects", () => {
  let server = {};
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.stop());

  async function setUp() {
    const url = await server.createDatabase();
    async function projectOf(cwd, options) {
      const journal = await openPostgresJournal({ url, cwd, ...options });
      await journal.close();
      return journal.project.name;
    }
    return { url, projectOf };
  }

  it("knows a repository by each form of its address, and tells it from a fork and a namesake", async () => {
    const { url, projectOf } = await setUp();
    const [shop, other] = [repository({ shop: "" }), repository({ other: "" })];
    expect(await projectOf(cloneAt("https://git.invalid/acme/first", other))).toBe("default");
    const forms = [
      ["https://me:hunter2@git.invalid/acme/shop.git", "--depth=1"],
      ["git@git.invalid:Acme/shop.git"],
      ["ssh://git@git.invalid:2222/acme/shop/"],
      ["work:acme/shop", "--depth=1"],
    ];
    const atOnce = forms.map(([address, ...flags]) => projectOf(cloneAt(address, shop, ...flags)));
    expect(await Promise.all(atOnce)).toEqual(forms.map(() => "acme/shop"));
    expect(await projectOf(cloneAt("/srv/git/acme/shop.git", shop))).toBe("acme/shop");
    expect(await projectOf(cloneAt("https://git.invalid/alice/shop", shop))).toBe("alice/shop");
    const namesake = cloneAt("https://elsewhere.invalid/alice/shop", other);
    expect(await projectOf(namesake)).toBe("alice/shop-2");
    expect(JSON.stringify(await server.query(url, "SELECT * FROM espalier.clones"))).not.toContain("hunter2");

    expect(await projectOf(namesake, { project: "acme/shop" })).toBe("acme/shop");
    expect(await projectOf(namesake)).toBe("alice/shop-2");
    await expect(projectOf(namesake, { project: "a b" })).rejects.toThrow("ESPALIER_PROJECT");
    await expect(projectOf(tempFolder())).rejects.toThrow(/several projects.*default, acme\/shop, alice\/shop/);
  });

  it("follows a clone that moves or changes its remote, but not a copy that becomes another repository", async () => {
    const { projectOf } = await setUp();
    const [before, moved, copy] = [repository(), join(tempFolder(), "moved"), tempFolder()];
    git(before, "config", "espalier.id", "own");
    expect([await projectOf(before), await projectOf(tempFolder())]).toEqual(["default", "default"]);
    renameSync(before, moved);
    expect([await projectOf(moved), await projectOf(cloneOf(moved))]).toEqual(["default", "default"]);
    git(moved, "remote", "add", "origin", "git@git.invalid:acme/shop");
    expect(await projectOf(moved)).toBe("default");
    git(moved, "remote", "set-url", "origin", "git@git.invalid:acme/store");
    expect(await projectOf(moved)).toBe("default");
    expect(await projectOf(cloneAt("https://git.invalid/acme/store", moved))).toBe("default");
    cpSync(moved, copy, { recursive: true });
    git(copy, "remote", "set-url", "origin", "git@git.invalid:acme/spinoff");
    expect(await projectOf(copy)).toBe("acme/spinoff");
  });

  it("keeps apart the runs, queues, caches, outboxes and banks of a repository and its fork", async () => {
    const { url, projectOf } = await setUp();
    const source = repository();
    const sides = [];
    for (const name of ["shop", "fork"]) {
      const remote = cloneOf(source, "--bare");
      const place = { cwd: cloneOf(remote), stateDir: tempFolder() };
      commitAll(place.cwd, { [name]: name });
      const cluster = await openCluster({ url, cwd: place.cwd });
      const memory = await openDefaultMemoryStore({ url, ...place });
      onTestFinished(() => Promise.all([cluster.close(), memory.close()]));
      const { journal } = cluster;
      expect([await journal.list(), await journal.cacheKeys(), await journal.undelivered()]).toEqual([[], [], []]);
      expect([await memory.banks(), await memory.history({ bank: "b", id: "m" })]).toEqual([[], []]);

      await cluster.submit(workflow, { runId: "one", stateDir: place.stateDir });
      await journal.writeCache("key", name);
      const record = { bank: "b", id: "m", text: `Prices of the ${name}` };
      const queued = { type: "memory.queued", id: "a", iteration: 0, store: "elsewhere", record };
      await (await journal.create(name, { type: "run.started", workflow: "test", input: {} }, [queued])).release();
      for (const text of ["Prices", record.text]) await memory.retain([{ ...record, text }]);
      await memory.putPrimer({ ...record, id: "p" });
      sides.push({ name, remote, place, cluster, journal, memory, text: record.text });
    }
    for (const { name, journal, memory, text } of sides) {
      expect((await journal.list()).map(({ runId }) => runId).sort()).toEqual([name, "one"].sort());
      expect(await journal.readCache("key")).toBe(name);
      expect(await journal.undelivered()).toMatchObject([{ runId: name }]);
      expect(await memory.list({ bank: "b" })).toMatchObject([{ text }]);
      expect(await memory.listPrimers({ bank: "b" })).toMatchObject([{ text }]);
      expect(await memory.recall({ bank: "b", query: "prices", maxTokens: 100 })).toMatchObject([{ text }]);
    }
    const [shop, fork] = sides;
    await expect(fork.journal.claim("shop")).rejects.toMatchObject({ code: "run_not_found" });
    await expect(shop.cluster.submit(workflow, fork.place)).rejects.toThrow("Give openCluster the same cwd");
    await fork.memory.forget({ bank: "b", id: "m" });
    const byHand = await openPostgresMemoryStore({ url });
    expect(await byHand.list({ bank: "b" }).finally(() => byHand.close())).toMatchObject([{ text: shop.text }]);

    const place = { url, cwd: cloneOf(`file://${fork.remote}`, "--depth=1"), stateDir: tempFolder() };
    expect(await projectOf(cloneOf(`file://${cloneOf(fork.remote, "--mirror")}`, "--depth=1"))).toBe(
      fork.journal.project.name,
    );
    const drive = (assignment) => driveAssignment(assignment, { ...place, load: () => ({ workflow, onEvent() {} }) });
    const worker = await startWorker({ url, cwd: place.cwd, drive });
    expect((await followRun(fork.journal, "one")).status).toBe("succeeded");
    await worker.drain(new AbortController().signal);
    const jobs = await server.query(url, "SELECT state FROM espalier_queue.job ORDER BY created_on");
    expect(jobs).toEqual([{ state: "created" }, { state: "completed" }]);
    expect(await shop.journal.get("one")).toMatchObject({ queued: true });
  });
});
