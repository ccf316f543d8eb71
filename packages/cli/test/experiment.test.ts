import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { timeless } from "../../evals/test/harness.js";
import { setUp } from "./harness.js";

const replies = new URL("../../../test-support/replies.mjs", import.meta.url).href;

/** It succeeds once it recalls a lesson. With a file named hang, it never answers in the second case of a sequence. */
const config = `import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { blocked, complete } from "${replies}";
const at = (name) => process.env.SCRIPT_DIR + "/" + name;
const agent = {
  id: "scripted",
  async generate({ prompt, task }) {
    const learned = prompt.includes("wet paint");
    const hangs = learned && existsSync(at("hang"));
    appendFileSync(at("calls.jsonl"), JSON.stringify({ runId: task.runId, hangs }) + "\\n");
    if (hangs) await new Promise((resolve) => setTimeout(resolve, 600_000));
    if (prompt.includes("crash")) throw new Error("Segmentation fault");
    const summary = learned ? "Painted with care." : "The fence has wet paint.";
    return { output: complete(task.meta.trellis, { summary }), usage: { inputTokens: 90, outputTokens: 10, usd: 0.01 } };
  },
};
export default { agents: { sol: agent, fable: agent, terra: agent, luna: agent }, sandbox: false };`;

const experiment = (more = "") => `import { defineExperiment, defineScorer } from "@espalier/evals";
export default defineExperiment({
  name: "paint",
  trellis: { maxConcurrency: 1 },
  arms: { baseline: {}, learn: { memory: { bank: "shop", retain: "on-complete" } } },
  cases: "cases.csv",
  scorers: [defineScorer({ name: "careful", score: ({ output }) => JSON.stringify(output).includes("with care") })],
  repetitions: 2,
  budget: { usd: 10 },
  maxConcurrency: 2,
  ${more}
});`;

const cases =
  "id,prompt\n=a,Paint the fence\nb,Paint the fence again\nc,Paint the fence once more\nd,Paint and crash\n";
const files = { "espalier.config.mjs": config, "trial/paint.ts": experiment(), "trial/cases.csv": cases };
const run = ["experiment", "run", "trial/paint.ts"];

it("killed midway and run again, an experiment repeats no finished run and gives the same report", async () => {
  const repo = setUp({ files });
  const whole = await repo.json(...run, "--id", "whole");
  expect(whole.arms).toMatchObject([
    { trials: 8, successRate: 0.75, outcomes: { runtime_failed: 2 }, scores: { careful: { mean: 0 } } },
    { trials: 8, successRate: 0.75, outcomes: { runtime_failed: 2 }, scores: { careful: { mean: 0.5 } } },
  ]);

  const hang = join(repo.base, "hang");
  writeFileSync(hang, "");
  const killed = repo.start(run);
  await expect.poll(() => repo.calls().filter(({ hangs }) => hangs).length, { timeout: 90_000 }).toBe(2);
  killed.child.kill("SIGKILL");
  await killed.done;
  rmSync(hang);
  const partial = await repo.json("experiment", "report");
  expect([partial.status, partial.trials.length > 0]).toEqual(["interrupted", true]);
  const [{ runId: lost }] = repo.calls().filter(({ hangs }) => hangs);
  expect((await repo.espalier(["resume", lost])).stderr).toContain(`--id ${partial.id}`);

  writeFileSync(join(repo.cwd, "trial/paint.ts"), experiment("seed: 2,"));
  expect(await repo.espalier(run)).toMatchObject({ code: 2, stderr: expect.stringMatching(/changed: seed.*--fresh/) });
  writeFileSync(join(repo.cwd, "trial/paint.ts"), experiment());
  const { code, stdout, stderr } = await repo.espalier([...run, "--json"]);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/of which \d+ ha.*\[16\/16\]/s)]);
  const resumed = JSON.parse(stdout);
  expect([resumed.id, timeless(resumed)]).toEqual([partial.id, timeless(whole)]);
  const answered = repo.calls().filter(({ runId, hangs }) => runId.startsWith(partial.id) && !hangs);
  expect(answered.map(({ runId }) => runId).sort()).toEqual(resumed.trials.map(({ runId }) => runId).sort());
  expect(await repo.json("experiment", "report", "paint")).toEqual(resumed);
}, 240_000);

it("pauses at its budget, goes on with more, and reports in each form", async () => {
  const repo = setUp({ files: { ...files, "trial/paint.ts": experiment("trialBudget: { usd: 0.02 },") } });
  const report = (...args) => repo.espalier(["experiment", "report", ...args]);
  expect(await report()).toMatchObject({ code: 2, stderr: expect.stringContaining("has no experiments") });
  expect((await repo.espalier([...run, "--html", "nowhere/a.html"])).code).toBe(2);
  expect(repo.calls()).toEqual([]);

  const paused = await repo.espalier([...run, "--repetitions", "1", "--max-usd", "0.04", "--id", "one"]);
  expect(paused).toMatchObject({ code: 3, stderr: expect.stringContaining("trial/paint.ts --id one --max-usd N") });
  const { code, stdout } = await repo.espalier([...run, "--max-usd", "1", "--by", "retain", "--html", "../a.html"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Finished: 8 of 8.*Success +75% \(3\/4\).*on-complete +learn +4.*No interval can be given/s);
  expect(existsSync(join(repo.base, "a.html")) && readFileSync(join(repo.base, "a.html"), "utf8")).toContain("<svg");
  expect((await report("--csv")).stdout).toMatch(/^learn,'=a,1,/m);
  expect((await report("one", "--runs")).stdout).toMatch(/runtime_failed .* one\.learn\.r1\.c4/);

  await repo.espalier(["workflow", "run", "trellis", "--max-concurrency", "4", "--run-id", "plain"]);
  expect((await repo.json("experiment", "report", "--ordinary", "--by", "role,work")).groups).toMatchObject([
    { values: ["sol", "synthesize"], runs: ["plain"], usd: 0.01 },
  ]);
});

/** Terra mends the sum, and Sol only says so. */
const mender = `import { appendFileSync, writeFileSync } from "node:fs";
import { complete } from "${replies}";
const agent = (id, code) => ({
  id,
  priced: true,
  rates: () => ({ input: 1, cachedInput: 0.1, output: 5 }),
  async generate({ task, workspace }) {
    appendFileSync(process.env.SCRIPT_DIR + "/calls.jsonl", JSON.stringify(task.runId) + "\\n");
    if (task.meta.trellis.phase === "worker") writeFileSync((await workspace()) + "/sum.txt", code);
    return { output: complete(task.meta.trellis), usage: { inputTokens: 90, outputTokens: 10, usd: 0.01 } };
  },
});
export default { agents: { sol: agent("sol", "times"), terra: agent("terra", "plus") }, sandbox: false };`;

it("answers what is cheapest from the mined cases, and spends nothing until it has a cap", async () => {
  const repo = setUp({ files: { "espalier.config.mjs": mender, "sum.txt": "minus", "test/sum.sh": "true" } });
  repo.env.ESPALIER_HOME = repo.stateDir;
  const cheapest = (...args) => repo.espalier(["experiment", "cheapest", "--arms", "agent,ladder", ...args]);
  expect(await cheapest()).toMatchObject({ code: 2, stderr: expect.stringContaining("espalier experiment mine") });
  writeFiles(repo.cwd, { "sum.txt": "plus", "test/sum.sh": "grep plus sum.txt" });
  repo.git("commit", "-qam", "Add");
  const fix = { commit: repo.git("rev-parse", "HEAD").trim(), tests: ["sh test/sum.sh"] };
  const mined = { id: "add", prompt: "Add", revision: "HEAD~", checks: ["sh test/sum.sh"], fix };
  writeFiles(repo.stateDir, {
    "mined/cases.jsonl": [mined, { ...mined, id: "told", meta: { givesAway: "plus" } }]
      .map((one) => JSON.stringify(one))
      .join("\n"),
  });

  const { stdout, stderr } = await cheapest();
  expect(stdout).toMatch(/2 trials.*agent +\$0\.18.*Likely cost: about \$0\.\d+.*Power: none/s);
  expect([stderr, repo.calls()]).toEqual([expect.stringContaining("cheapest --arms agent,ladder --max-usd 11"), []]);
  const ran = await cheapest("--max-usd", "11", "--trust-agents", "--id", "one", "--compare", "ladder", "agent");
  expect(ran.stderr).toMatch(/Likely cost.*\[1\/2\]/s);
  expect(ran.stdout).toMatch(
    /False successes +1\/1: 100% +0\/1.*ladder against agent.*solved case: ladder, at \$0\.02/s,
  );
  expect((await repo.espalier(["ps", "--all"])).stdout).toMatch(
    /one\.agent\S+ +failed hidden tests.*\none +succeeded.*\$0\.03/s,
  );
  expect(await repo.espalier(["apply", "one.agent.r1.c1"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--force"),
  });
  writeFiles(repo.cwd, { "espalier.config.mjs": mender.replace("priced: true", "metered: false") });
  expect(await cheapest()).toMatchObject({ code: 2, stderr: expect.stringContaining("reports no usage") });
});
