import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import {
  cleanEnvironment,
  geminiVariables,
  inOrder,
  openCodeVariables,
  startModelServer,
} from "../../../test-support/model-server/index.js";
import { buggy, fix } from "../../../test-support/project.js";
import { complete } from "../../../test-support/replies.mjs";
import { agentCliBin } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { setUp } from "./harness.js";

const mend = { edit: { path: "sum.js", oldText: buggy["sum.js"].trim(), newText: fix["sum.js"].trim() } };
const done = (work) => ({ reply: complete({ node: work, work, acceptance: ["goal"] }) });
const solves = (turn) =>
  turn.prompt.includes("You are the last review")
    ? done("review")
    : inOrder(mend, { shell: "npm test" }, done("execute"))(turn);

const daily = { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId: "RequestsPerDay" }] };
const users = {
  gemini: {
    variables: (url) => ({ ...geminiVariables(url), GEMINI_MODEL: "gemini-2.5-pro" }),
    quota: { status: 429, fields: { details: [daily] } },
  },
  opencode: { variables: openCodeVariables, quota: { status: 429, fields: { type: "usage_limit_reached" } } },
};

/** A user who has this agent and no other, and no config. */
async function userOf(client, script) {
  const server = await startModelServer(script);
  const clean = cleanEnvironment(server);
  onTestFinished(() => server.close().then(clean.remove));
  const PATH = clean.env.PATH.split(delimiter).at(-1);
  symlinkSync(join(agentCliBin, client), join(PATH, client));
  const env = { PATH, HOME: clean.home, ...users[client].variables(server.url) };
  return { ...setUp({ files: { "espalier.config.mjs": null }, env }), server };
}

const tokensOf = ({ run: { spend } }) => [spend.inputTokens, spend.cachedInputTokens, spend.outputTokens];

for (const [client, { quota }] of Object.entries(users)) {
  describeWith(client)(`espalier run through ${client}`, () => {
    it("is detected, pauses on a quota, is cancelled in a command, and then proves its change", async () => {
      let script = () => ({ error: quota });
      const repo = await userOf(client, (turn) => script(turn));
      const paused = await repo.espalier(["run", "Make the sum add", "--run-id", "one"]);
      expect([paused.code, repo.server.requests.length], paused.stderr).toEqual([3, 1]);

      script = inOrder({ shell: "sleep 1000" });
      const resumed = repo.start(["resume", "one"]);
      await vi.waitUntil(() => resumed.seen.stderr.includes("shell sleep 1000"), { timeout: 90_000 });
      await repo.espalier(["cancel", "one"]);
      await resumed.done;
      const cancelled = await repo.json("inspect", "one");
      expect([cancelled.run.status, repo.server.requests.length]).toEqual(["cancelled", 2]);
      expect(tokensOf(cancelled)).toEqual([100, 40, 10]);

      script = solves;
      const { code, stderr } = await repo.espalier(["resume", "one"]);
      expect([code, repo.server.problems], stderr).toEqual([0, []]);
      const proved = await repo.json("inspect", "one");
      expect([proved.run.output.proof.level, repo.git("diff", "--name-only", "main", proved.run.branch)]).toEqual([
        "demonstrated",
        "sum.js\n",
      ]);
      expect(tokensOf(proved)).toEqual([500, 200, 50]);
      expect(proved.run.spend).toMatchObject({ usd: 0, unpricedCalls: 4, incompleteCalls: 1 });
    });

    it("sends no request that its budget cannot pay for", async () => {
      const repo = await userOf(client, () => ({ read: "sum.js", usage: { input: 300_000, cached: 0, output: 0 } }));
      const { stdout, stderr } = await repo.espalier([
        "run",
        "Make it add",
        "--agent",
        client,
        "--max-tokens",
        "1000000",
        "--json",
      ]);
      expect(JSON.parse(stdout).output.status, stderr).toBe("budget_exhausted");
      const [spent] = tokensOf(await repo.json("inspect"));
      expect([spent, spent <= 1e6]).toEqual([300_000 * repo.server.requests.length, true]);
    });
  });
}
