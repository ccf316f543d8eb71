import { expect, it } from "vitest";
import { job, setUp } from "./harness.js";

it("takes the repository's latest run when no id is given, and names it", async () => {
  const repo = setUp({ plan: { review: false } });
  const other = setUp({ plan: { review: false } });
  for (const { env } of [repo, other]) env.ESPALIER_HOME = `${repo.base}/shared-state`;
  const run = (place, id) => place.espalier([...job, "--max-concurrency", "4", "--run-id", id]);
  await run(repo, "older");
  expect(await other.espalier(["diff"])).toMatchObject({ code: 2, stderr: expect.stringContaining("has no run") });
  await run(repo, "newer");
  await run(other, "elsewhere");

  const diff = await repo.espalier(["diff"]);
  expect(diff.stderr).toMatch(/^The latest run is newer, begun .+ ago: Fix the bug/);
  expect(diff.stdout).toMatch(/^diff --git/);
  expect((await repo.json("inspect")).run.runId).toBe("newer");
  expect((await repo.espalier(["apply"])).stderr).toContain("newer");
  expect(repo.read("sum.js")).toContain("a + b");
});
