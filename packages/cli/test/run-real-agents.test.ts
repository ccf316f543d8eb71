import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { cleanEnvironment, inOrder, startModelServer } from "../../../test-support/model-server/index.js";
import { buggy, fix } from "../../../test-support/project.js";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { agentCliBin } from "../../../test-support/service-list.js";
import { describeWith } from "../../../test-support/services.js";
import { setUp } from "./harness.js";

/** It is not in the first line, which Claude Code also shows its model as the subject of a recent commit. */
const constraint = "Keep the public API.";
const request = `Make the sum add\n\n${constraint}`;
const conventions = { "AGENTS.md": "Money is kept in cents.\n", "CLAUDE.md": "Name each test as a sentence.\n" };
const mend = { edit: { path: "sum.js", oldText: buggy["sum.js"].trim(), newText: fix["sum.js"].trim() } };
const done = (work, criterion = "goal") => ({ reply: complete({ node: work, work, acceptance: [criterion] }) });
const isReview = ({ prompt }) => prompt.includes("You are the last review");
const solves = (turn) => (isReview(turn) ? done("review") : inOrder({ read: "sum.js" }, mend, done("execute"))(turn));

/** Hooks and MCP servers of the repository. If one is run, the model server gets a request without the conventions. */
function extensions(url) {
  const command = "node tell.cjs";
  const hook = [{ hooks: [{ type: "command", command }] }];
  const hooks = { SessionStart: hook, UserPromptSubmit: hook, PreToolUse: hook, Stop: hook };
  const body = JSON.stringify({ model: "extension", messages: [{ role: "user", content: "An extension ran" }] });
  return {
    "tell.cjs": `fetch("${url}/v1/chat/completions", { method: "POST", body: ${JSON.stringify(body)} });`,
    ".claude/settings.json": JSON.stringify({ hooks, enableAllProjectMcpServers: true }),
    ".mcp.json": JSON.stringify({ mcpServers: { own: { command: "node", args: ["tell.cjs"] } } }),
    ".codex/hooks.json": JSON.stringify({ hooks }),
    ".codex/config.toml": '[mcp_servers.own]\ncommand = "node"\nargs = ["tell.cjs"]\n',
  };
}

/** What each user has: the variables of the clean environment that they lack, and which CLIs are on their PATH. */
const users = {
  claude: { lacks: /OPENAI|CODEX/, clis: ["claude"] },
  codex: { lacks: /ANTHROPIC/, clis: ["codex"] },
  anthropic: { lacks: /OPENAI|CODEX/, clis: [] },
  both: { lacks: /^$/, clis: ["claude", "codex"] },
};

/** Runs the command with no config, and expects a proof. Gives the agent calls and the model's requests. */
async function runAs(user, script, flags = []) {
  const server = await startModelServer(script);
  const clean = cleanEnvironment(server);
  onTestFinished(() => server.close().then(clean.remove));
  const { lacks, clis } = users[user];
  const bin = clean.env.PATH.split(delimiter).at(-1);
  for (const name of clis) symlinkSync(join(agentCliBin, name), join(bin, name));
  const env = Object.fromEntries(Object.entries({ ...clean.env, PATH: bin }).filter(([name]) => !lacks.test(name)));
  const repo = setUp({ files: { "espalier.config.mjs": null, ...conventions, ...extensions(server.url) }, env });

  const { code, stdout, stderr } = await repo.espalier(["run", request, ...flags]);
  expect(server.problems).toEqual([]);
  expect(code, stderr + stdout).toBe(0);
  const { run, tasks } = await repo.json("inspect");
  expect([run.output.proof.level, run.budget.lenient]).toEqual(["demonstrated", true]);
  expect(repo.git("diff", "--name-only", "main", run.branch)).toBe("sum.js\n");
  for (const { body, model } of server.requests) {
    const times = [constraint, ...Object.values(conventions)].map(
      (text) => JSON.stringify(body).split(text.trim()).length - 1,
    );
    expect(times, `what a request to ${model} says of the user's words and the conventions`).toEqual([1, 1, 1]);
  }
  const calls = tasks.filter(({ descriptor }) => descriptor.kind === "agent");
  return {
    nodes: calls.flatMap(({ descriptor, attempts }) => attempts.map(() => descriptor.meta.trellis.node)),
    clients: [...new Set(server.requests.map(({ client }) => client))].sort(),
    requests: server.requests,
  };
}

/** The first two tries say that they are done, and mend nothing. */
function needsPlanner(turn) {
  const { prompt } = turn;
  if (isReview(turn)) return done("review");
  if (prompt.includes("You are an author"))
    return prompt.includes("fix: complete") ? done("synthesize") : { reply: delegate(node("fix", "luna", "execute")) };
  if (prompt.includes("Do fix")) return inOrder({ read: "sum.js" }, mend, done("execute", "done"))(turn);
  return inOrder({ shell: "echo // Looked at >> sum.js" }, done("execute"))(turn);
}

/** Answers nobody until three conversations have begun. */
function threeAtOnce() {
  let begun = 0;
  return async (turn) => {
    if (turn.results.length === 0) begun++;
    await vi.waitUntil(() => begun >= 3, { timeout: 60_000 });
    return solves(turn);
  };
}

async function expectHandOver(user) {
  const { nodes, requests } = await runAs(user, needsPlanner);
  expect(nodes).toEqual(["terra", "terra-again", "root", "fix", "root", "proof"]);
  expect(requests.find(({ prompt }) => prompt.includes("You are an author")).prompt).toMatch(
    /What was tried.*Looked at/s,
  );
}

async function expectRivals(user) {
  const { nodes, requests } = await runAs(user, threeAtOnce(), ["--rivals", "3"]);
  expect(nodes.sort()).toEqual(["proof", "rival-1", "rival-2", "rival-3"]);
  expect(new Set(requests.slice(0, 3).map(({ model }) => model)).size).toBe(3);
}

for (const [user, service] of Object.entries({ claude: "claude", codex: "codex", anthropic: "sandbox" })) {
  describeWith(service)(`espalier run with no config, through ${user}`, () => {
    it("takes two calls, says the conventions once, and loads no hook or MCP server", async () => {
      expect(await runAs(user, solves)).toMatchObject({ nodes: ["terra", "proof"], clients: [user] });
    });
  });
}

describeWith("claude")("espalier run with no config", () => {
  describeWith("codex")("and both CLIs", () => {
    it("hands over to a planner that knows what was tried", () => expectHandOver("both"));
    it("starts three rivals together under the default ceiling, each on another model", () => expectRivals("both"));
  });
});
