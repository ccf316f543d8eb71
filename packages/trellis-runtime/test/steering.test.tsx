import {
  Approval,
  answerQuestion,
  decideApproval,
  defineWorkflow,
  forkWorkflow,
  Parallel,
  Sequence,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it } from "vitest";
import { fix, scratch } from "../../../test-support/project.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { cast, editing, inspect, run, trellis, untilAborted } from "./harness.js";

const look = (id) => node(id, "luna", "research");
const asking = (questions, reply) => async (call) => {
  for (const question of questions) await call.tools.ask.execute({ question, fallback: "Guess" });
  return reply;
};

describe("a question", () => {
  it("of an author is answered while the run goes on, and reaches its next turn; a worker's reaches its author", async () => {
    const stateDir = scratch();
    const worker = async (call) => {
      await asking(["Which port?"])(call);
      await answerQuestion("one", { question: "q1", answer: "Use Postgres" }, { stateDir });
      await expect(answerQuestion("one", { question: "q2", answer: "80" }, { stateDir })).rejects.toThrow(
        /asked you nothing named q2/,
      );
    };
    const { agents, calls } = cast({ root: asking(["Which database?"], delegate(look("look"))), look: worker });
    const result = await run(<Trellis prompt="Go" agents={agents} />, { stateDir, runId: "one", maxConcurrency: 4 });
    expect(result.run.questions).toMatchObject([
      { to: "person", node: "root", answer: "Use Postgres" },
      { to: "author", node: "look" },
    ]);
    expect(calls.at(-1).prompt).toMatch(
      /You asked "Which database\?"\. Answer: Use Postgres.*asked you: Which port\? \(it went on with: Guess\)/s,
    );
  });

  it("outlives a restart, is recorded once, and takes one answer, which wakes nothing else", async () => {
    const stop = new AbortController();
    const hang = (call) => Promise.all([untilAborted(call), stop.abort()]);
    const first = await trellis(
      {
        root: [
          async (call) => hang((await asking(["A?", "B?"])(call)) ?? call),
          asking(["A?", "B?"], delegate(look("look"))),
        ],
      },
      { options: { interrupt: stop.signal } },
    );
    await answerQuestion(first.runId, { question: "q2", answer: "Yes" }, first.repo);
    await expect(answerQuestion(first.runId, { question: "q2", answer: "No" }, first.repo)).rejects.toThrow(
      /already settled/,
    );
    expect(first.calls).toHaveLength(1);
    await first.resume();
    expect((await inspect(first.repo, first.runId)).run.questions.map(({ answer }) => answer)).toEqual([
      undefined,
      "Yes",
    ]);
    expect(first.calls[1].prompt).toContain('You asked "A?". No answer yet.\nYou asked "B?". Answer: Yes');
  });

  it("lets a blocked run go on, with its generations anew and its fuel as it was", async () => {
    const script = {
      root: [delegate(look("look")), blocked("the staging host"), delegate(node("fix", "luna", "execute"))],
      fix: editing(fix),
    };
    const first = await trellis(script, { limits: { maxAuthorGenerations: 2 } });
    expect(first.run.questions).toMatchObject([{ question: "q1", text: "the staging host" }]);
    expect((await first.resume()).output.status).toBe("blocked");
    await answerQuestion(first.runId, { question: "q1", answer: "stage.example" }, first.repo);
    expect((await first.resume()).output).toMatchObject({
      status: "complete",
      files: [{ path: "sum.js" }],
      fuel: { spent: 4 },
    });
    expect(first.callsOf("root")[2].prompt).toContain("Answer: stage.example");
    expect(first.callsOf("look")).toHaveLength(1);
  });

  it("is not asked for a blocked root that has no turn left", async () => {
    expect((await trellis({ root: blocked() }, { limits: { maxTotalAuthorTurns: 1 } })).run.questions).toEqual([]);
  });
});

it("with approvePlans no root program runs unapproved, and a rejection's reason goes to the author", async () => {
  const script = {
    root: [delegate(look("bad")), delegate(node("sub", "fable", "plan"))],
    sub: delegate(look("inner")),
  };
  const first = await trellis(script, { approvePlans: true, limits: { maxAuthorGenerations: 2 } });
  const decide = (decision) => decideApproval(first.runId, decision, first.repo);
  expect(first).toMatchObject({
    status: "paused",
    error: { code: "approval_needed" },
    run: { approvals: [{ approval: "a1", program: { id: "bad" } }] },
  });
  expect((await first.resume()).status).toBe("paused");
  await expect(decide({ approval: "a1", approved: false })).rejects.toThrow(/needs a reason/);

  await decide({ approval: "a1", approved: false, reason: "Too shallow" });
  expect((await first.resume()).status).toBe("paused");
  expect(first.calls.map(({ meta }) => meta.node)).toEqual(["root", "root"]);
  expect(first.calls[1].prompt).toMatch(/bad \(luna research\) was rejected, and did not run\. Reason: Too shallow/);

  await decide({ approval: "a2", approved: true });
  expect((await first.resume()).status).toBe("succeeded");
  expect([first.callsOf("bad").length, first.callsOf("inner").length]).toEqual([0, 1]);
});

it("<Approval> pauses its own branch, and each decision frees only that", async () => {
  const gate = (id, props) => [
    <Approval key="" id={id} {...props}>
      Ship {id}?
    </Approval>,
    <Task key="" id={`after-${id}`} run={({ output }) => output(id)} />,
  ];
  const first = await run(
    <Parallel>
      <Sequence>{gate("a")}</Sequence>
      <Sequence>{gate("b", { onReject: "continue" })}</Sequence>
      <Task id="free" run={() => 1} />
    </Parallel>,
  );
  const where = { stateDir: first.run.cwd };
  expect([first.status, first.tasks.map(({ id }) => id), first.run.approvals.map(({ message }) => message)]).toEqual([
    "paused",
    ["free"],
    ["Ship a?", "Ship b?"],
  ]);
  await decideApproval(first.runId, { approval: "a2", approved: false, reason: "Later" }, where);
  const second = await first.resume();
  expect([second.status, second.tasks.at(-1).output]).toEqual(["paused", { approved: false, reason: "Later" }]);
  await decideApproval(first.runId, { approval: "a1", approved: false, reason: "Never" }, where);
  expect(await first.resume()).toMatchObject({
    status: "failed",
    error: { code: "rejected", message: "You rejected it: Never" },
  });
});

describe("a fork", () => {
  const edit = (id) => node(id, "luna", "execute");
  const program = sequence(edit("first"), parallel(edit("second"), edit("beside")), edit("last"));
  const script = (text) => (call) => {
    if (call.meta.phase === "initial") return delegate(program);
    return call.meta.phase === "worker" ? editing({ [call.meta.node]: text })(call) : complete(call.meta);
  };

  it("keeps the results and files from before a task, with a note and other agents, and leaves the original", async () => {
    const original = await trellis(script("old"));
    const { cwd, stateDir, git } = original.repo;
    const { agents, calls } = cast(script("new"), { luna: "other" });
    const workflow = defineWorkflow({ name: "test" }, () => <Trellis prompt="Fix sum" agents={agents} />);
    const result = await forkWorkflow(workflow, {
      cwd,
      stateDir,
      from: original.runId,
      at: "trellis/g0/second:worker",
      note: "Be brief",
      runId: "fork",
    });

    expect(result.status).toBe("succeeded");
    expect(calls.map(({ meta }) => meta.node)).toEqual(["second", "last", "root"]);
    expect(calls[0].prompt).toContain("The user adds: Be brief");
    expect(["first", "beside", "second", "last"].map((path) => git("show", `espalier/fork:${path}`))).toEqual([
      "old",
      "old",
      "new",
      "new",
    ]);
    expect((await inspect(original.repo, "fork")).run).toMatchObject({
      forkedFrom: { runId: original.runId },
      spend: { usd: 0.75 },
    });
    expect((await inspect(original.repo, original.runId)).events).toEqual(original.events);
    expect(original.onBranch("second")).toBe("old");
  });

  it("asks again for an approval that came after its task, and refuses an unknown task", async () => {
    const agent = scriptedAgent(() => "Text");
    const tree = [
      <Approval key="" id="before">
        Start?
      </Approval>,
      <Task key="" id="a" agent={agent}>
        Go
      </Task>,
      <Approval key="" id="after">
        Ship?
      </Approval>,
    ];
    const first = await run(tree);
    const where = { cwd: first.run.cwd, stateDir: first.run.cwd };
    for (const approval of ["a1", "a2"]) {
      await decideApproval(first.runId, { approval, approved: true }, where);
      await first.resume();
    }
    const fork = (at) =>
      forkWorkflow(
        defineWorkflow({ name: "test" }, () => tree),
        { ...where, from: first.runId, at },
      );
    expect(await fork("a")).toMatchObject({ status: "paused", error: { task: "after" } });
    expect(await fork("before")).toMatchObject({ status: "paused", error: { task: "before" } });
    await expect(fork("nothing")).rejects.toThrow(/has no task "nothing"/);
  });
});

it("an approval does not cover a changed plan, and a fork neither uses nor fills the cache", async () => {
  const agent = scriptedAgent(({ prompt }) => prompt);
  const tree = (plan) => [
    <Task key="" id="plan" agent={agent} cache>
      {plan}
    </Task>,
    <Approval key="" id="gate">
      Publish?
    </Approval>,
    <Task key="" id="publish" run={({ output }) => output("plan")} />,
  ];
  const first = await run(tree("Delete one row"));
  const where = { cwd: first.run.cwd, stateDir: first.run.cwd };
  await decideApproval(first.runId, { approval: "a1", approved: true }, where);
  await first.resume();
  const fork = (plan, more) =>
    forkWorkflow(
      defineWorkflow({ name: "test" }, () => tree(plan)),
      { ...where, from: first.runId, at: "publish", ...more },
    );
  expect((await fork("Delete one row")).status).toBe("succeeded");
  await expect(fork("Drop the table")).rejects.toThrow(/task "plan" has a different prompt/);
  expect((await fork("Drop the table", { acceptChanges: true })).status).toBe("paused");

  await fork("Delete one row", { at: "plan", note: "In French" });
  expect(agent.calls.at(-1).prompt).toContain("In French");
  expect((await run(tree("Delete one row"), where)).tasks[0]).toMatchObject({ cached: true, output: "Delete one row" });
});
