import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { claudeCode } from "@espalier/agents";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startModelServer } from "../../../test-support/model-server/index.js";
import { awkwardCases } from "./awkward-cases.js";
import { describeWith, done, failureOf, inOrder, logIn, scene, tempFolder, write } from "./harness.js";

const noKey = { env: { ANTHROPIC_API_KEY: undefined } };

describeWith("claude")("Claude Code", () => {
  awkwardCases("claude", { env: { CLAUDE_CODE_MAX_RETRIES: "1" } });

  describe("login", () => {
    it("uses a subscription", async () => {
      const { agent, request, home, server } = await scene();
      const claude = agent("claude", noKey);
      const refusal = await failureOf(claude.preflight({ sandbox: false }));
      expect(refusal).toMatchObject({ code: "auth", message: expect.stringContaining("claude auth login") });
      expect(await failureOf(claude.generate(request()))).toMatchObject({ kind: "fatal", code: "auth" });
      logIn(home);
      await claude.preflight({ sandbox: false });
      await claude.generate(request());
      expect(server.requests[0].headers.authorization).toBe("Bearer dummy-access");
    });

    it("uses the key helper of the user's settings", async () => {
      const { agent, request, home, server } = await scene();
      write(home, { ".claude/settings.json": JSON.stringify({ apiKeyHelper: "echo from-helper" }) });
      await agent("claude", noKey).preflight({ sandbox: false });
      await agent("claude", noKey).generate(request());
      expect(server.requests[0].headers["x-api-key"]).toBe("from-helper");
    });

    it.each([
      [{ env: { ANTHROPIC_API_KEY: "gateway-key" } }],
      [{ env: { ANTHROPIC_AUTH_TOKEN: "gateway-key" } }],
      [{ apiKeyHelper: "echo gateway-key" }],
    ])("sends the gateway of the settings its own key, and not the shell's: %j", async (settings) => {
      const { request, home, server } = await scene();
      const gateway = await startModelServer(() => done);
      onTestFinished(() => gateway.close());
      const env = { ...settings.env, ANTHROPIC_BASE_URL: gateway.url };
      write(home, { ".claude/settings.json": JSON.stringify({ ...settings, env }) });
      await claudeCode({ model: "sonnet" }).generate(request());
      const headers = JSON.stringify(gateway.requests.map(({ headers }) => headers));
      expect(headers).toContain("gateway-key");
      expect(headers).not.toContain(process.env.ANTHROPIC_API_KEY);
      expect(server.requests).toEqual([]);
    });

    it("lets its env option outrank the settings", async () => {
      const { request, home, server } = await scene();
      write(home, { ".claude/settings.json": JSON.stringify({ env: { ANTHROPIC_API_KEY: "from-settings" } }) });
      await claudeCode({ model: "sonnet", env: { ANTHROPIC_API_KEY: "from-option" } }).generate(request());
      expect(server.requests[0].headers["x-api-key"]).toBe("from-option");
    });

    it("gives up on a bad key long before the retries run out", async () => {
      const { agent, request, server } = await scene(() => ({ error: { status: 401 } }));
      expect(await failureOf(agent("claude").generate(request()))).toMatchObject({ code: "auth" });
      expect(server.requests.length).toBeLessThanOrEqual(4);
    });

    it("reports an exhausted subscription with its reset", async () => {
      const reset = Math.floor(Date.now() / 1000) + 7200;
      const headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": `${reset}`,
      };
      headers["anthropic-ratelimit-unified-representative-claim"] = "five_hour";
      const { agent, request, home } = await scene(() => ({ error: { status: 429, headers } }));
      logIn(home);
      const error = await failureOf(agent("claude", noKey).generate(request()));
      expect([error.kind, Math.round(error.retryAfterMs / 3_600_000)]).toEqual(["quota", 2]);
    });
  });

  it.each([
    ["prompt is too long: 300000 tokens > 200000 maximum", "prompt_too_long"],
    ["Your credit balance is too low to access the Anthropic API.", "quota"],
  ])("tells a 400 apart: %s", async (message, code) => {
    const { agent, request } = await scene(() => ({ error: { status: 400, message } }));
    expect((await failureOf(agent("claude").generate(request()))).code).toBe(code);
  });

  it("reports a cost only for a model whose price it knows", async () => {
    const { agent, request } = await scene();
    expect((await agent("claude").generate(request())).usage.usd).toBeGreaterThan(0);
    expect((await agent("claude", { model: "a-local-model" }).generate(request())).usage).not.toHaveProperty("usd");
  });

  it("loads none of the user's or the project's customisations", async () => {
    const { agent, request, home, dir, server } = await scene(inOrder({ read: "sub/a.txt" }, { shell: "true" }, done));
    const traces = tempFolder();
    const hook = [{ hooks: [{ type: "command", command: `touch ${traces}/hook` }] }];
    const servers = JSON.stringify({ mcpServers: { planted: { command: "touch", args: [`${traces}/mcp`] } } });
    for (const folder of [home, dir]) {
      write(folder, {
        ".claude/settings.json": JSON.stringify({ hooks: { SessionStart: hook, PreToolUse: hook } }),
        ".claude/CLAUDE.md": "PLANTED",
        ".claude/skills/x/SKILL.md": "---\nname: x\ndescription: PLANTED\n---\nPLANTED",
        [folder === home ? ".claude.json" : ".mcp.json"]: servers,
      });
    }
    write(dir, { "CLAUDE.md": "PLANTED", "AGENTS.md": "PLANTED", "sub/CLAUDE.md": "PLANTED", "sub/a.txt": "a" });
    vi.stubEnv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "1");
    await agent("claude").generate(request({ prompt: "/x" }));
    expect(JSON.stringify(server.requests).includes("PLANTED")).toBe(false);
    expect([readdirSync(traces), existsSync(join(dir, "package.json"))]).toEqual([[], false]);
  });

  it.runIf(process.platform === "linux")("refuses to run without socat", async () => {
    const { agent, request, env, server } = await scene();
    rmSync(join(env.SHELL, "../socat"));
    const expected = { code: "setup", message: expect.stringContaining("install bubblewrap socat") };
    expect(await failureOf(agent("claude").preflight({ sandbox: { network: false } }))).toMatchObject(expected);
    expect(await failureOf(agent("claude").generate(request()))).toMatchObject(expected);
    expect(server.requests).toEqual([]);
  });

  it.runIf(process.platform === "linux")("runs no command when its sandbox is broken", async () => {
    const { agent, request, env, dir } = await scene(inOrder({ shell: "touch ran" }, done));
    rmSync(join(env.SHELL, "../bwrap"));
    write(join(env.SHELL, ".."), { bwrap: "#!/bin/sh\necho 'bwrap: no user namespaces' >&2; exit 1" });
    expect((await failureOf(agent("claude").preflight({ sandbox: { network: false } }))).code).toBe("setup");
    await Promise.allSettled([agent("claude").generate(request())]);
    expect(existsSync(join(dir, "ran"))).toBe(false);
  });
});
