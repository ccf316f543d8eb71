// What a user has set up for an agent CLI holds in Espalier's calls of it too.

import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { codexModels } from "../src/codex/catalogue.js";
import { claudeCode, codex } from "../src/index.js";
import {
  agentCliBin,
  describeWith,
  done,
  dummyKey,
  inOrder,
  logIn,
  read,
  scene,
  tempFolder,
  write,
} from "./harness.js";

const settings = (value) => ({ ".claude/settings.json": JSON.stringify(value) });

describeWith("claude")("Claude Code", () => {
  it("has the user's effort, models and betas, unless it is given an effort", async () => {
    const { request, home, server } = await scene();
    const call = (options) =>
      claudeCode({ model: "claude-opus-5-6", ...options }).generate(request({ sandbox: false }));
    await call();
    const env = { CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: "1" };
    write(home, settings({ effortLevel: "low", modelOverrides: { "claude-opus-5-6": "my-profile" }, env }));
    await call();
    vi.stubEnv("CLAUDE_CODE_EFFORT_LEVEL", "high");
    await call();
    await call({ effort: "xhigh" });
    const [plain, own] = server.requests.map(({ headers }) => headers["anthropic-beta"].split(",").length);
    expect(own).toBeLessThan(plain);
    expect(server.requests.slice(1).map(({ body }) => `${body.model} ${body.output_config.effort}`)).toEqual([
      "my-profile low",
      "my-profile high",
      "my-profile xhigh",
    ]);
  });

  /** A `claude` that notes its environment and settings, and takes the scripted server for Anthropic's own. */
  async function atAnthropic() {
    const [made, folder] = [await scene(), tempFolder()];
    const notes = `env > ${folder}/env\nfor file; do case $file in */settings.json) cp $file ${folder};; esac; done`;
    write(folder, {
      claude: `#!/bin/sh\n${notes}\nANTHROPIC_BASE_URL=${made.server.url} exec ${join(agentCliBin, "claude")} "$@"`,
    });
    vi.stubEnv("ANTHROPIC_BASE_URL", undefined);
    const billed = async (options) => {
      await claudeCode({ model: "haiku", command: join(folder, "claude"), ...options }).generate(
        made.request({ sandbox: false }),
      );
      const { headers } = made.server.requests.at(-1);
      return headers["x-api-key"] ?? headers.authorization;
    };
    return { ...made, folder, billed };
  }

  it("gets the certificates, clouds and proxies of the settings", async () => {
    const { home, folder, billed } = await atAnthropic();
    const env = { CLAUDE_CODE_CLIENT_KEY_PASSPHRASE: "phrase", AZURE_TENANT_ID: "tenant", no_proxy: "127.0.0.1" };
    write(home, settings({ proxyAuthHelper: "echo Basic x", env }));
    await billed();
    expect(read(folder, "env").split("\n")).toEqual(
      expect.arrayContaining(Object.entries(env).map((pair) => pair.join("="))),
    );
    expect(JSON.parse(read(folder, "settings.json")).proxyAuthHelper).toBe("echo Basic x");
  });

  it("bills a subscription, and not a key in the shell that the user did not choose for it", async () => {
    const { home, server, billed } = await atAnthropic();
    const [login, answer] = [
      "Bearer dummy-access",
      (name) =>
        write(home, { ".claude.json": JSON.stringify({ customApiKeyResponses: { [name]: [dummyKey.slice(-20)] } }) }),
    ];
    expect(await billed()).toBe(dummyKey);
    logIn(home);
    expect([await billed(), await billed({ env: { ANTHROPIC_API_KEY: "chosen" } })]).toEqual([login, "chosen"]);
    // The key is a gateway's, which must not get the subscription's token.
    expect(await billed({ env: { ANTHROPIC_BASE_URL: server.url } })).toBe(dummyKey);
    answer("approved");
    expect(await billed()).toBe(dummyKey);
    answer("rejected");
    expect(await billed({ env: { ANTHROPIC_BASE_URL: server.url } })).toBe(login);
  });
});

it("gives two aliases of one model one id", async () => {
  const { home } = await scene();
  vi.stubEnv("ANTHROPIC_DEFAULT_SONNET_MODEL", "glm-5");
  write(home, settings({ env: { ANTHROPIC_DEFAULT_HAIKU_MODEL: "glm-5" } }));
  expect(["sonnet", "haiku", "opus"].map((model) => claudeCode({ model }).id)).toEqual([
    "claude-code:glm-5",
    "claude-code:glm-5",
    "claude-code:opus",
  ]);
});

describeWith("codex")("Codex", () => {
  it("has the user's effort, unless it is given one", async () => {
    const { agent, request, home, server } = await scene();
    write(home, { ".codex/config.toml": 'model_reasoning_effort = "xhigh"' });
    for (const effort of [undefined, "medium"]) await agent("codex", { effort }).generate(request({ sandbox: false }));
    expect(server.requests.map(({ body }) => body.reasoning.effort)).toEqual(["xhigh", "medium"]);
  });

  it("gets its provider's variables under any name, also from its .env, and keeps them from commands", async () => {
    const { request, home, server, results } = await scene(inOrder({ shell: "env; cat ~/.codex/.env" }, done));
    const provider = `name = "p", base_url = "${server.url}/v1", env_key = "CODEX_PROXY", env_http_headers = { "x-team" = "TEAM" }`;
    write(home, {
      ".codex/config.toml": `model_provider = "p"\nmodel_providers.p = { ${provider} }`,
      ".codex/.env": '# Mine\nTEAM="from-the-file"\nOTHER=not-needed\n',
    });
    vi.stubEnv("CODEX_PROXY", "from-the-shell");
    const agent = codex({ model: "gpt-5.5" });
    await agent.preflight({ sandbox: { network: false } });
    await agent.generate(request());
    expect(server.requests[0].headers).toMatchObject({
      authorization: "Bearer from-the-shell",
      "x-team": "from-the-file",
    });
    expect([results()[0].includes("PATH="), /from-the|not-needed/.test(results()[0])]).toEqual([true, false]);
  });
});

it("gives Codex's default models their names on Bedrock", () => {
  const catalogue = ["gpt-9-astra", "gpt-9-sol"].map((slug) => ({ slug, visibility: "list" }));
  expect(codexModels(catalogue, { model_provider: "amazon-bedrock" })).toMatchObject({
    sol: "openai.gpt-9-astra",
    terra: "openai.gpt-9-sol",
  });
});
