import { AgentError } from "@espalier/tool-context";
import { readRun } from "@espalier/trellis-runtime";
import { checkRoundOf } from "@espalier/trellis-runtime/projection";
import { expect, it } from "vitest";
import { bench, casesNamed, cast, writing } from "./harness.js";

const isReview = ({ task }) => task.meta.trellis.phase === "review";
const edit = writing("new.txt", "new\n");

it("compares arms that prove their work in different ways", async () => {
  const { run } = await bench();
  const { agent, agents } = cast(edit);
  const arms = {
    baseline: {},
    unreviewed: { review: false },
    strict: { require: "demonstrated", allowFailing: true, tests: ["spec/**", "!spec/lib/**"] },
  };
  const cases = [{ prompt: "Add a file", checks: { run: "test -f a.txt" } }];
  const report = await run({ agents, arms, cases, trellis: { checks: [{ run: "true" }] } });
  expect(report.arms.map(({ outcomes }) => outcomes)).toEqual([{ complete: 1 }, { unproven: 1 }, { unproven: 1 }]);
  expect(report.arms[0]).toMatchObject({ tokens: 400, authorTurns: 2 });
  expect(agent.calls.filter(isReview).map(({ task }) => task.runId)).not.toContain(report.arms[1].runs[0]);
  expect(report.arms.map(({ differences }) => differences.map(({ setting, value }) => `${setting}: ${value}`))).toEqual(
    [[], ["review: false"], ["require: demonstrated", "allowFailing: true", "tests: spec/**, !spec/lib/**"]],
  );
});

it.each([
  ["quota", new AgentError({ kind: "quota", message: "Back tomorrow" })],
  ["key", new AgentError({ kind: "fatal", code: "auth", message: "Back tomorrow" })],
  ["setup", new AgentError({ kind: "fatal", code: "setup", message: "Back tomorrow" })],
])("pauses when the review fails for its %s, and then repeats only the review", async (_, error) => {
  const { run } = await bench();
  let down = true;
  const { agent, agents } = cast((request) => (down && isReview(request) ? error : edit(request)));
  const experiment = { agents, trellis: { checks: ["true"] } };
  const paused = await run(experiment, { id: "x" });
  expect([paused.status, paused.trials]).toEqual(["paused", []]);
  expect(paused.problem.message).toContain("Back tomorrow");
  down = false;
  const before = agent.calls.length;
  expect((await run(experiment, { id: "x" })).arms[0].successes).toBe(1);
  expect(agent.calls.slice(before).map(isReview)).toEqual([true]);
});

it("counts a review that crashes for another cause as a failure of its trial", async () => {
  const { run } = await bench();
  const { agents } = cast((request) => (isReview(request) ? new Error("Segmentation fault") : edit(request)));
  const { status, arms } = await run({ agents, trellis: { checks: ["true"] } });
  expect([status, arms[0].outcomes]).toEqual(["succeeded", { runtime_failed: 1 }]);
});

it("does not count the time of a baseline against the arm that happens to run it", async () => {
  const { run, journal } = await bench();
  const { trials } = await run({
    agents: cast(edit).agents,
    arms: { first: {}, second: {} },
    cases: casesNamed("a"),
    trellis: { checks: ["true"] },
    maxConcurrency: 1,
  });
  const reused = [];
  for (const { runId, timeMs } of trials) {
    const { run, tasks } = await readRun(journal, runId);
    const baseline = tasks.find((task) => checkRoundOf(task)?.on === "baseline");
    const [{ startedAt, endedAt }] = baseline.attempts;
    expect(timeMs).toBe(run.activeMs - (endedAt - startedAt));
    reused.push(checkRoundOf(baseline).reused === true);
  }
  expect(reused).toEqual([false, true]);
});
