import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { fix } from "../../../test-support/project.js";
import { seeded } from "../../../test-support/random.js";
import { isRunning, mainJob, setUp } from "./harness.js";

const ids = (repo) => repo.calls().map((call) => call.id);

async function hangingRun(plan = {}) {
  const repo = setUp({ plan: { hang: "review", ...plan } });
  const run = repo.start(mainJob);
  const pid = await repo.hanging();
  repo.setPlan(plan);
  return { repo, run, pid };
}

async function killedRun(plan) {
  const hung = await hangingRun(plan);
  hung.run.child.kill("SIGKILL");
  await hung.run.done;
  return hung;
}

describe("a stopped run leaves no agent and can be resumed", () => {
  it.each([
    ["Ctrl-C", ({ run }) => run.child.kill("SIGINT"), 130, "interrupted"],
    ["SIGTERM", ({ run }) => run.child.kill("SIGTERM"), 130, "interrupted"],
    ["a closed pipe", ({ run }) => run.child.stderr.destroy(), 130, "interrupted"],
    ["cancel", ({ repo }) => repo.espalier(["cancel", "one"]), 1, "cancelled"],
  ])("after %s", async (_, stop, code, status) => {
    const { repo, run, pid } = await hangingRun();
    const following = repo.start(["logs", "one", "--follow"]);
    await expect.poll(() => following.seen.stdout, { timeout: 60_000 }).toContain("waiting");
    await stop({ repo, run });
    expect(await run.done).toMatchObject({ code, stdout: expect.stringContaining("espalier resume one") });
    expect(isRunning(pid)).toBe(false);
    expect((await following.done).stdout).toContain(`run one ${status}`);
    expect(await repo.json("ps")).toMatchObject([{ status }]);
    expect((await repo.espalier(["resume", "one"])).code).toBe(0);
  });
});

describe("after kill -9", () => {
  it("resume needs only the id, from any folder, and first ends what was left", async () => {
    const { repo, pid } = await killedRun();
    expect(isRunning(pid)).toBe(true);
    expect(await repo.json("ps")).toMatchObject([{ status: "interrupted" }]);
    const resumed = repo.start(["resume", "one", "--json"], { cwd: repo.home });
    await expect.poll(() => resumed.seen.stderr, { timeout: 60_000 }).toContain("resumed");
    expect(isRunning(pid)).toBe(false);
    expect(JSON.parse((await resumed.done).stdout).output).toMatchObject({
      status: "complete",
      checks: [{ command: "npm test" }],
    });
    const review = "trellis/g0/review:worker";
    expect(ids(repo)).toEqual([
      "trellis:author-0",
      "trellis/g0/fix:worker",
      review,
      review,
      "trellis:author-1",
      "trellis/proof:review-1",
    ]);
  });

  it("cancel ends what was left and writes the branch", async () => {
    const { repo, pid } = await killedRun();
    expect((await repo.espalier(["cancel", "one"])).code).toBe(0);
    expect(isRunning(pid)).toBe(false);
    expect(repo.git("show", "espalier/one:sum.js")).toBe(fix["sum.js"]);
  });

  it("of two resumers one runs", async () => {
    const { repo } = await killedRun();
    repo.setPlan({ hang: "review" });
    const both = [1, 2].map(() => repo.start(["resume", "one"]));
    expect(await Promise.race(both.map(({ done }) => done))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("already running"),
    });
    await expect.poll(() => ids(repo).length, { timeout: 60_000 }).toBe(4);
    await repo.espalier(["cancel", "one"]);
    await Promise.all(both.map(({ done }) => done));
    expect(ids(repo)).toHaveLength(4);
  });

  it("a changed agent mapping is named, and runs only when accepted", async () => {
    const { repo } = await killedRun();
    repo.setPlan({ ids: { luna: "cheaper" } });
    const refused = await repo.espalier(["resume", "one"]);
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/luna was luna and is now cheaper.*--accept-changes/s),
    });
    expect(ids(repo)).toHaveLength(3);
    expect((await repo.espalier(["resume", "one", "--accept-changes"])).code).toBe(0);
  });

  const kills = Number(process.env.KILLS ?? 4);
  it.each(Array.from({ length: kills }, (_, seed) => seed))(
    "at a random point (seed %i), nothing finished is repeated",
    async (seed) => {
      const random = seeded(seed);
      const repo = setUp({ plan: { parallel: true, delayMs: 20 } });
      const run = repo.start(mainJob);
      const lines = random.int(1, 24);
      await new Promise((resolve) => {
        run.child.stderr.on("data", () => run.seen.stderr.split("\n").length > lines && resolve());
        run.done.then(resolve);
      });
      await sleep(random.int(0, 120));
      run.child.kill("SIGKILL");
      await run.done;
      const finished = (await repo.json("inspect", "one")).tasks.filter((task) => task.status === "succeeded");
      const called = ids(repo).length;

      const resumed = await repo.espalier(["resume", "one"]);
      expect(resumed.code, resumed.stderr + resumed.stdout).toBe(0);
      const { tasks } = await repo.json("inspect", "one");
      expect(tasks.filter(({ id }) => finished.some((task) => task.id === id))).toEqual(finished);
      expect(
        ids(repo)
          .slice(called)
          .filter((id) => finished.some((task) => task.id === id)),
      ).toEqual([]);
      expect(repo.git("diff", "--name-only", "main", "espalier/one")).toBe("NOTES.md\nsum.js\n");
      expect(repo.git("rev-list", "--count", "main..espalier/one")).toBe("3\n");
    },
  );
});
