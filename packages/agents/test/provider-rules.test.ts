// Each server here follows one rule that its provider documents, in the provider's own words.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { MockLanguageModelV3 } from "ai/test";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ollamaUrl } from "../src/http/ollama.js";
import { httpAgent, openaiCompatible } from "../src/index.js";
import { done, failureOf, scene } from "./harness.js";

const refuse = (status, error) => ({ status, body: { error: typeof error === "string" ? { message: error } : error } });
const results = ({ messages }) => messages.filter(({ role }) => role === "tool");
const tokensOf = (value) => Math.ceil(JSON.stringify(value).length / 4);

/** A model that calls the tool `dump` this many times, and then replies. `more` goes into its delta and its tool call. */
function calling(body, { times = 1, delta, call, input = 100, head } = {}) {
  const isDone = results(body).length >= times || body.tools.length === 1;
  const [name, value] = isDone ? ["reply", done.reply] : ["dump", {}];
  const id = `call${body.messages.length}`;
  const tool_calls = [
    { index: 0, id, type: "function", function: { name, arguments: JSON.stringify(value) }, ...call },
  ];
  const usage = { prompt_tokens: input, completion_tokens: 10, total_tokens: input + 10 };
  return {
    events: [
      { ...head, choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
      { ...head, choices: [{ index: 0, delta: { tool_calls } }] },
      { ...head, choices: [{ index: 0, delta: {}, finish_reason: "tool_calls" }], usage },
    ],
  };
}

/** A server of Chat Completions, which answers as `rule` says, and an agent that calls it. */
async function provider(rule, options) {
  const [bodies, urls] = [[], []];
  const server = createServer(async (incoming, outgoing) => {
    urls.push(incoming.url);
    const { status = 200, body, events } = rule(bodies[bodies.push(await json(incoming)) - 1]);
    outgoing.writeHead(status, { "content-type": events ? "text/event-stream" : "application/json" });
    outgoing.end(events?.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") ?? JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { request, progress } = await scene();
  const host = `127.0.0.1:${server.address().port}`;
  const agent = openaiCompatible({ model: "a-model", baseURL: `http://${host}/v1`, ...options });
  const call = ({ words = 10, ...more } = {}) => {
    const dump = { description: "Dumps.", input: z.object({}), execute: async () => "the ".repeat(words) };
    return agent.generate(request({ tools: { dump }, ...more }));
  };
  return {
    bodies,
    urls,
    host,
    progress,
    call,
    answers: async (more) => expect((await call(more)).output).toEqual(done.reply),
  };
}

describe("Ollama, which removes the oldest messages that do not fit", () => {
  const prompt = "Count the words.";

  /** With `cuts`, what still does not fit loses its start, down to half of the window. */
  async function ollama({ times, isHidden, cuts }) {
    const seen = [];
    const made = await provider((body) => {
      const kept = (from) => body.messages.filter(({ role }, at) => at >= from || role === "system");
      const size = (from) => tokensOf([body.tools, kept(from)]);
      const from = body.messages.findIndex((_, at, all) => size(at) <= 4096 || at === all.length - 1);
      if (size(from) > 4096 && !cuts)
        return refuse(400, "the prompt is longer than the context length currently available");
      const hasTask = size(from) <= 4096 && JSON.stringify(kept(from)).includes(prompt);
      seen.push(hasTask);
      const head = isHidden ? {} : { system_fingerprint: "fp_ollama" };
      const answer = calling(body, { times, head, input: size(from) > 4096 ? 2050 : size(from) });
      if (!hasTask)
        answer.events[1].choices[0].delta.tool_calls[0].function = { name: "reply", arguments: '{"answer":"?"}' };
      return answer;
    });
    return { ...made, seen };
  }

  it("always shows the model its task, and says that the window is full", async () => {
    const { answers, seen, progress } = await ollama({ times: 3 });
    await answers({ prompt, words: 2000 });
    expect([seen, progress.join()]).toEqual([
      [true, true, true, true],
      expect.stringContaining("OLLAMA_CONTEXT_LENGTH"),
    ]);
  });

  it("is found out behind a gateway, and the answer without the task is not taken", async () => {
    const { answers, seen } = await ollama({ times: 2, isHidden: true });
    await answers({ prompt, words: 2000 });
    expect(seen).toEqual([true, true, false, true]);
  });

  it.each([true, false])("loses a result that can never fit, and not the task (cuts: %s)", async (cuts) => {
    const { answers, bodies } = await ollama({ times: 1, cuts });
    await answers({ prompt, words: 5000 });
    expect(results(bodies.at(-1))[0].content).toBe("[dropped to make room]");
  });

  it("is not taken to be full when the task replaces a model's long system message", async () => {
    const head = { system_fingerprint: "fp_ollama" };
    const inputOf = (body) => tokensOf(body) + (body.messages[0].role === "system" ? 1000 : 2200);
    const { answers, progress } = await provider((body) => calling(body, { times: 2, head, input: inputOf(body) }));
    await answers();
    expect(progress.map((line) => line.trim())).toEqual(["dump", "dump"]);
  });

  it("fails with the fix when it cuts the task itself", async () => {
    const { call } = await ollama({ times: 0, cuts: true });
    const error = await failureOf(call({ prompt: "the ".repeat(5000) }));
    expect(error).toMatchObject({
      code: "prompt_too_long",
      message: expect.stringContaining("OLLAMA_CONTEXT_LENGTH="),
    });
  });

  it("is sent no constant or reference, which it would leave out", async () => {
    const { call, bodies } = await provider((body) => calling(body, { times: 0 }));
    const Tree = z.object({ children: z.array(z.lazy(() => Tree)) });
    await call({ schema: z.object({ tag: z.literal("leaf") }) });
    await call({ schema: Tree, tools: {} }).catch(() => {});
    expect(bodies[0].tools.at(-1).function.parameters.properties.tag).toEqual({ type: "string", enum: ["leaf"] });
    expect(
      [JSON.stringify(bodies[1].tools), bodies[1].messages[0].content].map((text) => text.includes("$ref")),
    ).toEqual([false, true]);
  });

  it.each([
    [undefined, "http://127.0.0.1:11434/v1"],
    ["0.0.0.0", "http://127.0.0.1:11434/v1"],
    [":8000", "http://127.0.0.1:8000/v1"],
    ["box.example:80", "http://box.example/v1"],
    ["https://box.example/ollama/", "https://box.example/ollama/v1"],
  ])("is where OLLAMA_HOST=%s says", (host, url) => {
    expect(ollamaUrl(host)).toBe(url);
  });
});

describe("a reasoning model's second request", () => {
  const said = ({ messages }) => messages.filter(({ role }) => role === "assistant");

  it("brings Gemini its signature back, and nothing beside it", async () => {
    const call = { extra_content: { google: { thought_signature: "signed" } } };
    const { answers, bodies } = await provider((body) =>
      said(body).every(({ tool_calls }) => tool_calls[0].extra_content?.google.thought_signature === "signed")
        ? calling(body, { call })
        : refuse(400, "Function call is missing a thought_signature in functionCall parts."),
    );
    await answers();
    expect(JSON.stringify(bodies)).not.toContain("thoughtSignature");
  });

  it("brings OpenRouter the details of the reasoning back", async () => {
    const details = (at) => [
      { type: "reasoning.encrypted", data: `signed ${at}`, format: "google-gemini-v1", index: 0 },
    ];
    const rule = (body) =>
      said(body).every(({ reasoning_details }, at) => reasoning_details?.[0]?.data === `signed ${at}`)
        ? calling(body, { times: 2, delta: { reasoning_details: details(said(body).length) } })
        : refuse(400, "Gemini models require OpenRouter reasoning details to be preserved in each request.");
    const { answers, bodies } = await provider(rule, { api: "openrouter", model: "google/gemini-3-pro", maxSteps: 1 });
    await answers();
    expect(JSON.stringify(bodies)).not.toContain("cache_control");
  });

  it("has no reasoning for Groq, and has it for DeepSeek", async () => {
    const delta = { reasoning_content: "Hmm." };
    const hasReasoning = (body) => said(body).map((message) => "reasoning_content" in message);
    const groq = await provider((body) =>
      hasReasoning(body).includes(true)
        ? refuse(400, "'messages.1' : property 'reasoning_content' is unsupported")
        : calling(body, { times: 2, delta }),
    );
    await groq.answers();
    const deepseek = await provider((body) =>
      hasReasoning(body).includes(false)
        ? refuse(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        : calling(body, { times: 2, delta }),
    );
    await deepseek.answers();
    expect([groq.bodies.length, deepseek.bodies.length]).toEqual([4, 3]);
  });
});

describe("a full context window", () => {
  const lmStudio = "The number of tokens to keep from the initial prompt is greater than the context length";
  const llama = { code: 400, message: "request (5000 tokens) exceeds 4096", type: "exceed_context_size_error" };
  const raw = JSON.stringify({
    type: "error",
    error: { type: "invalid_request_error", message: "prompt is too long" },
  });
  const upstream = { code: 400, message: "Provider returned error", metadata: { raw, provider_name: "Anthropic" } };

  it.each([
    ["LM Studio", { status: 400, body: { error: lmStudio } }],
    ["LM Studio's stream", { events: [{ error: { message: lmStudio }, message: lmStudio }] }],
    ["LM Studio's stream of plain errors", { events: [{ error: lmStudio }] }],
    ["llama.cpp under Ollama", refuse(400, JSON.stringify({ error: llama }))],
    ["Qwen under Ollama", refuse(500, "no user query found in messages")],
    ["vLLM", refuse(400, "You passed 5000 input tokens and requested 0 output tokens.")],
    ["OpenRouter", refuse(400, upstream), { api: "openrouter" }],
    ["OpenRouter's stream", { events: [{ error: upstream }] }, { api: "openrouter" }],
  ])("is known from %s, and old results are dropped", async (_, refusal, options = undefined) => {
    const { answers, bodies } = await provider((body) => (tokensOf(body) > 4096 ? refusal : calling(body)), options);
    await answers({ words: 5000 });
    expect(bodies).toHaveLength(3);
  });
});

describe("the limit on output under a budget", () => {
  const budget = { tokens: 5e6 };
  const limits = (bodies) => bodies.map(({ max_tokens }) => max_tokens);

  it.each([[budget], [undefined]])("falls to what OpenRouter's credits afford (%j)", async (budget) => {
    const refusal = refuse(
      402,
      "This request requires more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 30104.",
    );
    const { answers, bodies } = await provider((body) => (body.max_tokens <= 30_104 ? calling(body) : refusal), {
      api: "openrouter",
    });
    await answers({ budget });
    expect(limits(bodies).slice(1)).toEqual([30_104, 30_104]);
  });

  it("leaves credits that afford no answer a quota", async () => {
    const { call } = await provider(() =>
      refuse(402, "This request requires more credits, or fewer max_tokens. You can only afford 12."),
    );
    expect((await failureOf(call({ budget }))).kind).toBe("quota");
  });

  it("falls to what fits in a minute's tokens", async () => {
    const refusal = refuse(429, {
      code: "rate_limit_exceeded",
      message: "Request too large for a-model on tokens per min (TPM): Limit 30000.",
    });
    const { answers, bodies } = await provider((body) =>
      tokensOf(body) + body.max_tokens > 30_000 ? refusal : calling(body),
    );
    await answers({ budget });
    expect(limits(bodies)).toEqual([64_000, 32_000, 16_000, 16_000]);
  });

  const vllm = (answer) => (body) =>
    tokensOf(body) + body.max_tokens > 32_768
      ? refuse(
          400,
          `This model's maximum context length is 32768 tokens. However, you requested more (${tokensOf(body)} in the messages, ${body.max_tokens} in the completion).`,
        )
      : answer(body);

  it("gives way to dropping history, and rises again, where the window counts both", async () => {
    const taken = [];
    const { answers } = await provider(vllm((body) => taken.push(body.max_tokens) && calling(body, { times: 6 })));
    await answers({ budget, words: 5500 });
    expect(taken).toEqual([32_000, 16_000, 16_000, 8000, 8000, 16_000, 8000]);
  });

  it("makes room for an answer that the lowered limit cut off", async () => {
    const cutOff = { events: [{ choices: [{ index: 0, delta: { content: "and" }, finish_reason: "length" }] }] };
    const { answers } = await provider(
      vllm((body) => (body.max_tokens < 10_000 ? cutOff : calling(body, { times: 3 }))),
    );
    await answers({ budget, words: 5500 });
  });
});

describe("OpenRouter", () => {
  const options = { api: "openrouter", model: "anthropic/claude-sonnet-5.5" };

  it("is asked to cache for Claude, whose signed thinking is left out once the tools change", async () => {
    const thought = {
      type: "reasoning.text",
      text: "Hmm.",
      signature: "signed",
      format: "anthropic-claude-v1",
      index: 0,
    };
    const rule = (body) => calling(body, { times: 9, delta: { reasoning_details: [thought] } });
    const { answers, bodies } = await provider(rule, { ...options, maxSteps: 1 });
    await answers();
    const has = (text) => bodies.map((body) => JSON.stringify(body).includes(text));
    expect([has("cache_control"), has("signed")]).toEqual([
      [true, true, true],
      [false, true, false],
    ]);
  });

  it("has flagged input returned as a refusal, and not as a bad key", async () => {
    const metadata = { reasons: ["violence"], flagged_input: "kill the process", provider_name: "Anthropic" };
    const { call } = await provider(
      () => refuse(403, { code: 403, message: "Your input was flagged", metadata }),
      options,
    );
    expect(await call()).toMatchObject({ stopped: "refused", text: expect.stringContaining("flagged") });
  });

  it("shows the cause of its provider's error", async () => {
    const metadata = { raw: "tools.0: unknown field", provider_name: "Novita" };
    const { call } = await provider(
      () => refuse(400, { code: 400, message: "Provider returned error", metadata }),
      options,
    );
    expect((await failureOf(call())).message).toContain("tools.0: unknown field (from Novita) (HTTP 400)");
  });
});

it("puts no user's message after a tool's for Mistral, and no field that it forbids", async () => {
  const rule = (body) => {
    if (body.stream_options)
      return { status: 422, body: { detail: [{ type: "extra_forbidden", loc: ["body", "stream_options"] }] } };
    const isDisordered = body.messages
      .map(({ role }) => role)
      .join()
      .includes("tool,user");
    return isDisordered
      ? { status: 400, body: { message: "Unexpected role 'user' after role 'tool'" } }
      : calling(body);
  };
  await (await provider(rule, { maxSteps: 1 })).answers();
});

it("gives a model that is not Claude room to write on Anthropic's API", async () => {
  const { agent, request, server } = await scene();
  for (const model of ["glm-5", "claude-sonnet-5-5"]) await agent("anthropic", { model }).generate(request());
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([32_000, 128_000]);
});

describe("a proxy", () => {
  it("carries the requests for other machines", async () => {
    // The name is never looked up: the proxy answers for it.
    const { answers, host, urls } = await provider(calling, { baseURL: "http://model.invalid/v1" });
    vi.stubEnv("HTTP_PROXY", host);
    await answers();
    expect(urls[0]).toBe("http://model.invalid/v1/chat/completions");
  });

  it("is asked for a tunnel to an https server, with its login", async () => {
    const asked = [];
    const proxy = createServer().on("connect", ({ url, headers }, socket) => {
      asked.push([url, headers["proxy-authorization"]]);
      socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void proxy.close());
    const { call } = await provider(calling, { baseURL: "https://model.invalid/v1" });
    vi.stubEnv("https_proxy", `http://me:secret@127.0.0.1:${proxy.address().port}`);
    const error = await failureOf(call());
    expect([asked, error.code, error.message]).toEqual([
      [["model.invalid:443", `Basic ${btoa("me:secret")}`]],
      "setup",
      expect.stringMatching(/the proxy in HTTPS_PROXY .*403/i),
    ]);
  });

  it("is passed by for this machine", async () => {
    const { answers, host, urls } = await provider(calling);
    vi.stubEnv("HTTP_PROXY", host);
    await answers();
    expect(urls[0]).toBe("/v1/chat/completions");
  });
});

describe("effort", () => {
  it.each([
    ["anthropic", {}, (body) => body.output_config?.effort],
    ["openaiCompatible", {}, (body) => body.reasoning_effort],
    ["openaiCompatible", { api: "responses", model: "a-model" }, (body) => body.reasoning?.effort],
  ])("reaches %s %j, and is otherwise the provider's", async (client, options, sent) => {
    const { agent, request, server } = await scene();
    for (const effort of ["high", undefined]) await agent(client, { ...options, effort }).generate(request());
    expect(server.requests.map(({ body }) => sent(body))).toEqual(["high", undefined]);
  });

  it("reaches OpenRouter", async () => {
    const { answers, bodies } = await provider(calling, { api: "openrouter", effort: "high" });
    await answers();
    expect(bodies[0].reasoning).toEqual({ effort: "high" });
  });

  it("is refused where it would be ignored", () => {
    expect(() => httpAgent({ model: new MockLanguageModelV3(), effort: "high" })).toThrow(
      "effort: this model's provider",
    );
  });
});
