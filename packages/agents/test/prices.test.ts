import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { expect, it, onTestFinished, vi } from "vitest";
import { anthropic, claudeCode, codex, detectAgents, httpAgent } from "../src/index.js";
import { listPrice, toUsage } from "../src/price.js";
import { describeWith, done, failureOf, scene, write } from "./harness.js";

const OPENAI = "https://api.openai.com/v1";

it("reads rates, long requests and free models from the list", () => {
  expect(listPrice("gpt-5.5", { url: OPENAI })).toEqual({
    ...{ input: 5, output: 30, cachedInput: 0.5, cacheWrite: 5 },
    long: { above: 272_000, input: 10, output: 45, cachedInput: 1, cacheWrite: 10 },
  });
  const gemini = listPrice("gemini-2.5-pro", { provider: "google" });
  expect(gemini).toMatchObject({ input: 1.25, long: { above: 200_000 } });
  expect(listPrice("gemini-2.5-pro", { url: "https://generativelanguage.googleapis.com/v1beta/openai" })).toEqual(
    gemini,
  );
  expect(listPrice("openai/gpt-oss-20b:free", { url: "https://openrouter.ai/api/v1" })).toEqual({
    input: 0,
    output: 0,
  });
});

it.each([
  ["gpt-5.5", "http://127.0.0.1:11434/v1"],
  ["gpt-5.5", "https://gateway.example/v1"],
  ["gpt-5.5", "https://api.openai.com.example/v1"],
  ["gpt-5.5", "https://api.openai.com:8443/v1"],
  ["gemini-2.5-pro", "https://gateway.example/x.googleapis.com/v1"],
  ["gpt-5.5", undefined],
  ["gpt-99", OPENAI],
  ["claude-sonnet-5-6", OPENAI],
  ["sonar-pro", "https://api.perplexity.ai"],
])("has no price for %s at %s", (model, url) => {
  expect(listPrice(model, { url })).toBeUndefined();
});

it("prices every model that a key is given by default, unless a gateway serves it", async () => {
  for (const provider of ["ANTHROPIC", "OPENAI"]) {
    const priced = async (more) => {
      const { agents } = await detectAgents({ env: { PATH: "", [`${provider}_API_KEY`]: "dummy", ...more } });
      return Object.values(agents).map((agent) => agent.priced);
    };
    expect(await priced()).toEqual([true, true, true, true]);
    expect(await priced({ [`${provider}_BASE_URL`]: "http://127.0.0.1:1" })).toEqual([false, false, false, false]);
  }
});

it("prices an AI SDK model by where it sends its requests", () => {
  const priced = (baseURL) =>
    [
      createOpenAI({ baseURL: baseURL ?? OPENAI })("gpt-5.5"),
      createAnthropic({ baseURL: baseURL ?? "https://api.anthropic.com/v1" })("claude-haiku-5-5"),
    ].map((model) => httpAgent({ model }).priced);
  expect([priced(), priced("http://127.0.0.1:1/v1")]).toEqual([
    [true, true],
    [false, false],
  ]);
});

it("gives the rates of short requests for forecasts, also for an alias of Claude Code", async () => {
  await scene();
  const sonnet = anthropic({ model: "claude-sonnet-5-6", baseURL: "https://api.anthropic.com/v1" }).rates();
  expect([sonnet.output > sonnet.input, claudeCode({ model: "sonnet" }).rates()]).toEqual([true, sonnet]);
  expect(codex({ model: "gpt-5.5", env: { OPENAI_BASE_URL: undefined } }).rates()).toMatchObject({
    input: 5,
    output: 30,
  });
  expect(codex({ model: "gpt-5.5" }).rates()).toBeUndefined();
});

it("prices Codex by the user's provider", async () => {
  const { home } = await scene();
  const priced = (env) => codex({ model: "gpt-5.5", env }).priced;
  expect([priced(), priced({ OPENAI_BASE_URL: undefined })]).toEqual([false, true]);
  write(home, { ".codex/config.toml": 'model_provider = "ollama"' });
  expect(priced({ OPENAI_BASE_URL: undefined })).toBe(false);
});

it("keeps to a budget in USD at the list price, fetches nothing else, and refuses a model that is not listed", async () => {
  const { server, request } = await scene(() => ({ ...done, usage: { input: 1000, cached: 0, output: 100 } }));
  const [real, asked] = [fetch, []];
  // The provider's address is answered by the server on loopback.
  vi.stubGlobal("fetch", (url, init) => asked.push(`${url}`) && real(`${server.url}/v1/messages`, init));
  onTestFinished(() => void vi.unstubAllGlobals());
  vi.stubEnv("ANTHROPIC_BASE_URL", undefined);
  const call = (model) => anthropic({ model }).generate(request({ budget: { usd: 1 } }));
  expect((await call("claude-sonnet-5-5")).usage.usd).toBeCloseTo(0.003, 9);
  expect((await failureOf(call("claude-sonnet-99"))).message).toContain("no known price");
  expect(asked).toEqual(["https://api.anthropic.com/v1/messages"]);
});

describeWith("claude")("Claude Code's own prices", () => {
  it.each(["claude-opus-5-6", "claude-fable-5-2", "claude-sonnet-5-6"])("agree with ours for %s", async (model) => {
    const { agent, request } = await scene(() => ({ ...done, usage: { input: 300_000, cached: 7000, output: 1100 } }));
    const { usage } = await agent("claude", { model }).generate(request({ sandbox: false }));
    const counts = { input: 300_000, read: 7000, written: 0, output: 1100 };
    expect(toUsage(counts, listPrice(model, { provider: "anthropic" })).usd).toBeCloseTo(usage.usd, 9);
  });
});
