import { readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { MockLanguageModelV3, simulateReadableStream } from "ai/test";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { anthropic, httpAgent, openaiCompatible } from "../src/index.js";
import { describeWith, done, dummyKey, failureOf, inOrder, read, scene, tempFolder, write } from "./harness.js";

const tool = (name, input) => ({ tool: { name, input } });

/** Runs the steps in a worktree that holds `files`, and gives each step's result. */
async function run(steps, { files = {}, prepare = () => {}, ...overrides } = {}) {
  const { agent, request, dir, results } = await scene(inOrder(...steps, done));
  write(dir, files);
  prepare(dir);
  await agent("anthropic").generate(request(overrides));
  return { dir, results: results() };
}

describe("the loop", () => {
  it("leases the worktree only for its own tools, and once", async () => {
    const workspace = vi.fn(async () => tempFolder());
    const tools = { recall: { description: "Recalls.", input: z.string(), execute: async (query) => ({ query }) } };
    const { results } = await run([tool("recall", { value: "npm" })], { workspace, tools });
    expect([results, workspace.mock.calls.length]).toEqual([['{"query":"npm"}'], 0]);
    await run([tool("list", {}), tool("list", {})], { workspace });
    expect(workspace).toHaveBeenCalledOnce();
  });

  it("tells the model about bad input and failing tools, but not about a failed lease", async () => {
    const execute = vi.fn(() => Promise.reject(new Error("the store is down")));
    const tools = { recall: { description: "Recalls.", input: z.object({ query: z.string() }), execute } };
    const { results } = await run([tool("recall", {}), tool("recall", { query: "q" }), { read: "absent" }], { tools });
    expect(results.join("\n")).toMatch(/expected string[\s\S]*the store is down\nENOENT/);
    expect(execute).toHaveBeenCalledOnce();
    await expect(run([{ read: "a" }], { workspace: () => Promise.reject(new Error("no lease")) })).rejects.toThrow(
      "no lease",
    );
    await expect(run([], { tools: { "a b": tools.recall } })).rejects.toMatchObject({ code: "invalid_tool" });
  });

  it("asks for the answer when the steps run out", async () => {
    const { agent, request, server } = await scene(({ tools }) => (tools.includes("list") ? tool("list", {}) : done));
    expect((await agent("anthropic", { maxSteps: 2 }).generate(request())).output).toEqual({ answer: "done" });
    expect(server.requests.map(({ prompt }) => prompt.includes("No steps are left"))).toEqual([
      false,
      false,
      true,
      true,
    ]);
  });

  it("ends a model that never answers, and runs no tool past the last step", async () => {
    const { agent, request, dir } = await scene(({ results }) => ({ write: { path: `f${results.length}`, text: "" } }));
    const error = await failureOf(
      agent("anthropic", { maxSteps: 1 }).generate(request({ schema: z.tuple([z.int()]) })),
    );
    expect([error.code, error.usage.outputTokens, readdirSync(dir)]).toEqual(["max_steps", 30, ["f0"]]);
  });

  it("drops old results when the context is full, and fails when that is not enough", async () => {
    const full = { error: { status: 400, message: "prompt is too long: 9 tokens > 8 maximum" } };
    const steps = [{ read: "a" }, { read: "a" }, full, done, full];
    const { agent, request, dir, results } = await scene(() => steps.shift());
    write(dir, { a: "text" });
    await agent("anthropic").generate(request());
    expect(results()).toEqual(["[dropped to make room]", "text"]);
    expect((await failureOf(agent("anthropic").generate(request()))).code).toBe("prompt_too_long");
  });

  it("marks the prompt and the newest message for Anthropic's cache", async () => {
    const { agent, request, server } = await scene(inOrder(tool("list", {}), tool("list", {}), done));
    await agent("anthropic", { maxOutputTokens: 777 }).generate(request());
    const { messages, max_tokens } = server.requests.at(-1).body;
    expect(messages.map(({ content }) => "cache_control" in content.at(-1))).toEqual([true, false, false, false, true]);
    expect(max_tokens).toBe(777);
  });

  it("gives a cost only with a price", async () => {
    const { agent, request } = await scene(() => ({ ...done, usage: { input: 1e6, cached: 2e6, output: 1e5 } }));
    const price = { input: 3, output: 10, cachedInput: 0.5 };
    expect((await agent("openaiCompatible", { price }).generate(request())).usage.usd).toBe(5);
    const long = { above: 2.5e6, input: 6, output: 20, cachedInput: 1 };
    expect((await agent("anthropic", { price: { ...price, long } }).generate(request())).usage.usd).toBe(10);
    expect((await agent("openaiCompatible").generate(request())).usage).not.toHaveProperty("usd");
  });

  it("drives any model, with a recursive schema in the prompt when the provider is unknown", async () => {
    const chunks = [
      { type: "stream-start", warnings: [{ type: "other", message: "A warning" }] },
      { type: "text-start", id: "0" },
      { type: "text-delta", id: "0", delta: "[]" },
      { type: "finish", finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} } },
    ];
    const doStream = async () => ({ stream: simulateReadableStream({ chunks }) });
    const model = new MockLanguageModelV3({ provider: "acme.chat", modelId: "one", doStream });
    const Nested = z.array(z.lazy(() => Nested));
    const [agent, { request }, info] = [httpAgent({ model }), await scene(), vi.spyOn(console, "info")];
    expect([agent.id, await agent.generate(request({ schema: Nested }))]).toEqual(["acme:one", { text: "[]" }]);
    expect(model.doStreamCalls[0].prompt[0].content[0].text).toContain('"$ref"');
    expect(info).not.toHaveBeenCalled();
  });
});

describe("keys", () => {
  it.each([anthropic, openaiCompatible])(
    "takes key and server from the environment, or neither: %o",
    async (factory) => {
      const { request, server } = await scene();
      await factory({ model: "m" }).generate(request());
      await Promise.allSettled([factory({ model: "m", baseURL: `${server.url}/v1` }).generate(request())]);
      expect(server.requests.filter(({ headers }) => JSON.stringify(headers).includes(dummyKey))).toHaveLength(1);
    },
  );

  it("names the missing key before any call", async () => {
    await scene();
    for (const name of ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"]) vi.stubEnv(name, undefined);
    await expect(anthropic({ model: "m" }).preflight({ sandbox: false })).rejects.toThrow("Set ANTHROPIC_API_KEY");
    await expect(openaiCompatible({ model: "m" }).preflight({ sandbox: false })).rejects.toMatchObject({
      code: "auth",
    });
  });

  it("keeps its key out of error messages", async () => {
    const { agent, request } = await scene(() => ({ error: { status: 401, message: `Bad key ${dummyKey}` } }));
    expect((await failureOf(agent("anthropic").generate(request()))).message).toContain("Bad key [key]");
  });
});

describe("file tools", () => {
  it("cannot leave the worktree", async () => {
    const outside = tempFolder();
    write(outside, { secret: "HIDDEN" });
    const prepare = (dir) => {
      symlinkSync(outside, join(dir, "folder"));
      symlinkSync(join(outside, "secret"), join(dir, "file"));
      symlinkSync(join(outside, "absent"), join(dir, "dangling"));
    };
    const paths = ["file", "dangling", "folder/new/a", join(outside, "secret"), "../sibling", ".git", "a/.GIT/config"];
    const steps = paths.flatMap((path) => [
      { read: path },
      { write: { path, text: "x" } },
      { edit: { path, oldText: "HIDDEN", newText: "x" } },
      tool("list", { path }),
      tool("search", { path, pattern: "." }),
    ]);
    const { results } = await run(steps, { prepare });
    expect(results.filter((text) => !/outside the worktree|belongs to git|ENOENT/.test(text))).toEqual([]);
    expect([readdirSync(outside), read(outside, "secret")]).toEqual([["secret"], "HIDDEN"]);
  });

  it("edits one exact place, and keeps line endings and other encodings intact", async () => {
    const files = { dos: "a\r\nb\r\n", twice: "x x", latin: Buffer.from([0x61, 0xe9]) };
    const edit = (path, oldText) => ({ edit: { path, oldText, newText: "$&\nc" } });
    const { dir, results } = await run(
      [edit("dos", "a\nb"), edit("twice", "x"), edit("twice", "y"), edit("latin", "a")],
      { files },
    );
    expect([read(dir, "dos"), read(dir, "twice")]).toEqual(["$&\r\nc\r\n", "x x"]);
    expect(results.slice(1).join("\n")).toMatch(/more than once.*\n.*not in twice.*\n.*not UTF-8/);
  });

  it("reads a long file in pages, and lists without dependencies", async () => {
    const files = { "src/long": "line\n".repeat(10_000), "node_modules/x/y": "", ".git": "" };
    const { results } = await run(
      [{ read: "src/long" }, tool("read", { path: "src/long", fromLine: 9999, lines: 1 }), tool("list", {})],
      { files },
    );
    expect(results[0]).toMatch(/line\n\[5220 more lines, from line 4781\]$/);
    expect(results.slice(1)).toEqual(["line\n[1 more lines, from line 10000]", "node_modules/\nsrc/\nsrc/long"]);
  });
});

describeWith("sandbox")("command tools", () => {
  it("searches past no link or ignore file, and stops at a cap", async () => {
    const outside = tempFolder();
    write(outside, { secret: "needle" });
    const files = {
      ".git": "garbage",
      ".gitignore": "dist",
      "dist/a": "needle",
      "src/é b": "x\nneedle\n",
      hay: "hay\n".repeat(5000),
    };
    const steps = ["ne+dle", "(", "absent", "hay"].map((pattern) => tool("search", { pattern }));
    const { results } = await run(steps, { files, prepare: (dir) => symlinkSync(outside, join(dir, "link")) });
    expect(results.slice(0, 3)).toEqual(["src/é b:2:needle", expect.stringContaining("fatal"), "No matches."]);
    expect(results[3].split("\n").slice(199)).toEqual(["hay:200:hay", "[stopped early: narrow the search]"]);
  });

  it("caps output, and stops a command at its timeout", async () => {
    const { results } = await run([
      { shell: `node -e 'console.log("start" + "😀".repeat(1e5) + "end")'; exit 3` },
      tool("shell", { command: "sleep 1000", timeoutSeconds: 0.2 }),
    ]);
    expect(results[0]).toMatch(/^start.*\n\[\d+ characters left out\]\n.*end\n\n\[exit code 3\]$/);
    expect([results[0].length <= 24_000, results[0].isWellFormed()]).toEqual([true, true]);
    expect(results[1]).toContain("stopped after 0.2 seconds");
  });

  it.runIf(process.platform === "linux")("fails rather than run a command unconfined", async () => {
    const { agent, request, env, dir } = await scene(inOrder({ shell: "touch ran" }, done));
    rmSync(join(env.SHELL, "../bwrap"));
    await expect(agent("anthropic").preflight({ sandbox: { network: false } })).rejects.toThrow("install bubblewrap");
    const error = await failureOf(agent("anthropic").generate(request()));
    expect([error.code, error.usage.outputTokens, readdirSync(dir)]).toEqual(["setup", 10, []]);
  });
});
