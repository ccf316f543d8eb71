import { join } from "node:path";
import {
  Approval,
  defineWorkflow,
  extractGraph,
  Loop,
  Parallel,
  Prove,
  proveOutcome,
  recheckRun,
  resumeWorkflow,
  runWorkflow,
  Sequence,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { describe, expect, it } from "vitest";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { delegate, node, sequence } from "../../../test-support/replies.mjs";
import { countTest, fixedCart, fixWithTest, newTest, oldTests, shop, testFile } from "../../../test-support/shop.mjs";
import { cast, editing, inspect, run, trellis } from "./harness.js";
import { change, checks, failing, roundsOf, work } from "./proof-harness.js";

const Edit = ({ id = "edit", files }) => (
  <Task id={id} edits run={async ({ workspace }) => writeFiles(await workspace(), files)} />
);
const inShop = (tree) => run(tree, { cwd: project(shop).cwd, maxConcurrency: 4, sandbox: false });

describe("<Prove>", () => {
  it("proves what its children changed, and later steps read its outcome", async () => {
    const { agents, calls } = cast({});
    const ran = await inShop(
      <Sequence>
        <Prove request="Multiply by the count" checks={checks} reviewer={agents.terra}>
          <Edit id="code" files={fixedCart} />
          <Edit id="test" files={countTest} />
        </Prove>
        <Task id="level" run={({ output }) => output("prove", proveOutcome()).proof.level} />
      </Sequence>,
    );
    expect(ran).toMatchObject({ status: "succeeded", output: "demonstrated" });
    expect(calls).toMatchObject([
      { meta: { phase: "review", work: "review" }, prompt: expect.stringContaining("Multiply by the count") },
    ]);
  });

  it.each([
    ["a broken test", { "cart.js": "exports.total = () => 1;\n" }, {}, /now fail/],
    ["no change", {}, {}, /changed no file/],
    ["a failed review", fixWithTest, { proof: failing("Not what was asked") }, /Not what was asked/],
  ])("fails the run for %s", async (_, files, script, reason) => {
    const ran = await inShop(
      <Prove request="Go" checks={checks} reviewer={cast(script).agents.terra}>
        <Edit files={files} />
      </Prove>,
    );
    expect(ran).toMatchObject({
      status: "failed",
      error: { code: "unproven", message: expect.stringMatching(reason) },
    });
  });

  describe("after a change to the workflow that a resume accepts", () => {
    async function failThenResume(before, after) {
      const { cwd, stateDir } = project(shop);
      const where = { cwd, stateDir, sandbox: false, runId: "one" };
      const workflow = (props) =>
        defineWorkflow({ name: "test" }, () => <Prove request="Go" checks={checks} review={false} {...props} />);
      expect(await runWorkflow(workflow(before), where)).toMatchObject({ status: "failed" });
      return resumeWorkflow(workflow(after), { ...where, acceptChanges: true });
    }
    const demonstrated = { status: "succeeded", output: { proof: { level: "demonstrated" } } };

    it("does not keep a reused round of checks whose files have changed", async () => {
      const fix = <Edit id="fix" files={fixWithTest} />;
      const undone = Object.fromEntries(Object.keys(fixWithTest).map((path) => [path, shop[path] ?? null]));
      const resumed = await failThenResume({ children: [fix, <Edit id="undo" files={undone} />] }, { children: fix });
      expect(resumed).toMatchObject(demonstrated);
    });

    it("sorts the change again when the globs of its tests have changed", async () => {
      const children = <Edit files={fixWithTest} />;
      expect(await failThenResume({ children, tests: ["cart.js"] }, { children })).toMatchObject(demonstrated);
    });
  });

  it("says when its reviewer also made the change", async () => {
    const { terra } = cast({}).agents;
    const agent = {
      id: "terra",
      async generate(call) {
        if (call.task.meta.trellis) return terra.generate(call);
        writeFiles(await call.workspace(), fixWithTest);
        return { text: "Done" };
      },
    };
    const ran = await inShop(
      <Prove request="Go" checks={checks} reviewer={agent}>
        <Task id="edit" agent={agent} edits>
          Go
        </Task>
      </Prove>,
    );
    expect(ran.output).toMatchObject({ output: "Done", proof: { review: { independent: false } } });
  });

  it("is refused without a reviewer or a check, and shows its tasks in the graph", () => {
    const graph = (props) =>
      extractGraph(
        defineWorkflow({ name: "w" }, () => (
          <Prove request="Go" checks={checks} {...props}>
            <Edit files={{}} />
          </Prove>
        )),
      );
    expect(() => graph()).toThrow(/give it a reviewer/);
    expect(() => graph({ review: false, checks: [] })).toThrow(/at least one check/);
    expect(graph({ reviewer: cast({}).agents.terra }).tasks.map(({ id }) => id)).toEqual([
      "prove:baseline",
      "edit",
      "prove:result-check",
      "prove/proof:review",
      "prove:final",
    ]);
  });
});

describe("the final head of a run", () => {
  const fixing = (changes) =>
    cast((call) =>
      call.meta.phase === "initial"
        ? delegate(work)
        : call.meta.phase === "worker"
          ? editing(changes(call))(call)
          : undefined,
    );
  const after = async (files) => {
    const { agents, calls } = fixing(() => fixWithTest);
    const ran = await inShop(
      <Sequence>
        <Trellis prompt="Go" agents={agents} checks={checks} />
        <Edit files={files} />
      </Sequence>,
    );
    expect(calls.filter(({ meta }) => meta.phase === "review")).toHaveLength(1);
    return ran;
  };

  it.each([
    ["breaks what was proven", { "cart.js": shop["cart.js"] }, /now fail.*multiplies by count/],
    [
      "also deletes the test",
      { "cart.js": shop["cart.js"], "test/count.test.js": null },
      /skipped or gone.*multiplies by count/,
    ],
    [
      "weakens the test",
      { "test/count.test.js": testFile(newTest.replace(/assert.*6\);/, "")) },
      /were changed in "test\/count\.test\.js"/,
    ],
  ])("fails the run, which keeps its branch, when a later task %s", async (_, files, reason) => {
    const ran = await after(files);
    expect(ran).toMatchObject({ status: "failed", branch: expect.any(String), error: { code: "unproven" } });
    expect(ran.error.message).toMatch(/changed after "trellis" was proven/);
    expect(ran.error.message).toMatch(reason);
  });

  it("gives a flaky check its second run again, although it also failed once in the proof", async () => {
    const counter = JSON.stringify(join(scratch(), "counter"));
    // It passes in the baseline, and then fails in every other run.
    const flaky = `echo >> ${counter}; [ $(($(wc -l < ${counter}) % 2)) = 1 ]`;
    const ran = await inShop(
      <Sequence>
        <Prove request="Go" checks={[flaky]} reviewer={cast({}).agents.terra}>
          <Edit files={fixedCart} />
        </Prove>
        <Edit id="later" files={{ "README.md": "Counts matter.\n" }} />
      </Sequence>,
    );
    expect(ran.status).toBe("succeeded");
    expect(roundsOf(ran).slice(3)).toEqual(["baseline (reused)", "result", "result again"]);
  });

  it("costs one more run of the checks when a later task does no harm", async () => {
    const ran = await after({ "CHANGELOG.md": "Fixed\n" });
    expect(ran).toMatchObject({ status: "succeeded", output: null });
    expect(roundsOf(ran).slice(3)).toEqual(["baseline (reused)", "result"]);
    expect(ran.tasks.at(-1).output.proof).toMatchObject({ level: "demonstrated", commit: ran.run.head });
  });

  it("is not checked again when each proof takes over from the last", async () => {
    const { agents } = fixing(({ task }) => ({ [`${task.iteration}.md`]: "Note" }));
    const ran = await inShop(
      <Loop maxIterations={2}>
        <Trellis prompt="Go" agents={agents} checks={checks} />
      </Loop>,
    );
    expect(ran.status).toBe("succeeded");
    expect(roundsOf(ran)).toEqual(["baseline", "result", "baseline (reused)", "result"]);
  });

  it("must hold for Trellises that passed side by side, whose reviews still count", async () => {
    const both = (check, changes) => {
      const { agents } = fixing(({ meta }) => changes[meta.id]);
      return inShop(
        <Parallel>
          {["a", "b"].map((id) => (
            <Trellis key={id} id={id} prompt="Go" agents={agents} checks={[check]} />
          ))}
        </Parallel>,
      );
    };
    const clash = await both("test ! -f a || test ! -f b", { a: { a: "1" }, b: { b: "1" } });
    expect(clash).toMatchObject({ status: "failed", error: { code: "unproven" } });
    const fewerTests = { "test/cart.test.js": testFile(oldTests.split("\n")[0]) };
    expect((await both("node --test", { a: fixWithTest, b: fewerTests })).status).toBe("succeeded");
  });

  it("is not checked while the run is only paused", async () => {
    const { agents } = fixing(() => fixWithTest);
    const ran = await inShop([
      <Trellis key="t" prompt="Go" agents={agents} checks={checks} />,
      <Edit key="e" files={{ "a.md": "a" }} />,
      <Approval key="a" id="ok">
        Go on?
      </Approval>,
    ]);
    expect(ran.status).toBe("paused");
    expect(roundsOf(ran)).toHaveLength(3);
  });
});

describe("a recheck", () => {
  async function recheck({ repo, runId, agents }, options) {
    const result = await recheckRun(runId, {
      cwd: repo.cwd,
      stateDir: repo.stateDir,
      sandbox: false,
      agents,
      ...options,
    });
    return { ...result, ...(await inspect(repo, result.runId)) };
  }
  function commitOn(repo, branch, files) {
    repo.git("checkout", "-qb", branch, "main");
    writeFiles(repo.cwd, files);
    repo.git("add", ".");
    repo.git("commit", "-qm", "Go on");
    repo.git("checkout", "-q", "main");
  }

  it("runs every check afresh, calls nobody for the same diff, and leaves the earlier run alone", async () => {
    const first = await change(fixWithTest);
    const again = await recheck(first);
    expect(again.output.proof).toMatchObject({
      level: "demonstrated",
      commit: first.run.head,
      review: { reused: true },
    });
    expect(roundsOf(again)).toEqual(["baseline", "result", "new_tests"]);
    expect(first.calls).toHaveLength(4);
    expect((await inspect(first.repo, first.runId)).events).toEqual(first.events);
    expect((await recheck({ ...first, runId: again.runId })).output.proof.review.reused).toBe(true);
  });

  it("keeps a review that failed, which only the person can set aside", async () => {
    const first = await change(fixWithTest, { proof: failing("Wrong") });
    expect((await recheck(first)).output).toMatchObject({ status: "unproven", proof: { review: { reused: true } } });
    expect((await recheck(first, { review: false })).status).toBe("succeeded");
  });

  it("keeps a review node that failed in the same way, also in a recheck of the recheck", async () => {
    const root = delegate(sequence(node("fix", "luna", "execute"), node("review", "terra", "review")));
    const script = { root, fix: editing(fixWithTest), review: failing("Off by one") };
    const first = await trellis(script, { repo: project(shop), checks });
    const again = await recheck(first);
    for (const { output } of [again, await recheck({ ...first, runId: again.runId })])
      expect(output).toMatchObject({ status: "unproven", reasons: [expect.stringContaining("Off by one")] });
    expect((await recheck(first, { review: false })).status).toBe("succeeded");
  });

  it("proves under new terms, and then pays for the review", async () => {
    const base = { "test/old.test.js": testFile('test("is unrelated", () => { assert.fail(); });') };
    const first = await change(fixWithTest, { base });
    expect([first.status, (await recheck(first, { allowFailing: true })).status]).toEqual(["failed", "succeeded"]);
    expect(first.callsOf("proof")).toHaveLength(1);
  });

  it("moves the change onto a branch without the uncommitted work that its run began with", async () => {
    const repo = project(shop);
    commitOn(repo, "next", { "NEWS.md": "News\n" });
    writeFiles(repo.cwd, { "README.md": "A draft\n" });
    const first = await change(fixWithTest, { repo });
    const moved = await recheck(first, { onto: "next" });
    expect(moved.output.proof).toMatchObject({ level: "demonstrated", review: { reused: true } });
    expect(repo.git("rev-parse", `${moved.branch}^`)).toBe(repo.git("rev-parse", "next"));
    expect(repo.git("diff", "--name-only", "next", moved.branch)).toBe("cart.js\ntest/count.test.js\n");
  });

  it("fails on a branch whose tests it breaks, and is refused where it conflicts or is already there", async () => {
    const first = await change(fixWithTest);
    const { repo } = first;
    commitOn(repo, "relies", {
      "test/other.test.js": testFile('test("needs no count", () => { assert.equal(total([{ price: 2 }]), 2); });'),
    });
    commitOn(repo, "clashes", { "cart.js": "exports.total = () => 0;\n" });
    commitOn(repo, "has", fixWithTest);
    expect((await recheck(first, { onto: "relies" })).output.proof.broken).toEqual([
      "test/other.test.js > needs no count",
    ]);
    await expect(recheck(first, { onto: "clashes" })).rejects.toThrow(/conflicts with clashes in cart\.js/);
    await expect(recheck(first, { onto: "has" })).rejects.toThrow(/already holds/);
    await expect(recheck(first, { onto: "absent" })).rejects.toThrow(/has no commit "absent"/);
  });

  it("is refused for a run with no change, or with no check", async () => {
    await expect(recheck(await change({}, { checks: [] }))).rejects.toThrow(/merged no change/);
    const unchecked = await change(fixWithTest, { checks: [] });
    await expect(recheck(unchecked, { request: "Count" })).rejects.toThrow(/had no check/);
    expect((await recheck(unchecked, { request: "Count", checks })).output.proof.level).toBe("demonstrated");
  });
});
