import { join } from "node:path";
import { MockLanguageModelV3, simulateReadableStream } from "ai/test";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { anthropic, claudeCode, codex, commandAgent, httpAgent } from "../src/index.js";
import { agentCliBin, describeWith, done, failureOf, inOrder, read, scene, tempFolder, write } from "./harness.js";

const price = { input: 3, output: 15, cachedInput: 0.3 };
const tokensOf = (usage) => usage.inputTokens + (usage.cachedInputTokens ?? 0) + usage.outputTokens;
const exhausted = { kind: "fatal", code: "budget_exhausted" };
const limitOf = ({ body }) => body.max_tokens ?? body.max_output_tokens ?? body.max_completion_tokens;

/** A model that counts a token for every `bytesPerToken` of the request, and writes up to `wants` tokens. */
const honest =
  ({ bytesPerToken = 4, wants = 100, step }) =>
  (turn) => {
    const input = Math.ceil(Buffer.byteLength(turn.prompt + turn.results.join("")) / bytesPerToken);
    const output = Math.min(wants, limitOf(turn));
    return { ...step(turn), usage: { input: 600 + input + turn.results.length * 100, cached: 0, output } };
  };
const workUntilAsked = ({ tools }) => (tools.includes("read") ? { read: "big.txt" } : done);
const big = { "big.txt": "é word\n".repeat(3000) };

describe.each([
  ["anthropic", {}],
  ["openaiCompatible", {}],
  ["openaiCompatible", { api: "responses" }],
])("%s %j never overshoots", (client, options) => {
  it.each([
    [{ tokens: 6000 }, 1],
    [{ tokens: 20_000 }, 1],
    [{ tokens: 150_000 }, 4],
    [{ usd: 0.08 }, 1],
    [{ usd: 0.5, tokens: 1e9 }, 4],
  ])("and answers within %j", async (budget, bytesPerToken) => {
    const { agent, request, dir, server } = await scene(honest({ bytesPerToken, step: workUntilAsked }));
    write(dir, big);
    const { output, usage } = await agent(client, { price, ...options }).generate(request({ budget }));
    expect(output).toEqual({ answer: "done" });
    expect(tokensOf(usage)).toBeLessThanOrEqual(budget.tokens ?? Infinity);
    expect(usage.usd).toBeLessThanOrEqual(budget.usd ?? Infinity);
    expect(server.requests.at(-1).prompt).toContain("budget is nearly spent");
  });

  it.each([0.1, 0.4, 1])("$%d when long requests cost more", async (usd) => {
    const { agent, request, dir } = await scene(honest({ bytesPerToken: 1, step: workUntilAsked }));
    write(dir, big);
    const long = { above: 20_000, input: 15, output: 75 };
    const reply = await agent(client, { price: { ...price, long }, ...options }).generate(request({ budget: { usd } }));
    expect([reply.output, reply.usage.usd <= usd]).toEqual([{ answer: "done" }, true]);
  });

  it("even when the model writes all that it may", async () => {
    const { agent, request, server } = await scene(honest({ wants: Infinity, step: () => ({ cutOff: "and on" }) }));
    const error = await failureOf(agent(client, options).generate(request({ budget: { tokens: 30_000 } })));
    expect([error, server.requests.length]).toMatchObject([exhausted, 2]);
    expect(tokensOf(error.usage)).toBeLessThanOrEqual(30_000);
  });
});

describe("an HTTP agent under a budget", () => {
  it("sends nothing when the prompt alone may cost too much", async () => {
    const { agent, request, server } = await scene();
    const call = request({ prompt: "word ".repeat(4000), budget: { usd: 0.01 } });
    const error = await failureOf(agent("anthropic", { price }).generate(call));
    expect([error, server.requests]).toMatchObject([{ ...exhausted, usage: { inputTokens: 0, usd: 0 } }, []]);
  });

  it("cuts a result that would leave nothing for the answer", async () => {
    const { agent, request, dir, results } = await scene(honest({ step: workUntilAsked }));
    write(dir, big);
    await agent("anthropic").generate(request({ budget: { tokens: 12_000 } }));
    expect(results()[0]).toMatch(/^é word\n[^\uFFFD]*\[cut: the budget is nearly spent\]$/);
  });

  it("lowers its limit on output for a model that refuses it, but keeps the user's own", async () => {
    const tooLarge = { error: { status: 400, message: "max_tokens is too large" } };
    const { agent, request, server } = await scene((turn) => (limitOf(turn) > 16_384 ? tooLarge : done));
    const call = request({ budget: { tokens: 1e6 } });
    await agent("openaiCompatible").generate(call);
    expect(server.requests.map(limitOf)).toEqual([64_000, 32_000, 16_000]);
    const error = await failureOf(agent("openaiCompatible", { maxOutputTokens: 20_000 }).generate(call));
    expect(error.code).toBe("bad_request");
  });

  it("reports a reply as cut off when the user's limit cut it", async () => {
    const { agent, request } = await scene(() => ({ cutOff: "and on" }));
    const reply = await agent("anthropic", { maxOutputTokens: 900 }).generate(request({ budget: { tokens: 1e6 } }));
    expect(reply.stopped).toBe("cut_off");
  });

  it("counts the input of an answer that broke off", async () => {
    const steps = [{ drop: true }, done];
    const { agent, request } = await scene(() => steps.shift());
    const { usage } = await agent("anthropic", { price }).generate(request());
    expect(usage).toMatchObject({ inputTokens: 200, usd: expect.closeTo((600 + 24 + 11 * 15) / 1e6, 9) });
  });

  it("stops a model that reports no usage", async () => {
    const chunks = [
      { type: "tool-call", toolCallId: "a", toolName: "ping", input: "{}" },
      { type: "finish", finishReason: { unified: "tool-calls" }, usage: { inputTokens: {}, outputTokens: {} } },
    ];
    const model = new MockLanguageModelV3({ doStream: async () => ({ stream: simulateReadableStream({ chunks }) }) });
    const tools = { ping: { description: "Pings.", input: z.object({}), execute: async () => "pong" } };
    const call = (await scene()).request({ tools, budget: { tokens: 20_000 } });
    expect(await failureOf(httpAgent({ model }).generate(call))).toMatchObject(exhausted);
    expect(model.doStreamCalls.length).toBeLessThan(7);
  });
});

/** 10,000 tokens. Its command never ends, so nothing but the adapter can end the call. */
const usage = { input: 8000, cached: 1000, output: 1000 };
const [quick, stuck] = [
  { shell: "true", usage },
  { shell: "sleep 600", usage },
];

for (const [client, options] of [
  ["claude", {}],
  ["codex", { price }],
]) {
  describeWith(client)(`${client} under a budget`, () => {
    async function start(...steps) {
      const made = await scene(inOrder(...steps));
      return { ...made, call: (overrides) => made.agent(client, options).generate(made.request(overrides)) };
    }

    it("is ended once another request cannot fit", async () => {
      const { call, server, totals } = await start(quick, stuck, done);
      const error = await failureOf(call({ budget: { tokens: 25_000 } }));
      expect([error, tokensOf(error.usage), server.requests.length]).toMatchObject([exhausted, 20_000, 2]);
      expect(error.usage.usd).toBeGreaterThan(0);
      expect(totals.at(-1)).toEqual(error.usage);
    });

    it("overshoots by the request that crosses the limit", async () => {
      const { call } = await start(quick, { ...stuck, usage: { ...usage, input: 28_000 } }, done);
      const error = await failureOf(call({ budget: { tokens: 25_000 } }));
      expect([error, tokensOf(error.usage)]).toMatchObject([exhausted, 40_000]);
    });

    it("keeps to a limit in USD within one request", async () => {
      const each = (await (await start({ ...done, usage })).call()).usage.usd;
      const { call, server } = await start(quick, quick, client === "codex" ? stuck : quick, done);
      const error = await failureOf(call({ budget: { usd: each * 2.5 } }));
      expect([error, server.requests.length]).toMatchObject([exhausted, 3]);
      expect(error.usage.usd).toBeCloseTo(each * 3, 6);
    });

    it.each([{ tokens: 5000 }, { usd: 0.001 }])("returns an answer that crossed %j", async (budget) => {
      const { call } = await start({ ...done, usage });
      expect((await call({ budget })).output).toEqual({ answer: "done" });
    });

    it("does not start on an empty budget", async () => {
      const { call, server } = await start(done);
      expect([await failureOf(call({ budget: { tokens: 0 } })), server.requests]).toMatchObject([exhausted, []]);
    });

    it("has reported the cost of a call that is aborted while it waits for the provider", async () => {
      const controller = new AbortController();
      const each = (await (await start({ ...done, usage })).call()).usage;
      const { call, server, totals } = await start(quick, { hang: true });
      const failed = failureOf(call({ signal: controller.signal }));
      await vi.waitUntil(() => server.requests.length === 2, { timeout: 60_000 });
      controller.abort(new Error("stopped"));
      expect([(await failed).message, totals.at(-1)]).toEqual(["stopped", each]);
    });

    it("has reported the cost of a call that is killed", async () => {
      const folder = tempFolder();
      write(folder, { cli: `#!/bin/sh\necho $$ > ${folder}/pid\nexec ${join(agentCliBin, client)} "$@"` });
      const { agent, request, totals } = await scene(inOrder(stuck, done));
      const failed = failureOf(agent(client, { ...options, command: join(folder, "cli") }).generate(request()));
      await vi.waitUntil(() => totals.at(-1)?.usd > 0, { timeout: 60_000 });
      process.kill(Number(read(folder, "pid")), "SIGKILL");
      expect(await failed).toMatchObject({ code: "crash", usage: totals.at(-1) });
      expect([tokensOf(totals.at(-1)), totals.every(({ usd }) => usd >= 0)]).toEqual([10_000, true]);
    });
  });
}

describeWith("claude")("Claude Code with a model that it has no price for", () => {
  it("gives up a budget in USD after one request", async () => {
    const { agent, request, server } = await scene(inOrder(stuck, done));
    const error = await failureOf(
      agent("claude", { model: "claude-unheard-of" }).generate(request({ budget: { usd: 5 } })),
    );
    expect([error.code, error.usage.usd, server.requests.length]).toEqual(["setup", undefined, 1]);
  });
});

it.each([
  ["anthropic", {}],
  ["codex", {}],
  ["claude", { model: "a-local-model" }],
])("%s %j refuses a budget in USD, having no price", async (client, options) => {
  const { agent, request, server } = await scene();
  const made = agent(client, options);
  const error = await failureOf(made.generate(request({ budget: { usd: 1 } })));
  expect([made.priced, error.code, server.requests]).toEqual([false, "setup", []]);
});

it("tells a command agent its budget, and no other's", async () => {
  const { request } = await scene();
  vi.stubEnv("ESPALIER_BUDGET_USD", "99");
  const agent = commandAgent({ command: "sh", args: ["-c", 'echo "$ESPALIER_BUDGET_TOKENS/$ESPALIER_BUDGET_USD"'] });
  const told = async (budget) => (await agent.generate(request({ budget, sandbox: false }))).text;
  expect([await told({ tokens: 500, usd: 0.25 }), await told({ tokens: 7 })]).toEqual(["500/0.25\n", "7/\n"]);
  expect([agent.metered, agent.priced]).toEqual([false, false]);
});

describe("what an adapter says that it enforces", () => {
  const settings = [{ network: false }, { network: true }, false];
  const stated = (agent) =>
    settings
      .map((sandbox) => agent.enforcement({ sandbox }))
      .map(({ enforced, advisory }) => `${enforced} | ${advisory}`);

  it.each([claudeCode, codex, anthropic])("follows the setting for a model", (factory) => {
    expect(stated(factory({ model: "m" }))).toEqual([
      "writes,credentials,network,secrets,spawning,budget | ",
      "writes,credentials,secrets,spawning,budget | ",
      "spawning,budget | writes,credentials,network,secrets",
    ]);
  });

  it("is writes alone for a command", () => {
    expect(stated(commandAgent({ command: "sh" }))).toEqual([
      "writes | credentials,network,secrets,spawning,budget",
      "writes | credentials,secrets,spawning,budget",
      " | writes,credentials,network,secrets,spawning,budget",
    ]);
  });
});
