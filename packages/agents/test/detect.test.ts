import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { codexModels } from "../src/codex/catalogue.js";
import { detectAgents, waysToGetAgents } from "../src/index.js";
import { describeWith, scene, write } from "./harness.js";

const ids = ({ agents }) => Object.values(agents).map(({ id }) => id);
const noKeys = { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined, CODEX_API_KEY: undefined };

describe("without CLIs", () => {
  it("uses the keys and servers of the given environment only", async () => {
    const { env, server, request } = await scene();
    const PATH = dirname(env.SHELL);
    expect(await detectAgents({ env: { PATH } })).toBeNull();
    expect(waysToGetAgents).toMatch(/claude auth login[\s\S]*codex login[\s\S]*ANTHROPIC_API_KEY/);

    const found = await detectAgents({ env: { ...env, PATH, OPENAI_API_KEY: "given" } });
    expect([found.source, new Set(ids(found)).size, server.requests]).toEqual([
      "ANTHROPIC_API_KEY and OPENAI_API_KEY",
      4,
      [],
    ]);
    for (const agent of Object.values(found.agents)) await agent.generate(request());
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      "Bearer given",
      undefined,
      "Bearer given",
    ]);
  });

  it("keeps the roles of a pair apart in an unfamiliar catalogue", () => {
    const catalogue = ["hidden", "b", "a"].map((slug, index) => ({
      slug,
      priority: index,
      visibility: index ? "list" : "hide",
    }));
    expect(codexModels(catalogue)).toEqual({ sol: "b", fable: "a", terra: "a", luna: "b" });
  });
});

describeWith("claude")("with Claude Code", () => {
  describeWith("codex")("and Codex", () => {
    it("splits each pair of roles between them, without a model call", async () => {
      const { server, request } = await scene();
      const found = await detectAgents({ env: process.env });
      expect([found.source, server.requests]).toEqual(["Claude Code and Codex", []]);
      expect(ids(found)).toEqual(["claude-code:opus", "codex:gpt-6.2-astra", "claude-code:sonnet", "codex:gpt-6-luna"]);
      expect((await found.agents.luna.generate(request())).output).toEqual({ answer: "done" });
    });

    it("gives each role a model that Claude Code knows", async () => {
      const { env, server, request } = await scene();
      const found = await detectAgents({ env: { ...env, ...noKeys, ANTHROPIC_API_KEY: "dummy" } });
      for (const agent of Object.values(found.agents)) await agent.generate(request());
      expect(server.requests.map(({ model }) => /^claude-([a-z]+)-\d/.exec(model)[1])).toEqual([
        "opus",
        "fable",
        "sonnet",
        "haiku",
      ]);
    });

    it("passes over a CLI that is not logged in, or does not start", async () => {
      const { env } = await scene();
      expect(await detectAgents({ env: { ...env, ...noKeys } })).toBeNull();
      const found = await detectAgents({ env: { ...env, ...noKeys, CODEX_API_KEY: "dummy" } });
      expect([found.source, new Set(ids(found)).size]).toEqual(["Codex", 4]);
      write(dirname(env.SHELL), { claude: "#!/bin/sh\nexit 1", codex: "#!/bin/sh\nexit 1" });
      expect((await detectAgents({ env: { ...env, PATH: dirname(env.SHELL) } })).source).toMatch(/^ANTHROPIC_API_KEY/);
    });

    it.runIf(process.platform === "linux")("prefers what can be confined", async () => {
      const { env } = await scene();
      rmSync(join(env.SHELL, "../socat"));
      expect((await detectAgents({ env })).source).toBe("Codex");
    });
  });
});
