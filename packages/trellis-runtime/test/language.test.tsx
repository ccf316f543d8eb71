import { AgentError } from "@espalier/tool-context";
import {
  Branch,
  defineTool,
  defineWorkflow,
  extractGraph,
  Loop,
  Parallel,
  runWorkflow,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { createTestClock, scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { delegate, node } from "../../../test-support/replies.mjs";
import { cast, editing, run, untilAborted } from "./harness.js";

const keys = ({ tasks }) => tasks.map(({ id, iteration, status }) => `${id}#${iteration} ${status}`);
const fails = () => Promise.reject(new Error("No"));

describe("Loop", () => {
  const count = <Task id="n" run={({ outputMaybe }) => (outputMaybe("n") ?? 0) + 1} />;

  it("repeats until its condition holds, and each iteration sees the last", async () => {
    const result = await run([
      <Loop key="" maxIterations={9} until={({ output }) => output("n") === 3}>
        {count}
      </Loop>,
      <Task key="" id="after" run={({ output, iteration }) => [output("n"), iteration]} />,
    ]);
    expect(keys(result)).toEqual(["n#0 succeeded", "n#1 succeeded", "n#2 succeeded", "after#0 succeeded"]);
    expect(result.output).toEqual([3, 0]);
  });

  it.each([
    [{}, "succeeded"],
    [{ until: () => false }, "failed"],
    [{ until: () => false, onMaxIterations: "continue" }, "succeeded"],
  ])("at its bound with %j has %s", async (props, status) => {
    expect(
      await run(
        <Loop maxIterations={2} {...props}>
          {count}
        </Loop>,
      ),
    ).toMatchObject({ status, output: 2 });
  });

  it("nests, and resumes in the middle", async () => {
    const seen = [];
    const step = ({ iteration }) => (seen.push(iteration) === 4 ? fails() : iteration);
    const first = await run(
      <Loop maxIterations={2}>
        <Loop maxIterations={2}>
          <Task id="a" run={step} />
        </Loop>
      </Loop>,
    );
    expect(keys(await first.resume())).toEqual([
      "a@0#0 succeeded",
      "a@0#1 succeeded",
      "a@1#0 succeeded",
      "a@1#1 succeeded",
    ]);
    expect(seen).toEqual([0, 1, 0, 1, 1]);
  });

  it("must be bounded, and cannot have an async condition", async () => {
    await expect(run(<Loop>{count}</Loop>)).rejects.toThrow(/Loop\[0\].*every loop is bounded/s);
    expect(
      (
        await run(
          <Loop maxIterations={2} until={async () => false}>
            {count}
          </Loop>,
        )
      ).error.message,
    ).toContain("is async");
  });
});

it.each([
  [true, "yes"],
  [false, "no"],
])("Branch takes the side for %s, and its sides may share an id", async (value, side) => {
  const result = await run(
    <>
      <Task id="ask" run={() => value} />
      <Branch
        if={({ output }) => output("ask")}
        then={<Task id="side" run={() => "yes"} />}
        else={<Task id="side" run={() => "no"} />}
      />
    </>,
  );
  expect([result.output, result.tasks.length]).toEqual([side, 2]);
});

describe("a task with no output", () => {
  const absent = (
    <>
      <Task id="failed" run={fails} continueOnFail retries={1} />
      <Task id="skipped" agent={scriptedAgent([])} skipIf={({ outputMaybe }) => !outputMaybe("failed")}>
        {({ output }) => output("failed")}
      </Task>
    </>
  );

  it("lets the run go on, and is not tried again on resume", async () => {
    const first = await run([absent, <Task key="" id="last" run={fails} />]);
    const resumed = await first.resume();
    expect(keys(resumed)).toEqual(["failed#0 failed", "skipped#0 skipped", "last#0 failed"]);
    expect(resumed.tasks.map((task) => task.attempts.length)).toEqual([2, 1, 2]);
  });

  it.each([
    ["failed", /"failed", but that task failed \(No\)/],
    ["skipped", /was skipped/],
    ["later", /nothing with that id finishes before it/],
  ])("such as %s cannot be read, and the error names the reader", async (id, why) => {
    const Reader = (_, { output }) => output(id);
    const { error } = await run([absent, <Reader key="" />]);
    expect(error.message).toMatch(why);
    expect(error.message).toContain("<Reader> in test");
  });
});

it("names both places of an id that is repeated in a fan-out", async () => {
  const { error } = await run([
    <Task key="" id="list" run={() => ["a", "a"]} />,
    <Parallel key="">{({ output }) => output("list").map((id) => <Task key="" id={id} run={() => 1} />)}</Parallel>,
  ]);
  expect(error.message).toMatch(/Parallel\[1\] > Task\[0\] and .*Parallel\[1\] > Task\[1\] both have the id "a"/);
});

it("runs several Trellises, side by side and in a loop, each with its own fuel", async () => {
  const { cwd, git } = project();
  const { agents } = cast((call) => {
    if (call.meta.phase === "initial") return delegate(node("write", "luna", "execute"));
    return call.meta.phase === "worker"
      ? editing({ [`${call.meta.id}-${call.task.iteration}`]: "1" })(call)
      : undefined;
  });
  const one = (id) => <Trellis id={id} prompt="Write" agents={agents} limits={{ maxTotalAuthorTurns: 2 }} />;
  const result = await run(
    <Loop maxIterations={2}>
      <Parallel>{["a", "b"].map(one)}</Parallel>
    </Loop>,
    { cwd, maxConcurrency: 4 },
  );
  expect(result.output).toMatchObject([{ status: "complete", files: [{ path: "a-1" }] }, { status: "complete" }]);
  expect(git("diff", "--name-only", "main", result.branch)).toBe("a-0\na-1\nb-0\nb-1\n");
});

it("checks a workflow's own output", async () => {
  const stateDir = scratch();
  const workflow = defineWorkflow({ name: "typed", output: z.number() }, () => <Task id="a" run={() => "one"} />);
  expect((await runWorkflow(workflow, { stateDir })).error.message).toContain(
    'The output of the workflow "typed" is not valid',
  );
});

it("waits as a provider asks and times out after 30 minutes, by the run's clock", async () => {
  const clock = createTestClock();
  const limited = new AgentError({ kind: "transient", code: "rate_limit", message: "Slow down", retryAfterMs: 55_000 });
  const agent = scriptedAgent((request) => (request.task.attempt === 1 ? limited : untilAborted(request)));
  const running = run(
    <Task id="a" agent={agent}>
      Go
    </Task>,
    { clock },
  );
  expect(await clock.sleeping(60_000)).toBe(55_000);
  await clock.advance(55_000);
  expect(await clock.sleeping()).toBe(30 * 60_000);
  await clock.advance(30 * 60_000);
  expect((await running).error.code).toBe("timeout");
});

describe("the output cache", () => {
  const tool = (description) => defineTool({ name: "look", description, input: z.object({}), execute: () => 1 });
  const task = (agent, { prompt = "Go", ...props } = {}) => (
    <Task id="a" agent={agent} cache {...props}>
      {prompt}
    </Task>
  );

  it("answers an equal task of another run, and nothing that differs", async () => {
    const stateDir = scratch();
    const agent = scriptedAgent(() => `call ${agent.calls.length}`, { usage: { inputTokens: 5, outputTokens: 5 } });
    await run(task(agent), { stateDir });
    const hit = await run(task(agent, { id: "b" }), { stateDir });
    expect(hit).toMatchObject({ output: "call 1", tasks: [{ cached: true }], run: { spend: { inputTokens: 0 } } });

    const variants = [
      { prompt: "Stop" },
      { output: z.string().min(2) },
      { tools: [tool("One")] },
      { tools: [tool("Two")] },
      { cache: { version: 2 } },
      { cache: false },
    ];
    for (const variant of variants)
      expect((await run(task(agent, variant), { stateDir })).tasks[0].cached).toBeUndefined();
    expect((await run(task(scriptedAgent("other", { id: "other" })), { stateDir })).output).toBe("other");
  });

  it("keeps no failure", async () => {
    const stateDir = scratch();
    const agent = scriptedAgent([new Error("No"), "Yes"]);
    await run(task(agent), { stateDir });
    expect((await run(task(agent), { stateDir })).output).toBe("Yes");
  });

  it("goes by the files of a task that used them, and repeats its edits on any commit with those files", async () => {
    const { cwd, stateDir, git } = project({ "a.txt": "a" });
    const agent = scriptedAgent(async ({ workspace }) => writeFiles(await workspace(), { "b.txt": "b" }) ?? "Done");
    const again = () => run(task(agent, { edits: true }), { cwd, stateDir });
    await again();
    git("commit", "--allow-empty", "-qm", "Same files");
    const hit = await again();
    expect([
      agent.calls.length,
      git("diff", "--name-only", "main", hit.branch),
      git("rev-parse", `${hit.branch}^`),
    ]).toEqual([1, "b.txt\n", git("rev-parse", "main")]);
    writeFiles(cwd, { "a.txt": "changed" });
    await again();
    expect(agent.calls).toHaveLength(2);
  });

  it.each([
    [{ bank: "b" }, 2],
    [false, 1],
  ])("with the memory %j makes %i call(s) in two runs", async (memory, calls) => {
    const [stateDir, agent] = [scratch(), scriptedAgent(() => "Yes")];
    for (const _ of [1, 2]) await run(task(agent, { memory }), { stateDir });
    expect(agent.calls).toHaveLength(calls);
  });

  it("is refused where it would skip an effect or hide an input", async () => {
    const send = defineTool({ ...tool("Sends"), sideEffect: true });
    await expect(run(task(scriptedAgent([]), { tools: [send] }))).rejects.toThrow(
      /side effect of "look" would be skipped/,
    );
    await expect(run(<Task id="a" cache run={() => 1} />)).rejects.toThrow(/only an agent task can be cached/);
  });
});

it("extracts a graph without running anything, and marks what depends on outputs", () => {
  const [work, agent] = [vi.fn(), scriptedAgent([])];
  const Static = () => <Task id="first" run={work} meta={{ mine: 1 }} />;
  const workflow = defineWorkflow({ name: "g", input: z.object({ deep: z.boolean() }) }, ({ input }) => (
    <>
      <Static />
      <Branch
        if={input.deep}
        then={
          <Task id="deep" agent={agent} skipIf={({ output }) => output("first")}>
            Go
          </Task>
        }
        else={<Task id="shallow" run={work} />}
      />
      <Parallel maxConcurrency={2}>{({ output }) => output("first").map(work)}</Parallel>
      <Loop maxIterations={3} until={work}>
        <Branch if={({ iteration }) => iteration > 0} then={<Task id="later" run={work} />} />
      </Loop>
    </>
  ));
  const graph = extractGraph(workflow, { input: { deep: true } });
  expect(graph.root.children).toMatchObject([
    { kind: "task", descriptor: { id: "first", iteration: 0, kind: "run", meta: { mine: 1 } } },
    { kind: "sequence", children: [{ agents: ["scripted"], conditional: true }] },
    {
      kind: "parallel",
      maxConcurrency: 2,
      children: [{ kind: "dynamic", reason: 'depends on the output of "first"' }],
    },
    { kind: "loop", conditional: true, children: [{ kind: "branch" }] },
  ]);
  expect(graph.tasks.map(({ id }) => id)).toEqual(["first", "deep", "later"]);
  expect([work.mock.calls, agent.calls]).toEqual([[], []]);
});
