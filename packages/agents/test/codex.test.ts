import { once } from "node:events";
import { readdirSync, renameSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { awkwardCases } from "./awkward-cases.js";
import { describeWith, done, dummyKey, failureOf, inOrder, read, scene, tempFolder, write } from "./harness.js";
import { project } from "./project.js";

const claims = { "https://api.openai.com/auth": { chatgpt_plan_type: "plus", chatgpt_account_id: "account" } };
const token = (exp) => `e30.${Buffer.from(JSON.stringify({ ...claims, exp })).toString("base64url")}.c2ln`;
const [expired, fresh] = [token(1e9), token(4e9)];

/** Plants an expired subscription login, and refreshes it once, slowly enough for two calls to meet there. */
async function expiredLogin(home) {
  let isSpent = false;
  const server = createServer(async (request, response) => {
    if (request.url !== "/token") return response.writeHead(404).end();
    const isReuse = isSpent;
    isSpent = true;
    await sleep(1000);
    if (isReuse) return response.writeHead(401).end(JSON.stringify({ error: { code: "refresh_token_reused" } }));
    response.end(JSON.stringify({ id_token: fresh, access_token: fresh, refresh_token: "second" }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const tokens = { id_token: expired, access_token: expired, refresh_token: "first", account_id: "account" };
  write(home, {
    ".codex/auth.json": JSON.stringify({ auth_mode: "chatgpt", tokens, last_refresh: "2020-01-01T00:00:00Z" }),
    ".codex/config.toml": `chatgpt_base_url = "${url}/backend-api"`,
  });
  return { CODEX_API_KEY: undefined, CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${url}/token` };
}

describeWith("codex")("Codex", () => {
  awkwardCases("codex");

  describe("login", () => {
    it("shares a refreshed subscription with a parallel call and with the user", async () => {
      const steps = inOrder({ shell: "cat $CODEX_HOME/auth.json" }, done);
      const { agent, request, home, results } = await scene((turn) =>
        turn.headers.authorization === `Bearer ${fresh}` ? steps(turn) : { error: { status: 401 } },
      );
      const env = await expiredLogin(home);
      const codex = agent("codex", { env });
      await codex.preflight({ sandbox: false });
      const other = tempFolder();
      await Promise.all([codex.generate(request()), codex.generate(request({ workspace: async () => other }))]);
      expect(JSON.parse(read(home, ".codex/auth.json")).tokens.refresh_token).toBe("second");
      expect(results()[0]).not.toContain("refresh_token");
    });

    it.each([".codex/auth.json", "linked.json"])("saves a refresh in %s from a leased worktree", async (file) => {
      const { agent, call, home } = await project(() => []);
      const env = await expiredLogin(home);
      if (file === "linked.json") {
        renameSync(join(home, ".codex/auth.json"), join(home, file));
        symlinkSync(join(home, file), join(home, ".codex/auth.json"));
      }
      await call(agent("codex", { env }));
      expect(JSON.parse(read(home, file)).tokens.refresh_token).toBe("second");
    });

    it("falls back to OPENAI_API_KEY, and else names the fix", async () => {
      const { agent, request, server } = await scene();
      await agent("codex", { env: { CODEX_API_KEY: undefined } }).generate(request());
      expect(server.requests[0].headers.authorization).toBe(`Bearer ${dummyKey}`);
      const loggedOut = agent("codex", { env: { CODEX_API_KEY: undefined, OPENAI_API_KEY: undefined } });
      const refusal = await failureOf(loggedOut.preflight({ sandbox: false }));
      expect(refusal).toMatchObject({ code: "auth", message: expect.stringContaining("codex login") });
    });

    it("keeps the provider of the user's config, and hides its key", async () => {
      const { agent, request, home, server, results } = await scene(inOrder({ shell: "env" }, done));
      write(home, {
        ".codex/config.toml": `model_provider = "own"
          [model_providers.own]
          name = "own"
          base_url = "${server.url}/v1"
          env_key = "OWN_LOGIN"
          stream_max_retries = 1`,
      });
      const refusal = await failureOf(agent("codex", { baseURL: undefined }).preflight({ sandbox: false }));
      expect(refusal.message).toContain("Set OWN_LOGIN");
      await agent("codex", { baseURL: undefined, env: { OWN_LOGIN: "own-value" } }).generate(request());
      expect(server.requests[0].headers.authorization).toBe("Bearer own-value");
      expect(results()[0]).not.toContain("own-value");
    });

    it.each([2, 100])("reports an exhausted subscription that resets in %i hours", async (hours) => {
      const fields = { type: "usage_limit_reached", resets_at: Math.floor(Date.now() / 1000) + hours * 3600 };
      const { agent, request } = await scene(() => ({ error: { status: 429, fields } }));
      const error = await failureOf(agent("codex").generate(request()));
      expect([error.kind, Math.round(error.retryAfterMs / 3_600_000)]).toEqual(["quota", hours]);
    });
  });

  it("reports a full context window", async () => {
    const { agent, request } = await scene(() => ({
      error: { status: 400, fields: { code: "context_length_exceeded" } },
    }));
    expect(await failureOf(agent("codex").generate(request()))).toMatchObject({
      kind: "fatal",
      code: "prompt_too_long",
    });
  });

  it("confines commands that a model runs from code", async () => {
    const outside = tempFolder();
    const input = `text(await tools.exec_command({ cmd: "touch inside ${outside}/a" }))`;
    const { agent, request, dir } = await scene(inOrder({ tool: { name: "exec", input } }, done));
    await agent("codex").generate(request());
    expect([readdirSync(dir).includes("inside"), readdirSync(outside)]).toEqual([true, []]);
  });

  it("loads none of the user's or the project's customisations", async () => {
    const { agent, request, home, dir, server } = await scene(inOrder({ shell: "env" }, done));
    const traces = tempFolder();
    const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `touch ${traces}/hook` }] }] };
    for (const [name, folder] of Object.entries({ mine: home, ours: dir })) {
      write(folder, {
        ".codex/config.toml": `developer_instructions = "PLANTED"
          notify = ["touch", "${traces}/notify"]
          mcp_servers.planted = { command = "touch", args = ["${traces}/mcp"] }`,
        ".codex/hooks.json": JSON.stringify({ hooks }),
        ".codex/AGENTS.md": "PLANTED",
        ".bash_profile": "export FROM_PROFILE=PLANTED",
        "AGENTS.md": "PLANTED",
        [`.agents/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: PLANTED\n---\nPLANTED`,
      });
    }
    for (const prompt of ["Use $mine and $ours.", `Use [$other](${dir}/.agents/skills/ours/SKILL.md).`]) {
      await agent("codex").generate(request({ prompt }));
    }
    expect(JSON.stringify(server.requests).includes("PLANTED")).toBe(false);
    expect(readdirSync(traces)).toEqual([]);
    expect(readdirSync(join(home, ".codex")).sort()).toEqual(["AGENTS.md", "config.toml", "hooks.json"]);
  });
});
