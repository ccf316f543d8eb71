import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buggy, fix, writeFiles } from "../../../test-support/project.js";
import { describeWith } from "../../../test-support/services.js";
import { bin, job, mainJob, scriptedConfig, setUp } from "./harness.js";

const config = (more) => ({ "espalier.config.mjs": scriptedConfig(more) });

describe("a budget of $1 for ten parallel calls of $0.40, with a kill midway", () => {
  const flow = (honest) => `import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { AgentError, defineWorkflow, Parallel, Task } from "@espalier/trellis-runtime";
const agent = { id: "paid", async generate({ budget, task }) {
  const usd = ${honest} ? Math.min(0.4, budget.usd) : 0.4;
  appendFileSync("bill.txt", usd + "\\n");
  if (task.id !== "t0" && !existsSync("killed")) { writeFileSync("killed", ""); process.kill(process.pid, "SIGKILL"); }
  const usage = { inputTokens: 1, outputTokens: 1, usd };
  if (usd < 0.4) throw new AgentError({ kind: "fatal", code: "budget_exhausted", message: "Capped", usage });
  return { text: "Done", usage };
} };
export default defineWorkflow({ name: "ten" }, () => <Parallel>{[...Array(10).keys()].map((n) => <Task id={"t" + n} agent={agent}>Go</Task>)}</Parallel>);`;

  it.each([
    [true, 1],
    [false, 1.4],
  ])("holds (the agent honours its cap: %s), and can be raised", async (honest, most) => {
    const repo = setUp({ files: { "ten.tsx": flow(honest) } });
    const billed = () =>
      repo
        .read("bill.txt")
        .trim()
        .split("\n")
        .reduce((sum, usd) => sum + Number(usd), 0);
    expect(
      (
        await repo.espalier([
          "workflow",
          "run",
          "ten.tsx",
          "--max-concurrency",
          "10",
          "--max-usd",
          "1",
          "--run-id",
          "one",
        ])
      ).code,
    ).toBeNull();
    expect(await repo.espalier(["resume", "one"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("espalier resume one --max-usd 2"),
    });
    expect(billed()).toSatisfy((usd) => usd >= 0.8 && usd <= most + 1e-9);
    expect((await repo.espalier(["resume", "one", "--max-usd", "6"])).code).toBe(0);
  });
});

it.each([
  ["a model with no price", 'anthropic({ model: "m", apiKey: "k" })', "--max-usd", /has no known price/],
  ["a command agent", 'commandAgent({ command: "true" })', "--max-tokens", /reports no usage/],
])("a budget on %s is refused at the start", async (_, agent, flag, message) => {
  const text = `import { anthropic, commandAgent } from "@espalier/agents";
const a = ${agent};
export default { sandbox: false, agents: { sol: a, fable: a, terra: a, luna: a } };`;
  const repo = setUp({ files: { "espalier.config.mjs": text } });
  expect(await repo.espalier([...mainJob, flag, "1"])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
  expect(await repo.json("ps")).toEqual([]);
});

it("an exhausted quota exits 3 with the reset time", async () => {
  const text = `import { AgentError } from "@espalier/trellis-runtime";
const a = { id: "a", generate: () => Promise.reject(new AgentError({ kind: "quota", message: "Used up", retryAfterMs: 3600000 })) };
export default { sandbox: false, agents: { sol: a, fable: a, terra: a, luna: a } };`;
  const repo = setUp({ files: { "espalier.config.mjs": text } });
  expect(await repo.espalier(mainJob)).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/paused.*try again at .*espalier resume one/s),
  });
});

it("the config's protected paths and budget bind the built-in workflow", async () => {
  const repo = setUp({ files: config('protectedPaths: ["./SUM.js"], budget: { tokens: 50_000 }') });
  expect(await repo.espalier([...mainJob, "--max-usd", "5"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/fix \(policy_violation\) +sum\.js/),
  });
  expect((await repo.json("inspect", "one")).run).toMatchObject({ budget: { tokens: 50_000, usd: 5 } });
  expect(repo.git("branch", "--list", "espalier/*")).toBe("");
});

it("says so when an unconfined agent may have written in the checkout, and records what held", async () => {
  const repo = setUp();
  repo.setPlan({ edits: { docs: {}, fix: { ...fix, [`${"../".repeat(30)}${repo.cwd}/stray.txt`]: "1" } } });
  expect((await repo.espalier(mainJob)).stdout).toMatch(/Your checkout changed during the run.*: stray\.txt/);
  expect((await repo.espalier(["inspect", "one"])).stdout).toMatch(
    /Enforced\n +checks +nothing.*luna +nothing +\(advisory: writes/s,
  );
});

it("two runs at once in one repository each get their own branch", async () => {
  const repo = setUp({ plan: { parallel: true, delayMs: 200 } });
  const ends = await Promise.all(["a", "b"].map((id) => repo.espalier([...mainJob, "--run-id", id])));
  expect(ends.map(({ code, stderr }) => code === 0 || stderr)).toEqual([true, true]);
  expect(repo.git("rev-parse", "espalier/a^{tree}")).toBe(repo.git("rev-parse", "espalier/b^{tree}"));
});

describeWith("sandbox")("sandboxed", () => {
  it("a check sees a worker's change to one npm workspace from another", async () => {
    const files = {
      ...config("sandbox: true"),
      ".gitignore": "node_modules\n",
      "package.json": JSON.stringify({ workspaces: ["packages/*"], scripts: { test: "node packages/app/test.js" } }),
      "packages/sum/index.js": buggy["sum.js"],
      "packages/app/test.js": buggy["sum.test.js"].replace("./sum.js", "sum"),
    };
    const repo = setUp({ files, plan: { edits: { fix: { "packages/sum/index.js": fix["sum.js"] } } } });
    mkdirSync(join(repo.cwd, "node_modules"));
    symlinkSync("../packages/sum", join(repo.cwd, "node_modules/sum"));
    expect((await repo.espalier(mainJob)).stdout).toMatch(/passed +npm test +\(failed before the work\)/);
    expect((await repo.json("inspect", "one")).run.enforcement.checks.enforced).toEqual([
      "writes",
      "credentials",
      "network",
      "secrets",
    ]);
  });

  it("the setup command installs a dependency that the run adds, and its own edits are not the run's", async () => {
    const manifest = JSON.stringify({ ...JSON.parse(buggy["package.json"]), dependencies: { add: "file:add" } });
    const edits = { fix: { "package.json": manifest, "sum.js": 'module.exports = require("add");\n' } };
    const dependency = {
      "add/package.json": '{"name":"add","version":"1.0.0"}',
      "add/index.js": fix["sum.js"],
      ".gitignore": "node_modules\n",
    };
    const repo = setUp({
      files: { ...dependency, ...config("sandbox: true") },
      plan: { edits: { ...edits, review: { "sum.js": edits.fix["sum.js"] } } },
    });
    expect((await repo.espalier(mainJob)).code).toBe(1);

    writeFiles(
      repo.cwd,
      config(
        'sandbox: true, setup: "npm install --offline --no-audit && echo more >> add/package.json.log && echo >> .gitignore"',
      ),
    );
    const { output } = await repo.json(...mainJob, "--run-id", "two");
    expect(output).toMatchObject({
      status: "complete",
      files: [{ path: "package.json" }, { path: "sum.js" }],
      unmerged: [],
    });
    expect(existsSync(join(repo.cwd, "node_modules"))).toBe(false);
  });

  it("a setup command that fails refuses the run before any call", async () => {
    const repo = setUp({ files: config('sandbox: true, setup: "echo No registry; exit 1"') });
    expect(await repo.espalier(mainJob)).toMatchObject({ code: 2, stderr: expect.stringContaining("No registry") });
    expect(repo.calls()).toEqual([]);
  });
});

it.runIf(process.platform === "linux")(
  "without a working sandbox, a run with checks is refused with the fix",
  async () => {
    const repo = setUp({ files: config("sandbox: true") });
    const stub = join(repo.base, "stub");
    writeFiles(stub, { bwrap: "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n" });
    const { code, stderr } = await repo.espalier(
      [
        `chmod +x ${stub}/bwrap; PATH=${stub}:$PATH node ${bin} ${job.slice(0, 3).join(" ")} --check true --max-concurrency 4`,
      ],
      { command: ["sh", "-c"] },
    );
    expect([code, stderr, repo.calls()]).toEqual([2, expect.stringContaining("sandbox: false"), []]);
  },
);

it("prune frees idle worktrees and applied runs, and never a live worktree or unapplied work", async () => {
  const repo = setUp({ files: { "spare.txt": "1" } });
  const runWith = (runId, plan) => {
    repo.setPlan(plan);
    return repo.start([...job, "--max-concurrency", "4", "--run-id", runId]);
  };
  const writing = (name, more) => ({ edits: { fix: { [name]: name }, ...more } });
  await runWith("applied", writing("a.txt")).done;
  await runWith("unapplied", writing("b.txt")).done;
  await runWith("part", writing("c.txt", { review: { "saved.txt": "not merged" } })).done;
  for (const runId of ["applied", "part"]) await repo.espalier(["apply", runId]);
  const live = runWith("live", { ...writing("d.txt"), hang: "review", holdWorktree: true });
  await repo.hanging();
  const { worktree } = repo.calls().at(-1);

  const diffs = () =>
    Promise.all(
      ["applied", "unapplied", "part", "live"].map(async (runId) => (await repo.espalier(["diff", runId])).code),
    );
  expect((await repo.espalier(["prune", "--dry-run"])).stdout).toMatch(/^Would free.*work of 3 runs stays/s);
  expect(await diffs()).toEqual([0, 0, 0, 0]);
  expect((await repo.espalier(["prune"])).stdout).toMatch(/^Freed.*work of 3 runs stays/s);
  expect(await diffs()).toEqual([0, 0, 0, 0]);
  expect((await repo.espalier(["apply", "applied"])).stderr).toContain("The saved files of run applied are gone");
  expect(existsSync(join(worktree, "d.txt"))).toBe(true);
  expect(repo.git("show", "espalier/applied:a.txt")).toBe("a.txt");

  await repo.espalier(["cancel", "live"]);
  await live.done;
  expect((await repo.espalier(["prune"])).stdout).toContain("1 idle worktree");
  expect(existsSync(worktree)).toBe(false);
  repo.setPlan({});
  expect((await repo.espalier(["resume", "live"])).code).toBe(0);
});
