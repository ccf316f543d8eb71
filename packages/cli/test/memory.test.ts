import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { startFaultProxy } from "../../../test-support/hindsight/faults.js";
import { startHindsight } from "../../../test-support/hindsight/server.js";
import { fix, writeFiles } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { job, scriptedConfig, setUp } from "./harness.js";

const lesson = "To prove a bug fix here, review the sums with make prove.";

function learning(env) {
  const bank = `bank-${randomUUID()}`;
  const config = (tags) => ({
    "espalier.config.mjs": scriptedConfig(`memory: ${JSON.stringify({ bank, tags, retain: "on-complete" })}`),
  });
  const repo = setUp({ files: config(["experiment:learn"]), plan: { answers: { root: { lessons: [lesson] } } }, env });
  /** Gives the report of a run that must succeed. */
  const run = async (runId, tags) => {
    if (tags) writeFiles(repo.cwd, config(tags));
    const { code, stdout, stderr } = await repo.espalier([...job, "--max-concurrency", "4", "--run-id", runId]);
    expect(code, stderr + stdout).toBe(0);
    return { stdout, ...(await repo.json("inspect", runId)) };
  };
  return { ...repo, bank, run };
}

async function teachesOnlyItsOwnArm(env) {
  const repo = learning(env);
  const prompts = ({ tasks }) => tasks.map((task) => task.attempts[0].prompt).join();
  expect(prompts(await repo.run("first"))).not.toContain(lesson);
  expect((await repo.run("second")).tasks[0].attempts[0].prompt).toContain(lesson);
  expect(prompts(await repo.run("other", ["experiment:other"]))).not.toContain("memory_context");
  expect((await repo.espalier(["inspect", "first"])).stdout).toMatch(
    /root +recalled +nothing.*fix +retained +digest-/s,
  );
  expect((await repo.espalier(["inspect", "second"])).stdout).toMatch(/Memory\n +root +recalled +.*lesson-/);
}

it("a lesson of one run reaches the next, and never an arm with another tag", () => teachesOnlyItsOwnArm());

describe("espalier run", () => {
  const taught = "Write sum.js without helpers, since the page inlines it.";
  const sums = (more) => setUp({ plan: { edits: { terra: fix }, answers: { terra: { lessons: [taught] } } }, ...more });
  const solve = async (repo, ...args) => {
    const { code, stdout, stderr } = await repo.espalier([
      "run",
      "Make sum.js add",
      "--check",
      "grep -q + sum.js",
      ...args,
    ]);
    expect(code, stderr + stdout).toBe(0);
    return stdout;
  };

  it("learns by default and says so, and what held can be suggested, corrected and forgotten", async () => {
    const repo = sums();
    const memory = async (...args) => (await repo.espalier(["memory", ...args])).stdout;
    expect(await solve(repo)).toContain(`Recalled\n  Nothing.\n\nLearned\n  - (held) ${taught}\n  - 1 summary`);
    const [, shortId] = /Recalled\n.*- (\w+) Write sum.js/s.exec(await solve(repo));
    expect(await solve(repo, "--no-memory")).not.toMatch(/Recalled|Learned/);
    expect(repo.calls()).toHaveLength(6);
    const [{ id, ...suggested }] = await repo.json("memory", "suggest");
    expect([suggested, await memory("suggest")]).toEqual([
      { text: taught, files: ["sum.js"], held: 2 },
      `- ${taught}\n`,
    ]);

    await memory("add", "Helpers are fine in sum.js.", "--replaces", shortId);
    expect(await memory("recall", "helpers in sum.js", "--block")).toSatisfy(
      (block) => block.includes("Helpers are fine") && !block.includes("inlines"),
    );
    expect((await repo.espalier(["memory", "add", "No.", "--replaces", "none"])).code).toBe(1);
    await memory("forget", id);
    expect(await memory("export")).not.toContain("inlines");
  });

  it("gives projects that share a store a bank each, and all clones of a remote the same", async () => {
    const one = sums();
    const env = { ESPALIER_HOME: one.stateDir };
    const repos = [0, 1, 2, 3].map(() => sums({ env }));
    repos[2].git("remote", "add", "origin", "git@example.invalid:team/shop.git");
    repos[3].git("remote", "add", "origin", "https://example.invalid/team/shop");
    for (const repo of repos) await repo.espalier(["memory", "add", "A fact."]);
    expect((await repos[0].json("memory", "banks")).map((bank) => bank.slice(0, -13))).toEqual([
      "project",
      "project",
      "shop",
    ]);
  });
});

describe("espalier memory", () => {
  const memory =
    (repo) =>
    async (...args) =>
      (await repo.espalier(["memory", ...args, "--bank", "shop"])).stdout;

  it("keeps apart two corrections that differ in the case of an option", async () => {
    const run = memory(setUp());
    await run("add", "Stage files one by one.", "--id", "staging");
    const correct = (option) => run("add", `Stage with git add ${option}.`, "--replaces", "staging");
    expect(await correct("-A")).not.toBe(await correct("-a"));
  });

  it("adds, corrects, recalls and forgets, by the tag rule", async () => {
    const repo = setUp();
    const shop = memory(repo);
    await shop("add", "The project uses npm", "--id", "manager", "--tag", "branch:x");
    await shop("add", "The project uses pnpm, with DB_PASSWORD=swordfish", "--id", "manager");
    expect(await shop("recall", "what the project uses")).toBe("");
    expect(await shop("recall", "what the project uses", "--tag", "branch:x")).toMatch(
      /^manager .*branch:x\n {2}The project uses pnpm, with DB_PASSWORD=\[redacted\]\n$/,
    );
    expect(await shop("list", "--history", "manager")).toContain("uses npm");
    await shop("primer", "style", "Use tabs.");
    expect(await shop("primer")).toBe("style\n  Use tabs.\n");
    expect(await repo.json("memory", "banks")).toEqual(["shop"]);
    await shop("forget", "manager");
    await shop("forget", "style", "--primer");
    expect(await repo.json("memory", "banks")).toEqual([]);
    expect((await repo.espalier(["memory", "forget", "manager", "--bank", "shop"])).code).toBe(1);
    expect((await repo.espalier(["memory", "list"])).stderr).toBe("The bank project has no memories.\n");
  });

  it("imports a file as people save it, twice over, and exports the same", async () => {
    const text =
      '\ufeff{"text":"One","tags":null,"timestamp":"2026-01-31 01:00:00+0100"}\r\n\r\n{"type":"primer","id":"p","text":"Two",}\r\n';
    const repo = setUp({ files: { "in.jsonl": text } });
    for (const _ of [1, 2])
      expect(await memory(repo)("import", "in.jsonl")).toBe("Imported 1 memory and 1 primer into shop.\n");
    const exported = await memory(repo)("export");
    expect(
      exported
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { type: "primer", text: "Two" },
      { text: "One", timestamp: "2026-01-31T00:00:00.000Z" },
    ]);
    const other = setUp();
    await other.espalier(["memory", "import", "-"], { stdin: exported });
    expect(await memory(other)("export")).toBe(exported);
  });

  it.each([
    ['{"text":"Cut', /line 3, column 9/],
    ['{"text":" "}', /line 3, is not valid: text/],
    ['{"text":"A","tag":["x"]}', /line 3, .*"tag"/],
    ['{"text":"A","timestamp":"01/02/2026"}', /line 3, .*ISO 8601/],
    ['{"id":"a","text":"Other"}', /lines 1 and 3/],
    ["[", /one object a line/],
  ])("names the bad line %s and imports nothing", async (line, message) => {
    const repo = setUp({
      files: { "in.jsonl": `{"id":"a","text":"A"}\n{"type":"primer","id":"p","text":"P"}\n${line}\n` },
    });
    expect(await repo.espalier(["memory", "import", "in.jsonl", "--bank", "shop"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
    expect(await repo.json("memory", "banks")).toEqual([]);
  });
});

describeWith("hindsight")("on a Hindsight server", () => {
  let server = null;
  beforeAll(async () => {
    server = await startHindsight();
  }, 300_000);
  afterAll(() => server?.stop());
  const at = (url) => ({ HINDSIGHT_URL: url, HINDSIGHT_API_KEY: server.apiKey });

  it("a lesson of one run reaches the next, and never an arm with another tag", () =>
    teachesOnlyItsOwnArm(at(server.url)));

  it("every run succeeds through its faults, and each digest then arrives once", async () => {
    const proxy = await startFaultProxy(server.url);
    onTestFinished(() => proxy.close());
    const repo = learning(at(proxy.url));
    const retained = [];
    for (const mode of ["down", "slow", "401", "html", "drop-reply"]) {
      await proxy.setMode(mode);
      repo.setPlan({
        review: false,
        answers: { fix: { summary: `Fixed while ${mode}` }, root: { summary: `Done while ${mode}` } },
      });
      const { stdout, tasks } = await repo.run(`while-${mode}`);
      expect(stdout).toContain("undelivered memories");
      retained.push(...tasks.flatMap((task) => task.retained ?? []));
    }
    expect(retained.map(({ pending }) => pending)).toEqual(Array(10).fill(true));
    await proxy.setMode("pass");
    const stored = await repo.json("memory", "list");
    expect(stored.map(({ id }) => id).sort()).toEqual(retained.map(({ id }) => id).sort());
    expect(await repo.json("memory", "list")).toEqual(stored);
    expect(await repo.json("memory", "banks", "--store", "sqlite")).toEqual([]);
  }, 300_000);

  it("a bank moves there and back unchanged", async () => {
    const [repo, bank] = [setUp({ env: at(server.url) }), `moved-${randomUUID()}`];
    const memory = async (store, args, stdin) =>
      (await repo.espalier(["memory", ...args, "--bank", bank, "--store", store], { stdin })).stdout;
    await memory("sqlite", ["add", "数据库迁移前先停止服务", "--tag", "branch:x"]);
    await memory("sqlite", ["primer", "style", "Use tabs."]);
    const exported = await memory("sqlite", ["export"]);
    expect(await memory("hindsight", ["import", "-"], exported)).toContain("Imported 1 memory and 1 primer");
    expect(await memory("hindsight", ["export"])).toBe(exported);
  });
});
