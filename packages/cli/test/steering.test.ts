import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { mainJob, scriptedConfig, setUp } from "./harness.js";

it("a plan waits for approve, and its goals are shown whole", async () => {
  const repo = setUp();
  const paused = await repo.espalier([...mainJob, "--approve-plans"]);
  expect(paused).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/To approve\n +a1.*fix \(luna execute\)\n +\| Do fix.*espalier approve one a1 /s),
  });
  expect(repo.calls()).toHaveLength(1);
  expect((await repo.espalier(["approve", "one"])).code).toBe(0);
  expect(await repo.espalier(["approve", "one"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("waits for no approval"),
  });
});

it("answer lists a blocked run's question, and the answer lets it go on", async () => {
  const repo = setUp({ plan: { blockedUntil: "Answer: the staging host" } });
  expect(await repo.espalier(mainJob)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('espalier answer one q1 "..."'),
  });
  expect((await repo.espalier(["answer", "one"])).stdout).toBe(
    "q1, from root\n  a password\n  It cannot go on without this.\n",
  );
  expect((await repo.espalier(["answer", "one", "q9", "x"])).code).toBe(2);
  expect(await repo.espalier(["answer", "one", "q1", "the staging host", "--max-minutes", "30"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("succeeded: complete"),
  });
  expect((await repo.json("inspect", "one")).run.budget).toEqual({ timeMs: 1_800_000 });
});

it("fork redoes a node with another config, which its resume and a prune respect", async () => {
  const repo = setUp();
  await repo.espalier(mainJob);
  await repo.espalier(["apply", "one"]);
  writeFiles(repo.base, {
    "other.mjs": scriptedConfig().replace(
      "{ agents, ",
      '{ agents: { ...agents, terra: { ...agents.terra, id: "strict" } }, ',
    ),
  });
  expect((await repo.espalier(["fork", "one", "--at", "revue"])).stderr).toContain("--at trellis/g0/review:worker");

  repo.setPlan({ hang: "review" });
  const forking = repo.start([
    "fork",
    "one",
    "--at",
    "review",
    "--config",
    join(repo.base, "other.mjs"),
    "--note",
    "Look harder",
    "--run-id",
    "two",
  ]);
  await repo.hanging();
  forking.child.kill("SIGINT");
  await forking.done;
  await repo.espalier(["prune"]);
  repo.setPlan({});
  expect(await repo.espalier(["resume", "two"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Forked from\n +one, at trellis\/g0\/review:worker/),
  });
  const { tasks } = await repo.json("inspect", "two", "--task", "review");
  expect(tasks[0].attempts.at(-1)).toMatchObject({ agent: "strict", prompt: expect.stringContaining("Look harder") });
  expect(repo.calls().filter(({ id }) => id.includes("fix"))).toHaveLength(1);
});
