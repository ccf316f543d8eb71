import { request } from "node:http";
import { join } from "node:path";
import { Approval, defineWorkflow, Parallel, readRun, runWorkflow, Task } from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { trellisInput } from "../../cli/src/project/trellis-workflow.js";
import { startUi } from "../src/index.js";

const patience = { timeout: 60_000 };

/** `wrap` gives the actions that the server sees. */
async function setUp(wrap = (actions) => actions) {
  const stateDir = scratch();
  const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
  const plain = defineWorkflow({ name: "plain" }, () => Task({ id: "only", run: () => 1 }));
  await runWorkflow(plain, { journal, stateDir, cwd: stateDir, runId: "one" });
  const actions = { launch: vi.fn(async () => "two"), resume: vi.fn(), fork: vi.fn(), apply: vi.fn() };
  const memory = { withStore: vi.fn() };
  const workflow = { name: "trellis", view: "trellis", input: trellisInput };
  const server = await startUi({
    workflow,
    project: { name: "shop" },
    journal,
    stateDir,
    actions: wrap(actions),
    memory,
  });
  onTestFinished(async () => {
    await server.close();
    await journal.close();
  });
  const { port, origin, pathname } = new URL(server.url);

  /** Resolves at the end of the response, or once a stream has caught up. */
  const send = (route, { headers = { origin }, prefix = pathname, body } = {}) =>
    new Promise((resolve, reject) => {
      const [method, path] = route.split(" /");
      const outgoing = request({ host: "127.0.0.1", port, method, path: prefix + path, headers }, (response) => {
        const reply = { status: response.statusCode, headers: response.headers, text: "" };
        response.on("end", () => resolve(reply));
        response.on("data", (chunk) => {
          reply.text += chunk;
          if (reply.text.includes("event: standing")) resolve(reply);
        });
        response.on("error", reject);
      });
      outgoing.on("error", reject).end(typeof body === "string" ? body : JSON.stringify(body));
    });
  return {
    send,
    journal,
    stateDir,
    origin,
    port,
    pathname,
    actions,
    spies: [...Object.values(actions), memory.withStore],
  };
}

const posts = ["answer", "decide", "cancel", "resume", "fork", "apply"].map((action) => `POST /api/runs/one/${action}`);
const routes = [
  ...[
    "",
    "icon.svg",
    "nothing",
    "api/setup",
    "api/runs",
    "api/runs/one/events",
    "api/runs/one/diff",
    "api/memory?bank=b",
    "api/memory/banks",
  ].map((path) => `GET /${path}`),
  ...posts,
  "POST /api/runs",
  "POST /api/memory/forget",
  "OPTIONS /api/runs",
];

describe("the gate", () => {
  it("turns away a wrong token, Host or Origin on every route and stream", async () => {
    const { send, origin, port, pathname, spies } = await setUp();
    const callers = [
      [401, { prefix: "/" }],
      [401, { prefix: `/${"x".repeat(32)}/` }],
      [401, { prefix: `${pathname.slice(0, -2)}/` }],
      [403, { headers: { origin, host: `example.invalid:${port}` } }],
      [403, { headers: { origin: `http://example.invalid:${port}`, host: `example.invalid:${port}` } }],
      [403, { headers: { origin: "http://example.invalid" } }],
      [403, { headers: { origin: "http://127.0.0.1:1" } }],
      [403, { headers: { origin: "null" } }],
    ];
    for (const route of routes) {
      for (const [status, caller] of callers)
        expect((await send(route, caller)).status, `${route} ${JSON.stringify(caller)}`).toBe(status);
      if (!route.startsWith("GET")) expect((await send(route, { headers: {} })).status, route).toBe(403);
    }
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });

  it("lets its own page in by either name, and sets the policy on every response", async () => {
    const { send, port, pathname } = await setUp();
    for (const route of ["GET /", "GET /icon.svg", "GET /api/runs", "GET /api/runs/one/events", "GET /nothing"]) {
      const { status, headers } = await send(route, { headers: { host: `localhost:${port}` } });
      expect(status, route).toBe(route === "GET /nothing" ? 404 : 200);
      expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
    }
    expect((await send("GET /", { prefix: pathname.slice(0, -1) })).headers.location).toBe(pathname);
  });
});

describe("requests", () => {
  it("sends one concurrency value as both the input and the cap", async () => {
    const { send, actions } = await setUp();
    await send("POST /api/runs", { body: { input: { prompt: "Go", maxConcurrency: 9 }, maxConcurrency: 2 } });
    expect(actions.launch.mock.calls).toMatchObject([
      [{ input: { prompt: "Go", maxConcurrency: 2 }, maxConcurrency: 2 }],
    ]);
  });

  it("refuses a launch that reaches for what the config decides, or is malformed", async () => {
    const { send, actions } = await setUp();
    const policy = { allowedCategories: ["protocol_core"], allowedPathPrefixes: ["src"], maxChangedLines: 5 };
    const bodies = [
      ...[{ criticalExecutionPolicy: policy }, { checks: ["true"] }, { agents: {} }, { role: "luna" }, []].map(
        (input) => ({ input, maxConcurrency: 4 }),
      ),
      { input: {}, maxConcurrency: 4, checks: ["true"] },
      { input: {}, maxConcurrency: 17 },
      { input: {}, maxConcurrency: 4, budget: { usd: "1 --check=true" } },
      "{",
    ];
    for (const body of bodies) expect((await send("POST /api/runs", { body })).status, JSON.stringify(body)).toBe(400);
    expect(actions.launch).not.toHaveBeenCalled();
    expect((await send("GET /api/setup")).text).not.toContain("criticalExecutionPolicy");
  });

  it("offers the actions that it was given, also those of a base class", async () => {
    const { send } = await setUp((actions) => Object.create(Object.create(actions)));
    expect(JSON.parse((await send("GET /api/setup")).text).offers).toEqual(["launch", "resume", "fork", "apply"]);
  });

  it("acts only on runs, tasks and commits that the journal names", async () => {
    const { send, spies } = await setUp();
    for (const action of ["resume", "apply", "cancel"])
      expect((await send(`POST /api/runs/--help/${action}`, { body: {} })).status).toBe(404);
    expect((await send("POST /api/runs/one/fork", { body: { at: "--config=x" } })).status).toBe(404);
    expect((await send("GET /api/runs/one/diff?from=--output=x&to=HEAD")).status).toBe(404);
    expect((await send("GET /api/runs/one/diff")).status).toBe(404);
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });

  it("streams only what follows the event that the page names", async () => {
    const { send } = await setUp();
    const { text } = await send("GET /api/runs/one/events?after=2");
    expect(JSON.parse(/^data: (\[.*)/m.exec(text)[1]).map(({ seq }) => seq)).toEqual([3, 4]);
  });
});

describe("runs in other hands", () => {
  it("says that a run is interrupted once its owner is gone", async () => {
    const { send, journal } = await setUp();
    const writer = await journal.create("left", { type: "run.started", workflow: "plain", input: {} });
    expect((await send("GET /api/runs/left/events")).text).toContain('"status":"running"');
    await writer.release();
    expect((await send("GET /api/runs/left/events")).text).toContain('"status":"interrupted"');
  });

  it("resumes a run that pauses for an approval which was given while it still ran", async () => {
    const { send, journal, stateDir, actions } = await setUp();
    let finish: (output: number) => void;
    const slow = new Promise((resolve) => {
      finish = resolve;
    });
    const children = [Approval({ id: "gate", children: "Go?" }), Task({ id: "slow", run: () => slow })];
    const workflow = defineWorkflow({ name: "beside" }, () => Parallel({ children }));
    const running = runWorkflow(workflow, { journal, stateDir, cwd: stateDir, runId: "beside" });
    await expect.poll(async () => (await readRun(journal, "beside")).run.approvals, patience).toHaveLength(1);

    const body = { approval: "a1", approved: true };
    const funded = await send("POST /api/runs/beside/decide", { body: { ...body, budget: { usd: 1 } } });
    expect(funded).toMatchObject({ status: 400, text: expect.stringContaining("none would") });
    expect((await send("POST /api/runs/beside/decide", { body })).status).toBe(200);
    expect(actions.resume).not.toHaveBeenCalled();
    finish(1);
    expect((await running).status).toBe("paused");
    await expect.poll(() => actions.resume.mock.calls, patience).toEqual([["beside", {}]]);
  });
});
