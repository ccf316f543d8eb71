import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { script } from "../examples/experiment/scripted-agents.mjs";
import { setUp } from "../packages/cli/test/harness.js";
import { cleanPath } from "../test-support/clean-path.js";
import { inOrder, startModelServer } from "../test-support/model-server/index.js";
import { scratch } from "../test-support/project.js";
import { describeWith } from "../test-support/services.js";

it("the experiment's demo runs offline, says what it is no evidence of, and prints its report", () => {
  const env = { PATH: cleanPath(), HOME: scratch(), TMPDIR: scratch() };
  const args = ["examples/experiment/run.mjs", "--json", "--repetitions", "1"];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
  expect(status, stderr).toBe(0);
  expect(stderr).toContain("no evidence about models");
  const { arms, trials } = JSON.parse(stdout);
  // Two prompts state their convention, and the starting bank has those of six more cases.
  expect(arms.slice(0, 2)).toMatchObject([
    { name: "baseline", trials: 12, successes: 2, recalledTokens: 0 },
    { name: "recall only", trials: 12, successes: 8 },
  ]);
  const learner = new Map(trials.filter(({ arm }) => arm === "recall and learn").map((trial) => [trial.case, trial]));
  const teachers = { cartId: "orderId", shelfId: "orderId", trackingCode: "customerName", deliveryDay: "customerName" };
  for (const [pupil, teacher] of Object.entries(teachers))
    if (learner.get(pupil).success) expect(learner.get(pupil).position).toBeGreaterThan(learner.get(teacher).position);
  expect(arms[2].successes).toBeGreaterThan(8);
}, 400_000);

describeWith("sandbox")("the example experiment", () => {
  it("runs and is judged by a detected HTTP agent, whose model follows the same script", async () => {
    const server = await startModelServer((turn) =>
      inOrder(
        ...(turn.prompt.includes("Rubric:") ? [{ reply: { reason: "Short", score: 0.5 } }] : script(turn.prompt)),
      )(turn),
    );
    onTestFinished(() => server.close());
    const example = resolve("examples/experiment");
    const oneCase = `import { detectAgents } from "@espalier/agents";
import { judgeScorer, readCases } from "@espalier/evals";
import experiment from "${example}/experiment.ts";
const [agent] = [(await detectAgents({ env: process.env })).agents.terra].flat();
const scorers = [...experiment.scorers, judgeScorer({ name: "brief", agent, rubric: "1 if it is brief." })];
export default { ...experiment, scorers, repetitions: 1, cases: (await readCases("${example}/cases.yaml")).slice(0, 1) };`;
    const repo = setUp({
      files: {
        "espalier.config.mjs": null,
        "package.json": readFileSync(`${example}/repository/package.json`, "utf8"),
        "one.ts": oneCase,
      },
      env: { ANTHROPIC_API_KEY: "sk-dummy-key-for-the-scripted-server", ANTHROPIC_BASE_URL: server.url },
    });
    const { code, stdout, stderr } = await repo.espalier(["experiment", "run", "one.ts", "--json"]);
    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout).arms.map(({ successes }) => successes)).toEqual([0, 1, 1]);
    expect(JSON.parse(stdout).arms[0].scores.brief).toEqual({ mean: 0.5, missing: 0, modelLabelled: true });
    expect(server.problems).toEqual([]);
  });
});
