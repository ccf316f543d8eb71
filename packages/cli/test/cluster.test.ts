import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { configWith, createTeam, until } from "../../../test-support/cluster/team.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";
import { isRunning } from "./harness.js";

const trellis = (runId, prompt = "Fix it") => [
  ...["workflow", "run", "trellis", "--prompt", prompt, "--check", "sh sum.test.sh", "--max-concurrency", "4"],
  ...["--run-id", runId],
];
const workflow = (body) =>
  `import { defineWorkflow, Task } from "@espalier/trellis-runtime";
   export default defineWorkflow({ name: "own" }, () => <Task id="only" run={async () => { ${body} }} />);`;

describeWith("postgres")("workers", { timeout: 240_000 }, () => {
  let server = {};
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.stop());

  async function setUp(options = {}) {
    const { url = await server.createDatabase() } = options;
    const team = createTeam({ url, ...options });
    onTestFinished(() => team.close(), 60_000);
    const detach = async (args, more) => {
      const result = await team.user.espalier([...args, "--detach"], more);
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return result.stdout.trim();
    };
    const ending = async (runId) => {
      await team.user.espalier(["logs", runId, "--follow"]);
      return (await team.user.json("inspect", runId)).run;
    };
    const calling = (node, count = 1) =>
      until(() => team.calls().filter((call) => call.node === node && call.step === "start")[count - 1]);
    return { ...team, url, detach, ending, calling };
  }

  it("take a detached espalier run, whose result can be revised", async () => {
    const team = await setUp();
    await team.worker("a");
    await team.detach(["run", "Write it down", "--check", "test -f terra.txt", "--run-id", "one"]);
    const run = await team.ending("one");
    expect(run).toMatchObject({ status: "succeeded", budget: { usd: 10, lenient: true } });
    expect(team.remote("rev-parse", "espalier/one")).toBe(run.output.proof.commit);
    expect((await team.user.json("revise", "one", "Again", "--run-id", "two")).status).toBe("succeeded");
    expect((await team.user.espalier(["diff", "two"])).stdout).toContain("+one\n+two\n");
  });

  it("serve only their own project, whose refs prune and discard delete", async () => {
    const other = await setUp({ files: { "flow.tsx": workflow("return 1;") } });
    await other.detach(["workflow", "run", "flow.tsx", "--run-id", "one"]);
    const team = await setUp({ url: other.url, files: { "own.txt": "" } });
    const { user } = team;
    const refs = () => team.remote("for-each-ref", "--format=%(refname)", "refs/espalier", "refs/heads/espalier");
    for (const runId of ["one", "two"])
      await team.detach(["run", "Write it down", "--check", "test -f terra.txt", "--run-id", runId]);
    const worker = await team.worker("a", ["--runs", "1"]);
    await until(() => worker.seen.stderr.includes("two succeeded"));
    expect(await other.user.json("ps")).toMatchObject([{ runId: "one", queued: true }]);

    team.remote("update-ref", "refs/heads/main", "espalier/one");
    expect((await user.espalier(["prune", "--dry-run"])).stdout).toContain('Would delete 2 refs on "origin"');
    expect(refs()).toContain("one");
    expect(await user.espalier(["prune"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("keeps the work"),
    });
    expect(refs()).toBe("refs/espalier/runs/two\nrefs/heads/espalier/two");
    expect((await user.espalier(["discard", "two"])).stdout).toContain('espalier/two on "origin" are gone');
    expect(refs()).toBe("");
    expect((await other.user.espalier(["discard", "one"])).stderr).toContain("still running");
    expect(other.remote("for-each-ref", "refs/espalier")).toContain("runs/one");
  });

  describeWith("sandbox")("with the sandbox", () => {
    it("run the main job, and share its result and what it learned", async () => {
      const team = await setUp({
        files: { "espalier.config.mjs": configWith('memory: { bank: "shop", retain: "on-complete" }') },
      });
      const { user } = team;
      const worker = await team.worker("a", ["--port", "0"], { OPENAI_API_KEY: "sk-only-on-the-worker-0123456789" });
      user.write({ "unpushed.txt": "committed, but not on the remote\n" });
      user.git("add", ".");
      user.git("commit", "-qm", "Ahead");
      const sealed = 'test -f unpushed.txt && test -z "$ESPALIER_DATABASE_URL$OPENAI_API_KEY"';
      expect(await team.detach([...trellis("one"), "--check", sealed])).toBe("one");
      expect(await team.ending("one")).toMatchObject({
        status: "succeeded",
        branch: "espalier/one",
        enforcement: { checks: { by: expect.not.stringMatching("nothing") } },
      });
      expect(team.remote("show", "espalier/one:sum.js")).toContain("a + b");
      expect(worker.git("status", "--porcelain")).toBe("");

      const colleague = team.machine("colleague");
      expect((await colleague.espalier(["diff", "one"])).stdout).toContain("+module.exports = (a, b) => a + b;");
      expect((await colleague.espalier(["memory", "list"])).stdout).toContain("Finished fix");
      expect((await user.espalier(["apply", "one"])).code).toBe(0);
      expect(readFileSync(join(user.cwd, "fix.txt"), "utf8")).toBe("one\n");
      expect((await user.json("fork", "one", "--at", "review")).status).toBe("succeeded");
      expect(await colleague.json("recheck", "one")).toMatchObject({
        status: "succeeded",
        output: { proof: { level: "demonstrated", review: { reused: true } } },
      });
      const stored = JSON.stringify(await server.query(team.url, "SELECT * FROM espalier.events, espalier_queue.job"));
      expect(stored).not.toMatch(new RegExp(`sk-only|${new URL(team.url).password}`));

      const address = `http://127.0.0.1:${/port (\d+)/.exec(worker.seen.stderr)[1]}`;
      const statuses = await Promise.all(["healthz", "readyz", "other"].map((path) => fetch(`${address}/${path}`)));
      expect(statuses.map(({ status }) => status)).toEqual([200, 200, 404]);
      const metrics = await (await fetch(`${address}/metrics`)).text();
      expect(metrics).toMatch(/^espalier_worker_duration_count\{.*status="succeeded".*\} 1$/m);
      expect(metrics).toMatch(/^espalier_worker_tokens_total\S* 7200$/m);
      expect(metrics).toMatch(/^espalier_queue_waiting\S* 0$/m);
      expect((await worker.espalier(["prune"])).stdout).not.toContain("stays");
    });
  });

  it("get uncommitted work only on the user's word", async () => {
    const team = await setUp({ files: { ".gitignore": "ignored.tsx\n" } });
    const { user } = team;
    user.write({ "private.txt": "mine\n", "ignored.tsx": workflow("return 1;") });
    const refused = await user.espalier([...trellis("one"), "--detach"]);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/private.txt.*--uncommitted send/s) });
    const lacking = await user.espalier(["workflow", "run", "ignored.tsx", "--detach", "--uncommitted", "send"]);
    expect(lacking).toMatchObject({ code: 2, stderr: expect.stringMatching(/lacks them:\n {2}ignored.tsx/) });
    expect(team.remote("for-each-ref", "refs/espalier")).toBe("");

    const sent = () => team.remote("rev-list", "--all", "--objects");
    await team.detach([...trellis("left"), "--uncommitted", "leave"]);
    expect(sent()).not.toContain("private.txt");
    await team.detach([...trellis("sent"), "--uncommitted", "send"]);
    expect(sent()).toContain("private.txt");
    expect((await user.espalier(["ps"])).stdout).toMatch(/sent +queued.*left +queued/s);
    const local = await user.espalier([...trellis("local"), "--detach"], { env: { ESPALIER_DATABASE_URL: "" } });
    expect(local).toMatchObject({ code: 2, stderr: expect.stringContaining("ESPALIER_DATABASE_URL") });
  });

  it("are not held by a run that waits for a person, and can be cancelled from anywhere", async () => {
    const team = await setUp();
    const { user } = team;
    await team.detach(trellis("unstarted"));
    expect((await user.espalier(["cancel", "unstarted"])).stdout).toContain("is cancelled");
    await team.detach([...trellis("steered", "Ask me first"), "--approve-plans"]);
    await team.worker("a", ["--runs", "1"]);
    expect((await team.ending("steered")).status).toBe("paused");

    const release = team.hold("review");
    await team.detach(trellis("held"));
    const { pid } = await team.calling("review");
    expect((await user.json("ps"))[0]).toMatchObject({ runId: "held", status: "running", worker: expect.any(String) });
    const colleague = team.machine("colleague");
    expect((await colleague.espalier(["cancel", "held"])).stdout).toContain("is cancelled");
    expect(team.calls().at(-1)).toMatchObject({ pid, step: "end" });
    release();

    expect(await colleague.json("approve", "steered")).toMatchObject({
      status: "failed",
      output: { status: "blocked" },
    });
    expect(await colleague.json("answer", "steered", "q1", "Go ahead")).toMatchObject({ status: "succeeded" });
    expect(team.calls().filter(({ runId }) => runId === "unstarted")).toEqual([]);
  });

  it("drain on SIGTERM: a run ends in time, or is handed to another", async () => {
    const team = await setUp();
    const release = team.hold("review");
    await team.detach(trellis("one"));
    const hasty = await team.worker("hasty", ["--drain-seconds", "1"]);
    const first = await team.calling("review");
    hasty.child.kill("SIGTERM");
    expect(await hasty.done).toMatchObject({ code: 0, stderr: expect.stringContaining("one handed back") });
    expect(isRunning(first.pid)).toBe(false);
    expect((await team.user.json("inspect", "one")).run).toMatchObject({ status: "running", queued: true });

    const patient = await team.worker("patient", ["--port", "0"]);
    await team.calling("review", 2);
    patient.child.kill("SIGTERM");
    await until(() => patient.seen.stderr.includes("draining"));
    expect((await fetch(`http://127.0.0.1:${/port (\d+)/.exec(patient.seen.stderr)[1]}/readyz`)).status).toBe(503);
    await team.detach(trellis("two"));
    release();
    expect((await patient.done).code).toBe(0);
    expect(await team.user.json("ps")).toMatchObject([{ runId: "two", queued: true }, { status: "succeeded" }]);
    expect(team.calls().filter(({ node, step }) => node === "fix" && step === "start")).toHaveLength(1);
  });

  it("end a run that kills them or cannot load, and take mended code on request", async () => {
    const team = await setUp();
    const { user } = team;
    await team.worker("a", [], { ON_WORKER: "1" });
    const commit = (text) => {
      user.write({ "new/flow.tsx": text });
      user.git("add", ".");
      user.git("commit", "-qm", "Change");
    };
    const inFolder = { cwd: join(user.cwd, "new") };
    commit(workflow("process.exit(7);"));
    const runId = await team.detach(["workflow", "run", "flow.tsx"], inFolder);
    expect((await team.ending(runId)).error.message).toContain("5 workers in a row");

    commit(`if (process.env.ON_WORKER) throw new Error("No licence here");\n${workflow("return 1;")}`);
    expect(await user.espalier(["resume", runId, "--accept-changes"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/On the worker .*No licence here/),
    });
    commit(workflow("return { folder: process.cwd().split('/').at(-1) };"));
    expect(await user.json("resume", runId, "--accept-changes")).toEqual({
      runId,
      status: "succeeded",
      output: { folder: "new" },
    });
  });

  it("run an experiment's trials, which Ctrl-C stops, and never get its hidden tests", async () => {
    const experiment = `import { commandScorer, defineExperiment } from "@espalier/evals";
      export default defineExperiment({
        name: "spread", repetitions: 1, trellis: { maxConcurrency: 2 },
        arms: { baseline: {}, learn: { memory: { bank: "shop", retain: "on-complete" } } },
        cases: [{ id: "a", prompt: "Do fix", hidden: "hidden" }, { id: "b", prompt: "Do fix", hidden: "hidden" }],
        scorers: [commandScorer({ name: "hidden", command: "sh secret.sh" })],
        trustAgents: true,
      });`;
    const team = await setUp({ files: { "experiment.ts": experiment } });
    const { user } = team;
    const command = ["experiment", "run", "experiment.ts"];
    user.write({ "hidden/secret.sh": "test -f fix.txt && test -f docs.txt # nobody has seen this\n" });
    const refused = await user.espalier([...command, "--on-workers", "--uncommitted", "send"]);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("that workers get") });

    user.write({ ".git/info/exclude": "hidden\n" });
    await Promise.all(["a", "b"].map((name) => team.worker(name, ["--runs", "1"])));
    const release = team.hold("review");
    const first = user.start([...command, "--on-workers"]);
    await team.calling("review", 2);
    first.child.kill("SIGINT");
    expect((await first.done).code).toBe(130);
    expect(new Set((await user.json("ps", "--all")).map(({ status }) => status))).toEqual(new Set(["interrupted"]));
    expect(await user.json("ps")).toMatchObject([{ workflow: "experiment:spread" }]);
    const [{ runId: trial }] = await user.json("ps", "--all");
    expect(await user.espalier(["resume", trial, "--detach"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`Run ${trial} belongs to an experiment`),
    });
    release();

    const { arms, trials } = await user.json(...command);
    expect(arms.map(({ scores }) => scores.hidden.mean)).toEqual([1, 1]);
    expect(trials.filter(({ recalledTokens }) => recalledTokens > 0).length).toBeGreaterThan(0);
    expect(new Set(team.calls().map(({ worker }) => worker)).size).toBe(2);
    expect(team.calls().filter(({ node, step }) => node === "fix" && step === "start")).toHaveLength(4);
    expect(team.remote("rev-list", "--all", "--objects")).not.toContain("secret.sh");
  });

  it("are never loaded for SQLite, whose runs and memory can move to Postgres and go on there", async () => {
    const team = await setUp({
      files: { "espalier.config.mjs": configWith('sandbox: false, memory: { bank: "shop", retain: "on-complete" }') },
    });
    const { user } = team;
    const trace = join(team.base, "postgres-was-loaded");
    const hooks = `import { writeFileSync } from "node:fs";
      export const resolve = (name, context, next) => (/^pg(-boss)?$/.test(name) && writeFileSync("${trace}", ""), next(name, context));`;
    const dataUrl = (code) => `data:text/javascript,${encodeURIComponent(code)}`;
    const watched = `--import=${dataUrl(`(await import("node:module")).register(${JSON.stringify(dataUrl(hooks))})`)}`;
    const onSqlite = { env: { ESPALIER_DATABASE_URL: "", NODE_OPTIONS: watched } };
    expect((await user.espalier(["memory", "add", "Sums add"], onSqlite)).code).toBe(0);
    expect((await user.espalier([...trellis("one"), "--approve-plans"], onSqlite)).code).toBe(3);
    for (const args of [["ps"], ["doctor"], ["resume", "one"]]) await user.espalier(args, onSqlite);
    const before = (await user.espalier(["logs", "one", "--json"], onSqlite)).stdout;
    expect(existsSync(trace)).toBe(false);

    const copied = await user.espalier(["copy-to-postgres"], { env: { NODE_OPTIONS: watched } });
    expect(copied).toMatchObject({ code: 0, stdout: expect.stringMatching(/Copied 1 run.*Copied 1 memory/s) });
    expect(existsSync(trace)).toBe(true);
    expect((await user.espalier(["logs", "one", "--json"])).stdout).toBe(before);
    expect((await user.json("approve", "one")).status).toBe("succeeded");
    expect((await user.espalier(["memory", "list"])).stdout).toMatch(/Sums add.*Finished fix|Finished fix.*Sums add/s);
    expect((await user.espalier(["copy-to-postgres"])).stdout).toContain("Copied 0 runs");
  });
});
