// What real providers and servers do, beyond the awkward cases that every adapter shares.

import { once } from "node:events";
import { createServer } from "node:http";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { protocols } from "../../../test-support/model-server/protocols.js";
import { describeWith, done, failureOf, inOrder, scene } from "./harness.js";

const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;
const delta = (content, finish_reason, usage) => frame({ choices: [{ delta: { content }, finish_reason }], usage });
const failing = (status, fields, message) => ({
  error: { status, fields, message, headers: { "retry-after-ms": "1" } },
});

function* endless(text) {
  for (const chunk = Buffer.from(text.repeat(Math.ceil(2 ** 16 / text.length))); ; ) yield chunk;
}

/** An HTTP agent whose server answers each request with the `[status, chunks]` that `answer` gives for its body. */
async function served(client, answer, options) {
  const bodies = [];
  const server = createServer(async (incoming, outgoing) => {
    const [status, chunks] = answer(bodies[bodies.push(await json(incoming)) - 1], bodies.length);
    pipeline(chunks, outgoing.writeHead(status, { "retry-after-ms": "1" }), () => {});
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { agent, request } = await scene();
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
  return { bodies, call: (more) => agent(client, { baseURL, ...options }).generate(request(more)) };
}

describe("a server that sends without end", () => {
  it.each([
    ["anthropic", "no line end", 200, "x", "output_too_large"],
    ["openaiCompatible", "text", 200, delta("x".repeat(50_000)), "output_too_large"],
    ["openaiCompatible", "comments", 200, `: ${"x".repeat(50_000)}\n\n`, "output_too_large"],
    ["openaiCompatible", "broken events", 200, "data: {\n\n", "network"],
    ["anthropic", "an error page", 400, "x", "bad_request"],
  ])("ends the call of %s, with %s", async (client, _, status, text, code) => {
    const { call } = await served(client, (_, count) => (count > 1 ? [401, [""]] : [status, endless(text)]));
    const progress = [];
    const error = await failureOf(call({ onProgress: (line) => progress.push(line) }));
    // A broken stream is tried again, which this server then refuses.
    expect([error.code, progress.length]).toEqual(code === "network" ? ["auth", 1] : [code, 0]);
  });
});

describe("Claude's signed thinking", () => {
  const usage = { input: 1, cached: 0, output: 1 };
  const prefixOf = ({ tools, messages }, end) =>
    JSON.stringify([tools, messages.slice(0, end)], (key, value) => (key === "cache_control" ? undefined : value));

  /** Signs each thought with all that came before it, and refuses one that comes back after something else. */
  const signing = (isFull) => (body, count) => {
    const thoughts = body.messages.flatMap(({ content }, at) =>
      content.filter(({ type }) => type === "thinking").map(({ signature }) => signature === prefixOf(body, at)),
    );
    const refusal = thoughts.includes(false) ? "Invalid `signature`" : isFull(count) && "prompt is too long";
    if (refusal) return [400, [JSON.stringify({ error: { type: "invalid_request_error", message: refusal } })]];
    const call = count > 4 || body.tools.length === 1 ? ["reply", done.reply] : ["list", {}];
    const message = { calls: [{ id: `call_${count}`, name: call[0], input: call[1] }], usage };
    const [start, ...rest] = protocols["/v1/messages"].events(message, "m");
    const thought = [
      { type: "content_block_start", index: 9, content_block: { type: "thinking", thinking: "" } },
      { type: "content_block_delta", index: 9, delta: { type: "signature_delta", signature: prefixOf(body) } },
      { type: "content_block_stop", index: 9 },
    ];
    return [200, [start, ...thought, ...rest].map(frame)];
  };

  it.each([
    ["old results are dropped", (count) => count === 3, {}],
    ["only the reply is offered", () => false, { maxSteps: 1 }],
  ])("goes back unchanged, and is left out once %s", async (_, isFull, options) => {
    const { call, bodies } = await served("anthropic", signing(isFull), options);
    expect((await call()).output).toEqual(done.reply);
    expect(bodies[1].messages[1].content[0].type).toBe("thinking");
  });
});

describe("a compatible server", () => {
  it.each([
    ["breaks off", [delta("Hal", "insufficient_system_resource"), delta("Whole", "stop")], { text: "Whole" }],
    ["runs out of room", [delta("Hal", "model_length")], { text: "Hal", stopped: "cut_off" }],
    ["leaves its drafts in", [delta('<think>{"answer":1}</think>\n{"answer":2}', "stop")], { text: '{"answer":2}' }],
  ])("that %s", async (_, answers, reply) => {
    const { call } = await served("openaiCompatible", () => [200, [answers.shift()]]);
    expect(await call()).toEqual(reply);
  });

  it("gets the limit on output under the name that it asks for", async () => {
    const message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.";
    const answer = (body) =>
      body.max_tokens ? [400, [JSON.stringify({ error: { message } })]] : [200, [delta("Hi", "stop")]];
    const { call, bodies } = await served("openaiCompatible", answer, { maxOutputTokens: 900 });
    expect([(await call()).text, bodies.map((body) => body.max_completion_tokens)]).toEqual(["Hi", [undefined, 900]]);
  });

  it("has its cache writes priced", async () => {
    const usage = { prompt_tokens: 1e6, completion_tokens: 0, prompt_tokens_details: { cache_write_tokens: 1e6 } };
    const price = { input: 4, output: 0 };
    const { call } = await served("openaiCompatible", () => [200, [delta("Hi", "stop", usage)]], { price });
    expect((await call()).usage.usd).toBe(5);
  });

  it("has at most 128 tool calls of one answer run", async () => {
    const tool_calls = Array.from({ length: 130 }, (_, index) => ({
      index,
      id: `${index}`,
      function: { name: "ping", arguments: "{}" },
    }));
    const answers = [frame({ choices: [{ delta: { tool_calls }, finish_reason: "tool_calls" }] }), delta("Hi", "stop")];
    const { call, bodies } = await served("openaiCompatible", () => [200, [answers.shift()]]);
    let runs = 0;
    await call({ tools: { ping: { description: "Pings.", input: z.object({}), execute: async () => ++runs } } });
    expect([runs, bodies[1].messages.at(-1).content]).toEqual([128, expect.stringContaining("did not run")]);
  });
});

describe("an HTTP agent", () => {
  it.each([
    [
      "response.failed",
      { type: "response.failed", sequence_number: 1, response: { error: { code: "bio_policy", message: "No" } } },
    ],
    [
      "error",
      {
        type: "error",
        sequence_number: 1,
        error: { type: "invalid_request_error", code: "cyber_policy", message: "No" },
      },
    ],
  ])("returns a refusal that comes as the event %s, without asking again", async (_, event) => {
    const { call, bodies } = await served("openaiCompatible", () => [200, [frame(event)]], { api: "responses" });
    expect([await call(), bodies.length]).toMatchObject([
      { stopped: "refused", text: expect.stringContaining("No") },
      1,
    ]);
  });

  it("does not ask again when the server says not to", async () => {
    const { agent, request, server } = await scene(() => ({
      error: { status: 500, headers: { "x-should-retry": "false" } },
    }));
    expect([(await failureOf(agent("anthropic").generate(request()))).code, server.requests.length]).toEqual([
      "server_error",
      1,
    ]);
  });

  it("sends no half of a surrogate pair, and no request over 32 MB", async () => {
    const { agent, request, server } = await scene(
      inOrder({ tool: { name: "read", input: { path: { toString: 0 } } } }, done),
    );
    await agent("anthropic").generate(request({ prompt: "Cut \ud83d" }));
    const error = await failureOf(agent("anthropic").generate(request({ prompt: "x".repeat(32e6) })));
    expect([error.code, server.requests.map(({ prompt }) => prompt)]).toEqual([
      "prompt_too_long",
      ["Cut \ufffd", "Cut \ufffd"],
    ]);
  });
});

const accountErrors = {
  claude: [
    ["quota", failing(429, { details: { error_code: "enforced_spend_limit_reached" } })],
    ["quota", failing(400, {}, "You have reached your specified API usage limits.")],
    ["auth", failing(400, { details: { error_code: "organization_on_hold" } })],
    ["setup", failing(400, { details: { error_code: "claude_code_version_too_old" } })],
    ["prompt_too_long", failing(413, { type: "request_too_large" })],
  ],
  codex: [
    ["quota", failing(429, { code: "project_spend_limit_exceeded" })],
    ["auth", failing(429, { type: "usage_not_included" })],
    ["setup", failing(404, { code: "model_not_found" })],
    ["refused", failing(400, { code: "bio_policy" })],
    ["refused", failing(400, { code: "invalid_prompt" })],
  ],
};

for (const [client, errors] of Object.entries(accountErrors)) {
  describeWith(client)(client, () => {
    it.each(errors)("reports as %s: %j", async (code, step) => {
      const { agent, request } = await scene(() => step);
      const call = agent(client, { env: { CLAUDE_CODE_MAX_RETRIES: "0" } }).generate(request({ sandbox: false }));
      expect(
        await call.then(
          ({ stopped }) => stopped,
          (error) => error.code,
        ),
      ).toBe(code);
    });

    it("shows the model both ends of a tool's huge result, after a prompt with an odd link", async () => {
      const { agent, request, results } = await scene(inOrder({ taskTool: { name: "dump", input: {} } }, done));
      const dump = {
        description: "Dumps.",
        input: z.object({}),
        execute: async () => `first ${"漢".repeat(2 ** 26)} last`,
      };
      await agent(client).generate(request({ prompt: "See [$a](\ud83d)", sandbox: false, tools: { dump } }));
      expect(results()[0]).toMatch(/first 漢{5000}[\s\S]*漢{5000} last/);
    });
  });
}
