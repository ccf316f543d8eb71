import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { agentConformance } from "@espalier/tool-context/testing";
import { describe, expect, it, vi } from "vitest";
import { acpAgent } from "../src/index.js";
import { describeWith, failureOf, read, scene, scriptedAgent, tempFolder, write } from "./harness.js";
import { project } from "./project.js";

const scripted = (plan, options = {}) =>
  acpAgent({ command: process.execPath, args: [scriptedAgent, JSON.stringify(plan)], ...options });
const report = { report: true };
const answerOf = ({ text }) => JSON.parse(text).answer;

async function call(plan, { options, ...overrides } = {}) {
  const { request } = await scene();
  return scripted(plan, options).generate(request({ sandbox: false, ...overrides }));
}

const errors = {
  transient: [503, "Try later"],
  quota: [-32603, "Internal error: The usage limit has been reached"],
  fatal: [-32000, "Authentication required"],
};

function planFor({ kind, ...told }) {
  const usage = { inputTokens: 100, outputTokens: 10, totalTokens: 110 };
  const reply = { say: JSON.stringify(told.output) };
  return {
    reply: { steps: [reply], usage },
    // The two cases of a tool reach it through the bridge, and the others over HTTP.
    "call-tool": { steps: [{ tool: told.name, input: told.input }, report], http: false },
    "edit-file": { steps: [{ shell: `printf '${told.text}' > ${told.path}` }, reply] },
    hang: { steps: [{ used: 110, tool: told.afterTool, hang: true }] },
    spend: { steps: [{ used: 2000, tool: told.tool }], repeat: true },
    fail: { steps: [{ fail: errors[told.as] }] },
  }[kind];
}

describeWith("sandbox")("acpAgent in the sandbox", () => {
  const create = async (behaviour) => (await scene()) && scripted(planFor(behaviour));
  for (const { name, run } of agentConformance(create, { sandbox: { network: false } })) it(name, run);

  it("writes only in the worktree and its login, and sees no secret but its own", async () => {
    const { call, home, checkout } = await project(() => []);
    const outside = tempFolder();
    write(home, { ".qwen/login": "own login\n", ".local/state/espalier/other/journal": "HIDDEN" });
    vi.stubEnv("DEPLOY_TOKEN", "HIDDEN");
    const steps = [
      { shell: `pwd; echo x > made; echo x > ${outside}/a; echo x > ~/a; echo fresh >> ~/.qwen/login` },
      { shell: "env; cat .env ~/.ssh/id ~/.claude/own ~/.local/state/espalier/other/journal ~/.qwen/login" },
      { request: ["fs/read_text_file", { sessionId: "s", path: join(home, ".ssh/id") }] },
      { request: ["terminal/create", { sessionId: "s", command: "true" }] },
      report,
    ];
    const agent = scripted({ steps }, { writable: ["~/.qwen"], env: { QWEN_API_KEY: "own-key" } });
    const { lease, reply } = await call(agent);
    expect(answerOf(reply)).toMatch(new RegExp(`^${checkout}\n.*QWEN_API_KEY=own-key.*own login.*-32601.-32601$`, "s"));
    expect(reply.text).not.toMatch(/HIDDEN|sk-dummy/);
    expect([read(lease.dir, "made"), read(home, ".qwen/login")]).toEqual(["x\n", "own login\nfresh\n"]);
    expect([readdirSync(outside), existsSync(join(home, "a")), existsSync(join(checkout, "made"))]).toEqual([
      [],
      false,
      false,
    ]);
    expect(agent.enforcement({ sandbox: { network: false } })).toMatchObject({
      enforced: ["writes"],
      advisory: ["credentials", "network", "secrets", "spawning", "budget"],
    });
  });

  it("runs the user's copy of a program in the checkout, and still hides the credentials", async () => {
    const { call, checkout } = await project(() => []);
    write(checkout, { "agent.mjs": `await import(${JSON.stringify(scriptedAgent)});` });
    const plan = { steps: [{ shell: `echo x > made; cat a.txt ${checkout}/.env ~/.ssh/id` }, report] };
    const { lease, reply } = await call(
      acpAgent({ command: "node", args: [join(checkout, "agent.mjs"), JSON.stringify(plan)] }),
    );
    expect([answerOf(reply), read(lease.dir, "made")]).toEqual(["one\n", "x\n"]);
  });
});

describe("acpAgent", () => {
  it("refuses a repository with agent settings until it is trusted", async () => {
    const { request, dir } = await scene();
    write(dir, { ".mcp.json": "{}", "app/.env": "OPENAI_BASE_URL=http://127.0.0.1", ".env": "COLOUR=green" });
    const inApp = request({ sandbox: false, workspace: async () => join(dir, "app"), workspaceRoot: async () => dir });
    const plan = { steps: [{ shell: "touch ran" }, report] };
    const refusal = await failureOf(scripted(plan).generate(inApp));
    expect([refusal.code, existsSync(join(dir, "app/ran"))]).toEqual(["setup", false]);
    expect(refusal.message).toContain(': .mcp.json, app/.env. Give acpAgent "trustRepository: true"');
    await scripted(plan, { trustRepository: true }).generate(inApp);
    expect(existsSync(join(dir, "app/ran"))).toBe(true);
  });

  it("allows one call at a time, and no edit or fetch that the task may not make", async () => {
    const steps = [...["execute", "edit", "fetch"].map((ask) => ({ ask })), report];
    expect(answerOf(await call({ steps }, { edits: false }))).toBe("allow_once|reject_once|allow_once");
  });

  it("chooses a model and an effort among those offered, and names them for a wrong one", async () => {
    const select = (id, category, values) => ({
      ...{ id, category, name: id, type: "select", currentValue: values[0] },
      options: values.map((value) => ({ value, name: value })),
    });
    const plan = {
      steps: [report],
      configOptions: [select("m", "model", ["a", "b"]), select("t", "thought_level", ["low", "high"])],
    };
    expect(answerOf(await call(plan, { options: { model: "b", effort: "high" } }))).toBe("m=b|t=high");
    expect(await failureOf(call(plan, { options: { effort: "most" } }))).toMatchObject({
      code: "setup",
      message: expect.stringMatching(/^acp:node:\w+: it has no effort "most". Choose one of: low, high.$/),
    });
  });

  it("gives the last message, passes over what it does not know, and prices the tokens", async () => {
    const steps = [
      { say: "Let me look.", print: "Loaded cached credentials." },
      { shell: "echo '\u001b[2J'", update: { sessionUpdate: "_something_new" } },
      { say: "The " },
      { say: "answer", stop: "max_tokens" },
    ];
    const usage = { inputTokens: 140, cachedReadTokens: 40, outputTokens: 10, thoughtTokens: 5, totalTokens: 150 + 5 };
    const progress = [];
    const options = { price: { input: 1e4, cachedInput: 0, output: 1e5 } };
    expect(await call({ steps, usage }, { options, onProgress: (line) => progress.push(line) })).toEqual({
      text: "The answer",
      stopped: "cut_off",
      usage: { inputTokens: 100, cachedInputTokens: 40, outputTokens: 15, usd: 2.5 },
    });
    expect(progress).toEqual(["echo ' [2J'"]);
  });

  it.each([
    ["only its context", undefined, 0],
    ["only its last request", { inputTokens: 140, outputTokens: 10, totalTokens: 150 }, 10],
  ])("says that the spend is incomplete if it reports %s", async (_, usage, outputTokens) => {
    const reply = await call({ steps: [{ shell: "true" }, { used: 140, say: "Done" }], usage });
    expect(reply.usage).toEqual({ inputTokens: 140, cachedInputTokens: 0, outputTokens, incomplete: true });
  });

  it.each([
    ["an exit", { steps: [{ exit: 3 }] }, "crash"],
    ["silence", { steps: [{ say: " " }] }, "empty_reply"],
    ["an unknown error", { steps: [{ fail: [-32603, "Internal error", { details: "odd" }] }] }, "turn_failed"],
    ["no login", { refuseSession: [-32000, "Authentication required"] }, "auth"],
    ["another version", { version: 2 }, "setup"],
  ])("types %s", async (_, plan, code) => {
    expect(await failureOf(call(plan))).toMatchObject({ code });
  });

  it("says that a program which exits at once is set up wrongly", async () => {
    const { request } = await scene();
    const agent = acpAgent({ command: "sh", args: ["-c", "echo unknown flag >&2; exit 2"] });
    const error = await failureOf(agent.generate(request({ sandbox: false })));
    expect([error.code, error.message]).toEqual(["setup", expect.stringContaining("unknown flag")]);
  });
});
