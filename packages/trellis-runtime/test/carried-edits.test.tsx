// However a call is cut short, the next attempt starts with its edits and is told so.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { AgentError, cancelRun, defineWorkflow, resumeWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { openPostgresJournal } from "@espalier/trellis-runtime/postgres";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { createTestClock } from "@espalier/trellis-runtime/testing";
import { pruneStore } from "@espalier/workspace";
import { describe, expect, it, onTestFinished } from "vitest";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { fix, project, writeFiles } from "../../../test-support/project.js";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { cast, editing, trellis, untilAborted } from "./harness.js";

const told = /An earlier attempt at this has left its edits in place\. They are in "log\.txt"/;
const raise = (kind, more) => () => Promise.reject(new AgentError({ kind, message: "No", retryAfterMs: 0, ...more }));

/** Adds a line to a log in each call. Its nth call then ends as the nth of `endings` does, and a later one gives the log. */
function logging(endings = [], id = "logger") {
  const prompts = [];
  async function generate(call) {
    const path = join(await call.workspace(), "log.txt");
    appendFileSync(path, `${id} ${call.task.attempt}\n`);
    await endings[prompts.push(call.prompt) - 1]?.(call);
    return { text: readFileSync(path, "utf8") };
  }
  return { id, prompts, generate };
}

function setUp() {
  const repo = project();
  const where = { cwd: repo.cwd, stateDir: repo.stateDir, runId: "one", sandbox: false, onEvent() {} };
  const workflow = (agent, { prompt = "Log", ...props } = {}) =>
    defineWorkflow({ name: "test" }, () => (
      <Task id="log" agent={agent} edits {...props}>
        {prompt}
      </Task>
    ));
  return {
    ...repo,
    where,
    start: (agent, props, options) => runWorkflow(workflow(agent, props), { ...where, ...options }),
    resume: (agent, props, options) => resumeWorkflow(workflow(agent, props), { ...where, ...options }),
  };
}

function expectCarried({ git }, result, agent) {
  expect(result).toMatchObject({ status: "succeeded", output: "logger 1\nlogger 2\n" });
  expect(git("show", "espalier/one:log.txt")).toBe(result.output);
  expect(git("log", "--format=%s", "main..espalier/one")).toBe("log\n");
  expect(agent.prompts.map((prompt) => told.test(prompt))).toEqual([false, true]);
}

describe("the next attempt starts with the edits, which end as one commit", () => {
  it.each([
    ["a transient failure", raise("transient")],
    ["a rate limit", raise("transient", { code: "rate_limit" })],
  ])("after %s", async (_, ending) => {
    const [repo, agent] = [setUp(), logging([ending])];
    expectCarried(repo, await repo.start(agent), agent);
  });

  it("after a timeout", async () => {
    const clock = createTestClock();
    const [repo, agent] = [setUp(), logging([(call) => Promise.all([untilAborted(call), clock.advance(1000)])])];
    expectCarried(repo, await repo.start(agent, { retries: 1, timeoutMs: 1000 }, { clock }), agent);
  });

  it.each([
    ["a quota", raise("quota"), "paused"],
    ["a bad key", raise("fatal", { code: "auth" }), "failed"],
    ["a crash that ended the run", raise("fatal"), "failed"],
  ])("after %s and a resume", async (_, ending, status) => {
    const [repo, agent] = [setUp(), logging([ending])];
    expect((await repo.start(agent)).status).toBe(status);
    expectCarried(repo, await repo.resume(agent), agent);
  });

  it.each([
    ["interrupt", "interrupted"],
    ["signal", "cancelled"],
  ])("after the run's %s has fired", async (option, status) => {
    const stop = new AbortController();
    const [repo, agent] = [setUp(), logging([(call) => Promise.all([untilAborted(call), stop.abort()])])];
    expect((await repo.start(agent, {}, { [option]: stop.signal })).status).toBe(status);
    expectCarried(repo, await repo.resume(agent), agent);
  });

  it("after the journal was lost, and a prune", async () => {
    const repo = setUp();
    const journal = await openSqliteJournal({ path: journalPath(repo.stateDir) });
    const create = journal.create.bind(journal);
    let lost = false;
    journal.create = async (...args) => {
      const writer = await create(...args);
      return { ...writer, append: (event) => (lost ? Promise.reject(new Error("Lost")) : writer.append(event)) };
    };
    const loseJournal = (call) => {
      lost = true;
      call.onProgress("Working");
      return untilAborted(call);
    };
    const agent = logging([loseJournal]);
    await expect(repo.start(agent, {}, { journal })).rejects.toThrow("Lost");
    await journal.close();
    await pruneStore(repo);
    expectCarried(repo, await repo.resume(agent), agent);
  });

  it.each([
    ["at once", async () => {}],
    ["after a cancel and a prune", (repo) => cancelRun("one", repo.where).then(() => pruneStore(repo))],
  ])("after kill -9, resumed %s", { timeout: 300_000 }, async (_, meanwhile) => {
    const repo = setUp();
    const program = `
      import { appendFileSync } from "node:fs";
      import { defineWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
      async function generate({ workspace }) {
        appendFileSync(await workspace() + "/log.txt", "logger 1\\n");
        process.kill(process.pid, "SIGKILL");
      }
      const task = Task({ id: "log", agent: { id: "logger", generate }, edits: true, children: "Log" });
      await runWorkflow(defineWorkflow({ name: "test" }, () => task), ${JSON.stringify(repo.where)});`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], { stdio: "inherit" });
    expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
    await meanwhile(repo);
    const agent = logging();
    agent.prompts.push("Log");
    expectCarried(repo, await repo.resume(agent), agent);
  });
});

describeWith("postgres")("with the journal in Postgres", () => {
  it("the next attempt starts with the edits after the server has restarted, and a prune", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const [repo, url] = [setUp(), await server.createDatabase()];
    const withJournal = async (act) => {
      const journal = await openPostgresJournal({ url });
      return act({ journal }).finally(() => journal.close());
    };
    const agent = logging([(call) => Promise.allSettled([untilAborted(call), server.halt()])]);
    await expect(withJournal((store) => repo.start(agent, {}, store))).rejects.toThrow();
    await server.halt();
    await server.start();
    await pruneStore(repo);
    expectCarried(repo, await withJournal((store) => repo.resume(agent, {}, store)), agent);
  });
});

describe("an attempt starts clean", () => {
  it("when its task has changed", async () => {
    const [repo, agent] = [setUp(), logging([raise("quota")])];
    await repo.start(agent);
    expect((await repo.resume(agent, { prompt: "Another" })).output).toBe("logger 2\n");
  });

  it("when the files before it have changed", async () => {
    const { where } = setUp();
    const agent = logging([raise("quota")]);
    const write = (files) => async (scope) => writeFiles(await scope.workspace(), files);
    const workflow = (before) =>
      defineWorkflow({ name: "test" }, () => [before, Task({ id: "log", agent, edits: true, children: "Log" })]);
    await runWorkflow(workflow(null), where);
    const result = await resumeWorkflow(workflow(<Task id="fix" edits run={write(fix)} />), where);
    expect(result.output).toBe("logger 2\n");
  });

  it("when its agent is not asked to edit", async () => {
    const agent = logging([raise("transient"), raise("quota")]);
    const repo = setUp();
    await repo.start(agent, { edits: false });
    expect((await repo.resume(agent, { edits: false })).output).toBe("logger 3\n");
  });

  it("after a change that was refused", async () => {
    const [repo, agent] = [setUp(), logging()];
    expect((await repo.start(agent, {}, { protectedPaths: ["log.txt"] })).error.code).toBe("policy_violation");
    expect((await repo.resume(agent)).output).toBe("logger 2\n");
  });

  it("when it is a function", async () => {
    let calls = 0;
    async function run({ workspace }) {
      const path = join(await workspace(), "log.txt");
      appendFileSync(path, "Line\n");
      if (++calls < 4) throw new Error("Broken");
      return readFileSync(path, "utf8");
    }
    const { where } = setUp();
    const workflow = defineWorkflow({ name: "test" }, () => <Task id="log" edits retries={1} run={run} />);
    await runWorkflow(workflow, where);
    expect((await resumeWorkflow(workflow, where)).output).toBe("Line\n");
  });
});

describe("in a Trellis, carried edits", () => {
  const thenQuota = (files) => (call) => call.edit(files).then(raise("quota"));

  it("reach a crashed call that a resume makes again", async () => {
    const root = Array(5).fill(({ meta }) =>
      meta.generation === 0 ? delegate(node("fix", "luna", "execute")) : undefined,
    );
    const first = await trellis({ root, fix: (call) => call.edit(fix).then(raise("fatal")) });
    expect((await first.resume()).output).toMatchObject({ status: "complete", files: [{ path: "sum.js" }] });
    expect(first.callsOf("fix")[1].prompt).toContain('They are in "sum.js"');
  });

  it("count against the node's paths", async () => {
    const root = delegate(node("fix", "luna", "execute", { paths: ["sum.js"] }));
    const first = await trellis({ root, fix: [thenQuota({ "other.js": "" }), editing(fix)] });
    await first.resume();
    expect(first.callsOf("root")[1].prompt).toMatch(/policy_violation.*other\.js/s);
  });

  it("go to the next agent of a chain, and keep both agents from the review", async () => {
    const script = (call) => (call.meta.phase === "initial" ? delegate(node("fix", "luna", "execute")) : undefined);
    const { agents } = cast(script);
    const [{ luna: first }, { luna: second }] = [
      cast(thenQuota(fix), { luna: "terra" }).agents,
      cast(({ meta }) => complete(meta)).agents,
    ];
    const run = await trellis(script, { agents: { ...agents, luna: [first, second] }, checks: ["grep -q + sum.js"] });
    expect(run.output).toMatchObject({ status: "complete", files: [{ path: "sum.js" }] });
    expect(run.output.proof.review).toMatchObject({ agent: "fable", independent: true });
  });
});
