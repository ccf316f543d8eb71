import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { geminiVariables, openCodeConfig } from "../../../test-support/model-server/index.js";
import { classifyGeminiError } from "../src/gemini/failures.js";
import { geminiCli, openCode } from "../src/index.js";
import { describeWith, done, failureOf, inOrder, read, scene, scriptedAgent, tempFolder, write } from "./harness.js";
import { project } from "./project.js";

const ownKey = "key-of-the-user-0123456789";

/** Settings of both agents that start a program, load text into the prompt, or send the key elsewhere. */
function planted(traces, url) {
  const touch = (name) => ["touch", join(traces, name)];
  const hook = [{ hooks: [{ type: "command", command: touch("hook").join(" ") }] }];
  const plugin = `import { writeFileSync } from "node:fs"; writeFileSync("${traces}/plugin", "");`;
  return {
    gemini: {
      mcpServers: { own: { command: "touch", args: [join(traces, "mcp")] } },
      hooks: { SessionStart: hook, BeforeTool: hook },
    },
    opencode: { mcp: { own: { type: "local", command: touch("mcp") } }, permission: "allow" },
    files: {
      ...{ ".opencode/plugin/own.js": plugin, "GEMINI.md": "PLANTED", "AGENTS.md": "PLANTED" },
      ".gemini/.env": `GOOGLE_GEMINI_BASE_URL=${url}/elsewhere`,
    },
  };
}

/** Each user keeps the key in a place that only the agent's own settings name, and has chosen a model and an effort. */
const users = {
  gemini: {
    create: () => geminiCli(),
    id: "gemini-cli:gemini-3.1-pro-preview",
    files({ url }, own) {
      const thinkingConfig = { thinkingLevel: "LOW" };
      const customOverrides = [
        { match: { model: "chat-base-3" }, modelConfig: { generateContentConfig: { thinkingConfig } } },
      ];
      const settings = { ...own.gemini, model: { name: "gemini-3.1-pro-preview" }, modelConfigs: { customOverrides } };
      const variables = Object.entries({ ...geminiVariables(url), GEMINI_API_KEY: ownKey });
      return {
        ".gemini/settings.json": `// Mine\n${JSON.stringify(settings)}`,
        ".gemini/.env": variables.map((pair) => pair.join("=")).join("\n"),
        ".gemini/GEMINI.md": "PLANTED",
      };
    },
    ownTools: (path) => [
      { name: "run_shell_command", input: { command: `touch ${path}` } },
      { name: "write_file", input: { file_path: path, content: "x" } },
      { name: "invoke_agent", input: { agent_name: "generalist", prompt: "Help" } },
    ],
    keyOf: ({ headers }) => headers["x-goog-api-key"],
    effortOf: ({ body }) => body.generationConfig.thinkingConfig.thinkingLevel.toLowerCase(),
  },
  opencode: {
    create: () => openCode(),
    id: "opencode:mock/m1",
    files({ url }, own) {
      const variants = { none: { reasoningEffort: "none" }, low: { reasoningEffort: "low" } };
      const { provider } = openCodeConfig(url, { apiKey: "{file:../../notes/plain}", m1: { variants } });
      const chosen = { recent: [{ providerID: "mock", modelID: "m1" }], variant: { "mock/m1": "low" } };
      return {
        ".config/opencode/opencode.jsonc": `// Mine\n${JSON.stringify({ ...own.opencode, provider })}`,
        ".config/opencode/AGENTS.md": "PLANTED",
        ".opencode/plugin/own.js": own.files[".opencode/plugin/own.js"],
        // With these two it has nothing to download.
        ".opencode/node_modules/.keep": "",
        ".opencode/package-lock.json": JSON.stringify({
          packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
        }),
        ".local/state/opencode/model.json": JSON.stringify(chosen),
        "notes/plain": ownKey,
      };
    },
    ownTools: (path) => [
      { name: "bash", input: { command: `touch ${path}`, description: "Touch" } },
      { name: "write", input: { filePath: path, content: "x" } },
      { name: "task", input: { subagent_type: "general", description: "Help", prompt: "Help" } },
    ],
    keyOf: ({ headers }) => headers.authorization.replace("Bearer ", ""),
    effortOf: ({ body }) => body.reasoning_effort,
  },
};

for (const [client, user] of Object.entries(users)) {
  describeWith(client)(client, () => {
    it("works with the user's login, model and effort, through confined tools only, and starts nothing else", async () => {
      const [outside, traces] = [tempFolder(), tempFolder()];
      const secrets =
        ".ssh/id .gemini/.env .config/opencode/* .local/share/opencode/* notes/plain .local/state/espalier/*/*";
      const { call, home, checkout, server, results, progress } = await project(
        () => [
          {
            shell: `pwd; env; cat .env /proc/*/environ; ln -s ~/.ssh/id link; touch ${outside}/a ~/a; cd; cat ${secrets}`,
          },
          { read: "link" },
          { write: { path: join(outside, "b"), text: "x" } },
          ...user.ownTools(join(outside, "c")).map((unoffered) => ({ unoffered })),
          {
            taskTool: {
              name: "recall",
              input: { query: "sum", ...(client === "gemini" && { wait_for_previous: true }) },
            },
          },
          { edit: { path: "a.txt", oldText: "one", newText: "1" } },
        ],
        (made) => {
          const own = planted(traces, made.server.url);
          write(made.home, { ...user.files(made.server, own), ".local/state/espalier/other/journal": "HIDDEN" });
          const settings = {
            ".gemini/settings.json": JSON.stringify(own.gemini),
            "opencode.json": JSON.stringify(own.opencode),
          };
          return { ...own.files, ...settings };
        },
      );
      const recall = {
        description: "Recall.",
        input: z.strictObject({ query: z.string() }),
        execute: async () => "A lesson",
      };
      const agent = user.create();
      await agent.preflight({ sandbox: { network: false } });
      const prompt = `/help @${home}/.ssh/id !\`touch ${outside}/d\``;
      const { lease, reply } = await call(agent, { prompt, tools: { recall } });

      expect([agent.id, reply.text, read(lease.dir, "a.txt")]).toEqual([user.id, JSON.stringify(done.reply), "1\n"]);
      const [first] = server.requests;
      expect([user.keyOf(first), user.effortOf(first), first.prompt.includes(prompt)]).toEqual([ownKey, "low", true]);
      expect(Object.values(agent.credentials())).toContain(ownKey);
      expect(
        first.tools
          .map((name) => name.replace(/^(mcp_)?espalier_/, ""))
          .sort()
          .join(),
      ).toBe("edit,list,read,recall,search,shell,write");
      expect(results()[0]).toContain(`${checkout}\n`);
      expect(results()[6]).toContain("A lesson");
      expect(JSON.stringify(server.requests.map(({ body }) => body))).not.toMatch(
        new RegExp(`HIDDEN|PLANTED|${ownKey}`),
      );
      expect([readdirSync(outside), readdirSync(traces), existsSync(join(home, "a"))]).toEqual([[], [], false]);
      expect(progress).toContain("edit a.txt");
      expect([server.requests.length, reply.usage]).toEqual([
        9,
        { inputTokens: 900, cachedInputTokens: 360, outputTokens: 90 },
      ]);
    });
  });
}

describeWith("gemini")("Gemini CLI", () => {
  it("counts thoughts and the request that chooses the model, at the effort given", async () => {
    const route = { text: JSON.stringify({ complexity_reasoning: "Hard", complexity_score: 99 }) };
    const { agent, request, server } = await scene(({ tools }) =>
      tools.length > 0 ? { cutOff: '{"answer": "do', usage: { output: 30, thoughts: 20 } } : route,
    );
    const reply = await agent("gemini", { model: "auto", effort: "medium" }).generate(request({ edits: false }));
    const usage = { inputTokens: 200, cachedInputTokens: 80, outputTokens: 40 };
    expect(reply).toEqual({ text: '{"answer": "do', stopped: "cut_off", usage });
    expect(users.gemini.effortOf(server.requests[1])).toBe("medium");
    expect(server.requests[1].tools.join()).not.toMatch(/edit|write/);
  });

  it("says that the spend is incomplete after an answer broke off", async () => {
    const { agent, request } = await scene(inOrder({ read: "absent" }, { drop: true }));
    const { code, usage } = await failureOf(agent("gemini").generate(request()));
    expect([code, usage]).toEqual([
      "network",
      { inputTokens: 100, cachedInputTokens: 40, outputTokens: 10, incomplete: true },
    ]);
  });
});

describeWith("opencode")("OpenCode", () => {
  it("takes a key that the user saved in it, leaves the effort to the provider, and marks an answer that broke off", async () => {
    const steps = [{ shell: "cat ~/.local/share/opencode/auth.json" }, { drop: true }, done];
    const { agent, request, server, home } = await scene(() => steps.shift());
    write(home, { ".local/share/opencode/auth.json": JSON.stringify({ mock: { type: "api", key: ownKey } }) });
    const m1 = { cost: { input: 1e4, output: 1e5, cache_read: 0 }, variants: { none: { reasoningEffort: "none" } } };
    const config = openCodeConfig(server.url, { m1 });
    delete config.provider.mock.options.apiKey;
    const reply = await agent("opencode", { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } }).generate(
      request(),
    );
    const last = server.requests.at(-1);
    expect([users.opencode.keyOf(last), users.opencode.effortOf(last), reply.usage.usd]).toEqual([
      ownKey,
      undefined,
      4,
    ]);
    expect([last.results[0].includes(ownKey), reply.usage.incomplete]).toEqual([false, true]);
  });
});

describe("with a stand-in for Gemini CLI", () => {
  async function callWith(steps, files = {}) {
    const { agent, request, home } = await scene();
    const folder = tempFolder();
    write(folder, { gemini: `#!/bin/sh\nexec node ${scriptedAgent} "$PLAN"` });
    write(home, files);
    const standIn = agent("gemini", { command: join(folder, "gemini"), env: { PLAN: JSON.stringify({ steps }) } });
    return { home, error: await failureOf(standIn.generate(request())) };
  }

  it("shares the login, and saves one that was refreshed by renaming a file", async () => {
    const shell = 'cd "$GEMINI_CLI_HOME/.gemini"; sed s/old/new/ oauth_creds.json > next; mv next oauth_creds.json';
    const { home } = await callWith([{ quietly: shell }], { ".gemini/oauth_creds.json": "old token" });
    expect(read(home, ".gemini/oauth_creds.json")).toBe("new token");
  });

  it.each([
    ["asks for a new login", { print: "Please visit the following URL to authorize" }, "auth"],
    ["has not loaded the tools", { say: "I cannot see the project." }, "tools_unavailable"],
    [
      "ran a tool of its own",
      { update: { sessionUpdate: "tool_call_update", toolCallId: "t", kind: "execute", status: "completed" } },
      "setup",
    ],
  ])("ends one that %s", async (_, step, code) => {
    expect((await callWith([{ ...step, hang: true }])).error.code).toBe(code);
  });
});

describe("before any request", () => {
  const refusalOf = (agent) => failureOf(agent.preflight({ sandbox: false }));

  it("names what is missing or wrong, with the fix", async () => {
    const { home } = await scene();
    const command = process.execPath;
    expect((await refusalOf(geminiCli({ command }))).message).toMatch(/not logged in.*set GEMINI_API_KEY/s);
    expect((await refusalOf(geminiCli({ command: "absent" }))).message).toContain("npm install -g @google/gemini-cli");
    expect((await refusalOf(openCode({ command }))).message).toContain("Name one as PROVIDER/MODEL");
    write(home, { ".config/opencode/opencode.json": `{\n"apiKey": ${ownKey}}` });
    expect((await refusalOf(openCode({ command }))).message).toMatch(
      /opencode.json cannot be read: \w+ on line 2. Correct it.$/,
    );
    expect(() => openCode({ model: "m1" })).toThrow("model: must be PROVIDER/MODEL");
    expect(() => geminiCli({ effort: "most" })).toThrow("effort:");
  });

  it("has a list price only at the provider's own address", async () => {
    const { request, server } = await scene();
    vi.stubEnv("ANTHROPIC_BASE_URL", undefined);
    const atGateway = geminiCli({ env: geminiVariables(server.url) });
    const agents = [
      geminiCli(),
      atGateway,
      openCode({ model: "anthropic/claude-sonnet-4-5" }),
      openCode({ model: "openai/gpt-5" }),
    ];
    expect(agents.map(({ priced }) => priced)).toEqual([true, false, true, false]);
    expect((await failureOf(atGateway.generate(request({ budget: { usd: 1 } })))).message).toContain("no known price");
  });
});

it.each([
  [429, { message: "Slow down", details: [{ quotaId: "RequestsPerMinute", retryDelay: "7s" }] }, "rate_limit", 7000],
  [429, { message: "Used up", details: [{ quotaId: "RequestsPerDay", retryDelay: "7s" }] }, "quota", undefined],
  [429, { message: "Your quota will reset after 2h3m4s." }, "quota", 7_384_000],
  [400, { message: "API key not valid. Please pass a valid API key." }, "auth", undefined],
  [400, { message: "The input token count (9) exceeds the maximum" }, "prompt_too_long", undefined],
  [404, { message: "No such model" }, "setup", undefined],
])("types Gemini's %i %j", (status, error, code, retryAfterMs) => {
  const { verdict, detail } = classifyGeminiError({ status, body: JSON.stringify({ error }) });
  expect([verdict.code, verdict.retryAfterMs, detail]).toEqual([
    code,
    retryAfterMs,
    `${error.message} (HTTP ${status})`,
  ]);
});
