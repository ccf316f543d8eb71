import {
  AgentError,
  defineWorkflow,
  Loop,
  Parallel,
  resumeWorkflow,
  runWorkflow,
  Task,
} from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { treeOf, whyResumeCannotHelp } from "@espalier/trellis-runtime/projection";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { describe, expect, it, vi } from "vitest";
import { fix, project, scratch } from "../../../test-support/project.js";
import { blocked, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { cast, editing, inspect, trellis } from "./harness.js";

/** A journal whose owner dies at its nth write: that write and all later ones are lost. */
async function dyingJournal(stateDir, nth) {
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  const create = journal.create.bind(journal);
  let writes = 0;
  journal.create = async (...args) => {
    const writer = await create(...args);
    return {
      ...writer,
      append: (event) => (++writes >= nth ? Promise.reject(new Error("Killed")) : writer.append(event)),
    };
  };
  return journal;
}

it("after a crash at a write, a Trellis repeats no finished task and reaches the same result", async () => {
  const program = sequence(
    parallel(node("fix", "luna", "execute"), node("docs", "terra", "execute")),
    node("review", "terra", "review"),
  );
  const replies = { fix: editing(fix), docs: editing({ "README.md": "Sums\n" }) };
  const script = (call) => (call.meta.phase === "initial" ? delegate(program) : replies[call.meta.node]?.(call));
  const checks = ["grep -q + sum.js"];
  const undisturbed = await trellis(script, { checks });
  const tree = (repo, runId) => repo.git("rev-parse", `espalier/${runId}^{tree}`);

  // The simulation crashes at the other writes too, so a short run takes a sample. An odd step meets starts and ends.
  for (let nth = 1; nth < undisturbed.events.length; nth += process.env.CRASHES ? 1 : 7) {
    const repo = project();
    const journal = await dyingJournal(repo.stateDir, nth);
    await expect(trellis(script, { repo, checks, options: { journal, runId: "one" } })).rejects.toThrow("Killed");
    await journal.close();
    const before = await inspect(repo, "one");
    expect(before.run.status).toBe("interrupted");

    const resumed = await trellis(script, { repo, checks, resuming: "one" });
    const proof = { ...undisturbed.output.proof, commit: resumed.run.head };
    expect(resumed.output, `write ${nth}`).toEqual({ ...undisturbed.output, proof });
    expect(tree(repo, "one")).toBe(tree(undisturbed.repo, undisturbed.runId));
    const finished = before.tasks.filter((task) => task.status === "succeeded").map((task) => task.id);
    const started = resumed.events.slice(before.events.length).filter((event) => event.type === "task.started");
    expect(started.filter((event) => finished.includes(event.id))).toEqual([]);
  }
}, 300_000);

describe("a plain workflow", () => {
  function setUp() {
    const dir = scratch();
    const where = { cwd: dir, stateDir: dir, runId: "one" };
    const echo = (id) => ({ id, generate: vi.fn(async ({ prompt }) => ({ text: `${id}: ${prompt}` })) });
    const state = { broken: true };
    const last = (id) => (scope) => {
      if (state.broken) throw new Error("Broken");
      return scope.output(id);
    };
    const agent = echo("first");
    const workflow = ({ prompt = "One", by = agent, before } = {}) =>
      defineWorkflow({ name: "test" }, () => (
        <>
          {before}
          <Parallel>
            <Task id="a" agent={by}>
              {prompt}
            </Task>
            <Task id="sibling" agent={agent}>
              Same
            </Task>
          </Parallel>
          <Task id="b" agent={agent}>
            {({ output }) => `After ${output("a")}`}
          </Task>
          <Task id="c" run={last("b")} />
        </>
      ));
    return { where, echo, agent, state, workflow };
  }

  it("gives the failure that ended the run a fresh attempt, and keeps the old one", async () => {
    const { where, agent, state, workflow } = setUp();
    await runWorkflow(workflow(), where);
    const [failure] = (await inspect(where, "one")).tasks.at(-1).attempts;
    state.broken = false;
    const expected = { runId: "one", status: "succeeded", output: "first: After first: One" };
    expect(await resumeWorkflow(workflow(), where)).toEqual(expected);
    expect(await resumeWorkflow(workflow(), where)).toEqual(expected);
    expect(agent.generate).toHaveBeenCalledTimes(3);
    expect((await inspect(where, "one")).tasks.at(-1).attempts).toMatchObject([failure, { attempt: 2 }]);
  });

  it("names a changed task and touches nothing, or on request redoes it and what follows", async () => {
    const { where, agent, state, workflow } = setUp();
    await runWorkflow(workflow(), where);
    const { events } = await inspect(where, "one");
    await expect(resumeWorkflow(workflow({ prompt: "Two" }), where)).rejects.toThrow(/task "a" has a different prompt/);
    expect((await inspect(where, "one")).events).toEqual(events);

    await resumeWorkflow(workflow({ prompt: "Two" }), { ...where, acceptChanges: true });
    state.broken = false;
    expect((await resumeWorkflow(workflow({ prompt: "Two" }), where)).output).toBe("first: After first: Two");
    expect(agent.generate.mock.calls.map(([{ task }]) => task.id)).toEqual(["a", "sibling", "b", "a", "b"]);
  });

  it("names a task put before finished ones", async () => {
    const { where, workflow } = setUp();
    await runWorkflow(workflow(), where);
    const before = <Task id="new" run={() => 1} />;
    await expect(resumeWorkflow(workflow({ before }), where)).rejects.toThrow(/task "a" has finished, but/);
  });

  it("names a changed agent, and on request keeps its results, asking only once", async () => {
    const { where, echo, state, workflow } = setUp();
    await runWorkflow(workflow(), where);
    const by = echo("second");
    await expect(resumeWorkflow(workflow({ by }), where)).rejects.toThrow(/agent of "a" was first and is now second/);
    await resumeWorkflow(workflow({ by }), { ...where, acceptChanges: true });
    state.broken = false;
    expect((await resumeWorkflow(workflow({ by }), where)).output).toBe("first: After first: One");
  });

  it("writes nothing while a loop has no iteration left, and goes on once it has", async () => {
    const { where } = setUp();
    const looping = (maxIterations) =>
      defineWorkflow({ name: "test" }, () => (
        <Loop maxIterations={maxIterations} until={({ iteration }) => iteration === 2}>
          <Task id="a" run={() => 1} />
        </Loop>
      ));
    const first = await runWorkflow(looping(1), where);
    expect(await resumeWorkflow(looping(1), where)).toEqual({
      ...first,
      unchanged: true,
      whyUnchanged: expect.stringContaining("maxIterations"),
    });
    expect((await resumeWorkflow(looping(5), where)).status).toBe("succeeded");
  });

  it("refuses a run id that is taken or unknown", async () => {
    const { where, workflow } = setUp();
    await runWorkflow(workflow(), where);
    await expect(runWorkflow(workflow(), where)).rejects.toMatchObject({ code: "run_exists" });
    await expect(resumeWorkflow(workflow(), { ...where, runId: "two" })).rejects.toMatchObject({
      code: "run_not_found",
    });
  });
});

describe("a Trellis", () => {
  const work = delegate(node("fix", "luna", "execute"));
  const raise = (kind, more) => () => Promise.reject(new AgentError({ kind, message: "No", ...more }));

  const crash = raise("fatal", { code: "command_failed" });
  /** The root plans its nth program in its nth generation, and after the last says that the work is done. */
  const planning = (...programs) => Array(20).fill(({ meta }) => programs[meta.generation]);
  const nodesCalled = (run) => run.calls.map(({ meta }) => meta.node);

  it("goes on from a root turn that crashed", async () => {
    const run = await trellis({ root: [work, raise("fatal")], fix: editing(fix) });
    expect(run.output).toMatchObject({ status: "runtime_failed", code: "crash" });
    expect((await run.resume()).output).toMatchObject({ status: "complete", fuel: { spent: 2 } });
    expect(nodesCalled(run)).toEqual(["root", "fix", "root", "root"]);
  });

  it("makes a crashed call again, with what rested on it and on the same fuel, and keeps its sibling", async () => {
    const program = parallel(
      sequence(node("fix", "luna", "execute"), node("after", "terra", "research")),
      node("beside", "terra", "research"),
    );
    const run = await trellis({ root: planning(delegate(program)), fix: [crash, crash, editing(fix)] });
    expect((await run.resume()).output).toMatchObject({ status: "unproven", fuel: run.output.fuel });
    expect((await run.resume()).output).toMatchObject({ status: "complete", fuel: { spent: 2 }, unmerged: [] });
    expect(["fix", "after", "beside"].map((name) => run.callsOf(name).length)).toEqual([3, 1, 1]);
    expect(run.callsOf("root").filter(({ meta }) => meta.phase === "initial")).toHaveLength(1);
    expect(run.callsOf("root").at(-1).prompt).not.toContain("command_failed");
  });

  it("makes the crashed call of a nested author's node again", async () => {
    const plans = { root: planning(delegate(node("lead", "fable", "plan"))), lead: planning(work) };
    const run = await trellis({ ...plans, fix: [crash, editing(fix)] });
    expect([run.status, (await run.resume()).status]).toEqual(["failed", "succeeded"]);
  });

  it("gives a crashed call to the agent that has replaced its own, once that is accepted", async () => {
    const run = await trellis({ root: planning(work), fix: crash });
    const agents = { ...run.agents, luna: cast({ fix: editing(fix) }, { luna: "other" }).agents.luna };
    await expect(run.resume({ agents })).rejects.toThrow(/luna was luna and is now other.*1 crashed call/s);
    expect((await run.resume({ agents }, { acceptChanges: true })).status).toBe("succeeded");
  });

  it("keeps a crash that its author has seen while the run is only paused", async () => {
    const run = await trellis({ root: [work, raise("quota")], fix: [crash, editing(fix)] });
    expect([run.status, (await run.resume()).status]).toEqual(["paused", "failed"]);
    expect(run.callsOf("fix")).toHaveLength(1);
  });

  const again = delegate(node("again", "terra", "execute"));
  it.each([
    ["a later node made up for the crash", { root: [work, again], fix: crash, again: editing(fix) }, /recheck.*fork/s],
    [
      "the call failed for the work itself",
      { root: work, fix: raise("fatal", { code: "prompt_too_long" }) },
      /worker fix.*fork/s,
    ],
    ["the root is blocked", { root: blocked() }, /espalier answer \S+ q1/],
  ])("writes nothing, and names what can help, when %s", async (_, script, advice) => {
    const run = await trellis(script, { checks: ["false"] });
    const calls = run.calls.length;
    expect(await run.resume()).toMatchObject({ status: "failed", output: run.output, unchanged: true });
    expect([run.calls.length, (await inspect(run.repo, run.runId)).events]).toEqual([calls, run.events]);
    expect(whyResumeCannotHelp(run.run, treeOf(run))).toMatch(advice);
  });

  it("pauses on an exhausted quota, of which the author never hears", async () => {
    const run = await trellis({ root: work, fix: [raise("quota", { retryAfterMs: 60_000 }), editing(fix)] });
    expect(run).toMatchObject({ status: "paused", error: { resetsAt: expect.any(Number) } });
    expect((await run.resume()).status).toBe("succeeded");
    expect(run.callsOf("root")[1].prompt).toContain("- fix: complete");
  });

  it("names a changed role, check or limit", async () => {
    const run = await trellis({ root: work, fix: raise("quota") }, { checks: ["true"] });
    const { luna } = cast({ fix: editing(fix) }, { luna: "other" }).agents;
    const agents = { ...run.agents, luna };
    await expect(run.resume({ agents })).rejects.toThrow(/luna was luna and is now other/);
    await expect(run.resume({ checks: ["false"] })).rejects.toThrow(/different checks/);
    await expect(run.resume({ limits: { maxTotalAuthorTurns: 99 } })).rejects.toThrow(/different limits/);
    expect((await run.resume({ agents }, { acceptChanges: true })).status).toBe("succeeded");
    expect(run.callsOf("root").map(({ meta }) => meta.phase)).toEqual(["initial", "continuation"]);
  });
});
