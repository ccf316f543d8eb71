import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import {
  AgentError,
  answerQuestion,
  cancelRun,
  decideApproval,
  defineWorkflow,
  forkWorkflow,
  Task,
  Trellis,
} from "@espalier/trellis-runtime";
import { adviceFor, commandFor, endOf, openQuestions, treeOf } from "@espalier/trellis-runtime/projection";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { describe, expect, it } from "vitest";
import { project, scratch, writeFiles } from "../../../test-support/project.js";
import { blocked, complete, delegate, node, parallel } from "../../../test-support/replies.mjs";
import { cast, inspect, run, untilAborted } from "./harness.js";

const look = (id) => node(id, "luna", "research");
const raise = (error) => () => Promise.reject(new AgentError(error));
const adviceOn = (report) => adviceFor(report.run, treeOf(report));
const commandsOn = (report) =>
  adviceOn(report).actions.flatMap((action) => (action.secondary ? [] : commandFor("RUN", action).slice(9)));

/** A Trellis without checks. Each call costs $0.25. */
async function planned(script, { props, repo = project(), ...options } = {}) {
  const { agents, calls } = cast(script);
  const tree = <Trellis prompt="Go" agents={agents} {...props} />;
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, onEvent() {} };
  const first = await run(tree, { ...where, runId: "one", maxConcurrency: 4, ...options });
  const workflow = defineWorkflow({ name: "test" }, () => tree);
  const fork = (more) => forkWorkflow(workflow, { ...where, from: "one", ...more });
  return { ...first, where, calls, fork, now: (runId = "one") => inspect(where, runId) };
}

async function expectRefusal(first, options, words) {
  const { events } = await first.now();
  expect(await first.resume(options)).toMatchObject({
    unchanged: true,
    events,
    whyUnchanged: expect.stringMatching(words),
  });
}

describe("an action that could change nothing", () => {
  it("is a resume after a rejected program, and the fork that it names is a real retry", async () => {
    const bad = delegate(node("fix", "luna", "plan"));
    const first = await planned({ root: [bad, bad] });
    await expectRefusal(first, {}, /program stayed rejected.*espalier fork one --at trellis:author-0 --note/s);
    const { cause, actions } = adviceOn(first);
    expect(cause).toMatchObject({ code: "invalid_subworkflow", step: { id: "trellis:repair-0" } });
    expect((await first.fork({ at: actions[0].at.id, note: "Luna cannot plan" })).status).toBe("succeeded");
  });

  it("is a resume out of budget with no limit raised, or with one that is still used up", async () => {
    const usage = { inputTokens: 1, outputTokens: 1, usd: 3 };
    const agent = { id: "dear", generate: async () => ({ text: "Done", usage }) };
    const tasks = ["a", "b"].map((id) => (
      <Task key={id} id={id} agent={agent}>
        Go
      </Task>
    ));
    const first = await run(tasks, { budget: { usd: 1 } });
    const stopped = { ...first, now: async () => first };
    for (const budget of [undefined, { usd: 0.5 }, { usd: 2 }, { tokens: 1e6 }])
      await expectRefusal(stopped, { budget }, /higher budget.*charged \$3\.00 of \$1\.00.*--max-usd 4$/ms);
    expect((await first.resume({ budget: adviceOn(first).actions[0].budget })).status).toBe("succeeded");
  });

  it("is a fork at the outcome, and a note reaches only the fork that it was given to", async () => {
    const first = await planned({});
    for (const note of ["Try harder", undefined])
      await expect(first.fork({ at: "trellis:final", note })).rejects.toThrow(/call no agent.*--at trellis:author-0/s);
    await first.fork({ at: "trellis:author-0", note: "In French", runId: "two" });
    await first.fork({ from: "two", at: "trellis:author-0" });
    expect(first.calls.map(({ prompt }) => prompt.includes("In French"))).toEqual([false, true, false]);
  });

  it("is a note for a fork in which no agent follows, unless today's workflow has one", async () => {
    const step = <Task id="count" run={() => 1} />;
    const { runId: from, run: view } = await run(step);
    const fork = (tree, note) =>
      forkWorkflow(
        defineWorkflow({ name: "test" }, () => tree),
        { cwd: view.cwd, stateDir: view.cwd, from, at: "count", note },
      );
    await expect(fork(step, "Hello")).rejects.toThrow(/nobody would hear the note/);
    expect((await fork(step)).status).toBe("succeeded");
    const echo = (
      <Task id="echo" agent={scriptedAgent(({ prompt }) => prompt)}>
        Go
      </Task>
    );
    expect((await fork([step, echo], "Hello")).output).toContain("Hello");
  });

  it("is a resume with an answer for a run that is blocked and out of budget", async () => {
    const root = ({ meta, prompt }) =>
      meta.generation === 0 ? delegate(look("look")) : prompt.includes("Answer: 80") ? undefined : blocked("a port");
    const capped = raise({ kind: "fatal", code: "budget_exhausted", message: "Capped" });
    const script = (call) => (call.meta.node === "root" ? root(call) : call.budget.usd < 1 ? capped() : undefined);
    const first = await planned(script, { budget: { usd: 1 } });
    await answerQuestion("one", { question: "q1", answer: "80" }, first.where);
    await expectRefusal(first, {}, /higher budget.*espalier resume one --max-usd 2/s);
    expect(commandsOn(first)[0]).toBe('answer RUN q1 "..." --max-usd 2');
    expect(adviceOn(first).cause.details).toEqual(["The work is also blocked. It needs: a port"]);
    expect((await first.resume({ budget: { usd: 2 } })).status).toBe("succeeded");
  });

  it("is an answer that no author has a turn left to read", async () => {
    const root = async ({ tools }) => (await tools.ask.execute({ question: "A?", fallback: "Guess" })) && blocked();
    const first = await planned({ root }, { props: { limits: { maxTotalAuthorTurns: 1 } } });
    await expect(answerQuestion("one", { question: "q1", answer: "Yes" }, first.where)).rejects.toThrow(
      /nobody would hear this.*espalier fork one/s,
    );
    expect(endOf(first).needs).toEqual({ command: expect.stringContaining("fork") });
  });

  it("is a resume past an open approval, while approving a cancelled run's plan lets it go on", async () => {
    const first = await planned({ root: delegate(look("look")) }, { props: { approvePlans: true } });
    await expectRefusal(first, {}, /open approval.*espalier approve one a1/s);
    await cancelRun("one", first.where);
    const cancelled = await first.now();
    expect(commandsOn(cancelled)).toEqual(["approve RUN a1", "inspect RUN"]);
    expect(adviceOn(cancelled).actions[0].resumes).toBe(true);
    await decideApproval("one", { approval: "a1", approved: true }, first.where);
    expect(commandsOn(await first.now())[0]).toBe("resume RUN");
    expect((await first.resume()).status).toBe("succeeded");
  });

  it("is a resume after an agent that reported no usage has been charged the whole budget", async () => {
    let usage: unknown;
    const agent = { id: "mute", generate: async () => ({ text: "Done", usage }) };
    const tasks = ["a", "b"].map((id) => (
      <Task key={id} id={id} agent={agent}>
        Go
      </Task>
    ));
    const first = await run(tasks, { budget: { usd: 5 } });
    const words = /mute reported no usd.*charged \$5\.00 more than was reported, for a\..*once the agent reports/s;
    await expectRefusal({ ...first, now: async () => first }, {}, words);
    usage = { inputTokens: 1, outputTokens: 1, usd: 0.1 };
    expect((await first.resume({ budget: adviceOn(first).actions[0].budget })).status).toBe("succeeded");
  });
});

describe("the cause", () => {
  const giveUp = ({ meta }) => complete(meta, { acceptance: [{ id: "goal", status: "failed", evidence: ["No"] }] });
  const team = (from) => parallel(...Array.from({ length: 15 }, (_, at) => look(`w${from + at}`)));

  it.each([
    ["crash", "The worker w17 crashed: Out of memory", "resume RUN"],
    ["prompt_too_long", "The worker w17 failed (prompt_too_long): Out of memory", "fork RUN --at trellis:author-0"],
  ])("names the one worker of 30 that ended with %s", async (code, message, command) => {
    const w17 = raise({ kind: "fatal", code, message: "Out of memory" });
    const first = await planned({ root: [delegate(parallel(team(0), team(15))), giveUp], w17 });
    const step = { id: "trellis/g0/w17:worker", iteration: 0, name: "w17" };
    expect(adviceOn(first).cause).toMatchObject({ message, step, error: { code } });
    expect(commandsOn(first)[0]).toContain(command);
    expect(endOf(first)).toEqual({ kind: "failed", why: message, local: true });
  });

  it("of a quota pause has the step and the time of the reset", async () => {
    const first = await planned({ root: raise({ kind: "quota", message: "Used up", retryAfterMs: 3_600_000 }) });
    const { resetsAt } = first.error;
    expect(adviceOn(first).cause).toMatchObject({ message: "root: Used up", resetsAt, step: { name: "root" } });
    expect(endOf(first).why).toContain(new Date(resetsAt).toUTCString());
  });

  it("says what a cancel has charged, then and when the budget runs out for it", async () => {
    const stop = new AbortController();
    const agent = { id: "slow", generate: (call) => Promise.all([untilAborted(call), stop.abort()]) };
    const task = (
      <Task id="a" agent={agent}>
        Go
      </Task>
    );
    const first = await run(task, { budget: { usd: 5 }, signal: stop.signal });
    const details = [expect.stringMatching(/cut short .* whole cap.* charged \$5\.00 more than was reported, for a\./)];
    expect(adviceOn(first).cause).toMatchObject({ message: "It was cancelled during the step a.", details });
    expect(commandsOn(first)[0]).toBe("resume RUN --max-usd 10");
    const { cause } = adviceOn(await first.resume({ signal: undefined }));
    expect(cause).toMatchObject({ message: expect.stringContaining("charged $5.00 of $5.00"), details });
  });
});

describe("a root that asks and then blocks", () => {
  const asking = (question) => async (call) => {
    await call.tools.ask.execute({ question, fallback: "Guess" });
    return blocked("Which port");
  };

  it.each(["q1", "q2"])("on the same need has one open question, which %s answers", async (question) => {
    const first = await planned({ root: asking("Which port?") });
    expect(openQuestions(first.run)).toMatchObject([{ question: "q1", fallback: undefined }]);
    await answerQuestion("one", { question, answer: "80" }, first.where);
    const resumed = await first.resume();
    expect([resumed.status, openQuestions(resumed.run)]).toEqual(["succeeded", []]);
    expect(first.calls[1].prompt.match(/You asked.*/g)).toEqual(['You asked "Which port?". Answer: 80']);
  });

  it("on another need goes on with an answer to either", async () => {
    const first = await planned({ root: asking("Which host?") });
    expect(commandsOn(first)[0]).toBe('answer RUN q2 "..."');
    await answerQuestion("one", { question: "q1", answer: "Staging" }, first.where);
    expect(commandsOn(await first.now())).toContain("resume RUN");
    expect((await first.resume()).status).toBe("succeeded");
  });
});

it("a fork reports only what changed in the checkout while it ran, also behind a link", async () => {
  const repo = project({ "kept.txt": "1", "old/gone.txt": "1" });
  const agent = scriptedAgent(async ({ workspace, prompt }) => {
    await workspace();
    if (prompt.includes("Stray")) writeFiles(repo.cwd, { "stray.txt": "1" });
    return "Done";
  });
  const task = (
    <Task id="a" agent={agent} edits>
      Go
    </Task>
  );
  const where = { cwd: join(repo.base, "link"), stateDir: scratch(), sandbox: false, onEvent() {} };
  symlinkSync(repo.cwd, where.cwd);
  const { runId: from } = await run(task, where);
  writeFiles(repo.cwd, { "kept.txt": "2" });
  rmSync(join(repo.cwd, "old/gone.txt"));
  const workflow = defineWorkflow({ name: "test" }, () => task);
  const { runId } = await forkWorkflow(workflow, { ...where, from, at: "a", note: "Stray" });
  expect((await inspect(where, runId)).run.checkoutChanges).toEqual(["stray.txt"]);
});

it("a fork asks before it pays again for a task that now comes after a new one", async () => {
  const step = (id) => <Task key={id} id={id} run={() => id} />;
  const { runId: from, run: view } = await run(["a", "b", "c"].map(step));
  const workflow = defineWorkflow({ name: "test" }, () => ["new", "a", "b", "c"].map(step));
  const fork = (more) => forkWorkflow(workflow, { cwd: view.cwd, stateDir: view.cwd, from, at: "b", ...more });
  await expect(fork()).rejects.toThrow(/began:\n {2}task "a" has finished, but [^\n]*\nThe fork would/);
  expect((await fork({ acceptChanges: true })).status).toBe("succeeded");
});
