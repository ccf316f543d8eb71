import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { failureOf, read, scene, tempFolder, write } from "./harness.js";

/** An adapter whose program waits for its input, runs `code`, and prints the events: what the real CLIs rarely do. */
async function fake(client, events, code = "", options = {}) {
  const made = await scene();
  const folder = tempFolder();
  write(folder, {
    events: events.map((event) => (typeof event === "string" ? event : JSON.stringify(event))).join("\n"),
    cli: `#!/usr/bin/env node
      const fs = require("fs");
      fs.readSync(0, Buffer.alloc(1));
      process.stdout.write(fs.readFileSync(__dirname + "/events"));
      ${code}`,
  });
  const agent = made.agent(client, { command: join(folder, "cli"), ...options });
  return { ...made, call: (overrides) => agent.generate(made.request({ sandbox: false, ...overrides })) };
}

const init = { type: "system", subtype: "init" };
const result = { type: "result", subtype: "success", is_error: false, structured_output: { answer: "yes" } };
const started = { type: "thread.started" };
const said = { type: "item.completed", item: { type: "agent_message", text: '{"answer":"yes"}' } };
const completed = { type: "turn.completed" };
const noise = ["not json", "null", ...Array(600).fill({ type: "unknown", text: "x".repeat(1000) })];

describe("success needs a terminal event, no error flag and an answer", () => {
  it.each([
    ["claude", "an error flag", [init, { ...result, is_error: true, api_error_status: 429 }], "rate_limit"],
    [
      "claude",
      "no answer",
      [init, { ...result, structured_output: undefined, result: "", num_turns: 0 }],
      "empty_reply",
    ],
    ["claude", "an interruption", [init, { ...result, subtype: "error_during_execution" }], "crash"],
    ["claude", "no terminal event", [init], "crash"],
    ["codex", "no answer", [started, completed], "empty_reply"],
    [
      "codex",
      "only commentary",
      [started, said, { type: "item.started", item: { command: "ls" } }, completed],
      "empty_reply",
    ],
    ["codex", "no terminal event", [started, said], "crash"],
    ["codex", "a failed turn", [started, said, { type: "turn.failed", error: { message: "Odd" } }], "turn_failed"],
  ])("%s exits 0 with %s", async (client, _, events, code) => {
    expect((await failureOf((await fake(client, events)).call())).code).toBe(code);
  });

  it.each([
    ["claude", [init, ...noise, result]],
    ["codex", [started, { type: "error", message: "Reconnecting... 1/5" }, ...noise, said, completed]],
  ])("%s gives its answer after 600 KB of other lines", async (client, events) => {
    expect((await (await fake(client, events)).call()).output).toEqual({ answer: "yes" });
  });
});

it("does not take an overage field for an exhausted quota", async () => {
  const limit = { type: "rate_limit_event", rate_limit_info: { status: "allowed", overageStatus: "rejected" } };
  expect((await (await fake("claude", [init, limit, result])).call()).output).toEqual({ answer: "yes" });
  const limited = await fake("claude", [init, limit, { ...result, is_error: true, api_error_status: 429 }]);
  expect(await failureOf(limited.call())).toMatchObject({ kind: "transient", retryAfterMs: 60_000 });
});

it("records a stream of running totals once, with cached input apart", async () => {
  const stream = (event) => ({ type: "stream_event", event });
  const usage = { input_tokens: 5, cache_creation_input_tokens: 2, cache_read_input_tokens: 9, output_tokens: 1 };
  const deltas = [100, 250, 400].map((output_tokens) => stream({ type: "message_delta", usage: { output_tokens } }));
  const { call } = await fake("claude", [init, stream({ type: "message_start", message: { usage } }), ...deltas]);
  expect((await failureOf(call())).usage).toEqual({ inputTokens: 7, cachedInputTokens: 9, outputTokens: 400, usd: 0 });
});

const assistant = (block, more) => ({ type: "assistant", message: { id: "m", content: [block] }, ...more });
const failed = { ...result, is_error: true, structured_output: undefined };

it.each([
  ["auth", [assistant({}, { error: "oauth_org_not_allowed" }), failed]],
  ["auth", [assistant({}, { error: "cloud_credential_error" }), failed]],
  ["prompt_too_long", [{ ...failed, terminal_reason: "blocking_limit" }]],
  ["quota", [{ type: "system", subtype: "api_retry", usage_limit: { resets_at: 2e9 } }]],
  ["output_too_large", Array(17).fill(assistant({ type: "text", text: "x".repeat(2 ** 20) }))],
  ["crash", [assistant({ type: "tool_use", name: "Bash", input: { command: { toString: 0 } } })]],
])("reads Claude Code's rarer events as %s (%#)", async (code, events) => {
  expect((await failureOf((await fake("claude", [init, ...events])).call())).code).toBe(code);
});

it("follows Codex's session log through long lines, and prices each request by its own size", async () => {
  const total = (input_tokens) => ({ payload: { info: { total_token_usage: { input_tokens, output_tokens: 0 } } } });
  const log = [total(60), { text: "é".repeat(30_000) }, total(120), total(320), ""].map(JSON.stringify).join("\n");
  const code = `process.chdir(process.env.CODEX_HOME); fs.mkdirSync("sessions"); fs.writeFileSync("sessions/a.jsonl", ${JSON.stringify(log)});`;
  const price = { input: 1e6, output: 0, long: { above: 100, input: 2e6, output: 0 } };
  const { usage } = await (await fake("codex", [started, said, completed], code, { price })).call();
  expect(usage).toMatchObject({ inputTokens: 320, usd: 60 + 60 + 400 });
});

it("saves a login that Codex wrote by renaming", async () => {
  const code = `process.chdir(process.env.CODEX_HOME); fs.writeFileSync("new", "second"); fs.renameSync("new", "auth.json");`;
  const { call, home } = await fake("codex", [started], code);
  write(home, { ".codex/auth.json": "first" });
  await failureOf(call());
  expect(read(home, ".codex/auth.json")).toBe("second");
});

describe.each(["claude", "codex"])("%s", (client) => {
  it("reports a refusal to start as a fault of the set-up", async () => {
    const { call } = await fake(client, [], 'console.error("unknown option"); process.exitCode = 1;');
    expect(await failureOf(call())).toMatchObject({
      code: "setup",
      message: expect.stringContaining("unknown option"),
    });
  });

  const ended = client === "claude" ? [init, result, ""] : [started, said, completed, ""];
  const flood = (text) => `for (;;) try { fs.writeSync(1, ${JSON.stringify(text)}.repeat(9999)); } catch {}`;

  it.each([
    ["lines", "y\n", "lines that are not events"],
    ["no line end", "y", "a line of more than 32 MiB"],
  ])("is stopped when it prints without end, with %s", async (_, text, message) => {
    const error = await failureOf((await fake(client, [], flood(text))).call());
    expect([error.code, error.message]).toEqual(["output_too_large", expect.stringContaining(message)]);
  });

  it("gives its answer although it never exits", async () => {
    const { call } = await fake(client, ended, "setInterval(() => console.error('waiting'), 100)");
    expect((await call()).output).toEqual({ answer: "yes" });
  });

  it("names the fix for a missing program", async () => {
    const agent = (await scene()).agent(client, { command: "no-such-program" });
    const expected = { code: "setup", message: expect.stringContaining("npm install -g") };
    expect(await failureOf(agent.preflight({ sandbox: false }))).toMatchObject(expected);
  });

  it("refuses a prompt that it cannot take", async () => {
    const { call } = await fake(client, []);
    expect((await failureOf(call({ prompt: "x".repeat(11 * 2 ** 20) }))).code).toBe("prompt_too_long");
  });
});
