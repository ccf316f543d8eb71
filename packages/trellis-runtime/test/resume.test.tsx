import {
  AgentError,
  defineWorkflow,
  journalPath,
  Parallel,
  resumeWorkflow,
  runWorkflow,
  Task,
} from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { describe, expect, it, vi } from "vitest";
import { fix, project, scratch } from "../../../test-support/project.js";
import { complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { editing, inspect, trellis } from "./harness.js";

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

it("after a crash at any write, a Trellis repeats no finished task and reaches the same result", async () => {
  const program = sequence(
    parallel(node("fix", "luna", "execute"), node("docs", "terra", "execute")),
    node("review", "terra", "review"),
  );
  const replies = { fix: editing(fix), docs: editing({ "README.md": "Sums\n" }) };
  const script = (call) => (call.meta.phase === "initial" ? delegate(program) : replies[call.meta.node]?.(call));
  const checks = ["grep -q + sum.js"];
  const undisturbed = await trellis(script, { checks });
  const tree = (repo, runId) => repo.git("rev-parse", `espalier/${runId}^{tree}`);

  for (let nth = 1; nth < undisturbed.events.length; nth++) {
    const repo = project();
    const journal = await dyingJournal(repo.stateDir, nth);
    await expect(trellis(script, { repo, checks, options: { journal, runId: "one" } })).rejects.toThrow("Killed");
    await journal.close();
    const before = await inspect(repo, "one");
    expect(before.run.status).toBe("interrupted");

    const resumed = await trellis(script, { repo, checks, resuming: "one" });
    expect(resumed.output, `write ${nth}`).toEqual(undisturbed.output);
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

  it("goes on from a root turn that crashed, and keeps a worker's failure that the root has seen", async () => {
    const run = await trellis({ root: [work, raise("fatal")], fix: raise("fatal") });
    expect(run.output).toMatchObject({ status: "runtime_failed", code: "crash" });
    expect((await run.resume()).output).toMatchObject({ status: "complete", fuel: { spent: 2 } });
    expect(run.calls.map(({ meta }) => meta.node)).toEqual(["root", "fix", "root", "root"]);
  });

  it("pauses on an exhausted quota, of which the author never hears", async () => {
    const run = await trellis({ root: work, fix: [raise("quota", { retryAfterMs: 60_000 }), editing(fix)] });
    expect(run).toMatchObject({ status: "paused", error: { resetsAt: expect.any(Number) } });
    expect((await run.resume()).status).toBe("succeeded");
    expect(run.callsOf("root")[1].prompt).toContain("- fix: complete");
  });

  it("names a changed role, check or limit", async () => {
    const run = await trellis({ root: work, fix: raise("quota") }, { checks: ["true"] });
    const luna = { id: "other", generate: async ({ task }) => ({ output: complete(task.meta.trellis) }) };
    const agents = { ...run.agents, luna };
    await expect(run.resume({ agents })).rejects.toThrow(/luna was luna and is now other/);
    await expect(run.resume({ checks: ["false"] })).rejects.toThrow(/different checks/);
    await expect(run.resume({ limits: { maxTotalAuthorTurns: 99 } })).rejects.toThrow(/different limits/);
    expect((await run.resume({ agents }, { acceptChanges: true })).status).toBe("succeeded");
    expect(run.callsOf("root").map(({ meta }) => meta.phase)).toEqual(["initial", "continuation"]);
  });
});
