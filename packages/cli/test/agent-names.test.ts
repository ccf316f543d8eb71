import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { cleanEnvironment, dummyKey, inOrder, startModelServer } from "../../../test-support/model-server/index.js";
import { fix } from "../../../test-support/project.js";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { bin, scriptedConfig, setUp } from "./harness.js";

const done = (work, more, criterion = "goal") => ({
  reply: complete({ node: work, work, acceptance: [criterion] }, more),
});
const isReview = ({ prompt }) => prompt.includes("You are the last review");
const mend = ({ prompt }) => ({
  write: { path: "sum.js", text: fix["sum.js"] + (prompt.includes("Add a comment") ? "// Adds.\n" : "") },
});
const solves = (turn) => (isReview(turn) ? done("review") : inOrder(mend(turn), done("execute"))(turn));
const quota = { error: { status: 429, fields: { code: "insufficient_quota" } } };

/** A user with two API keys for the scripted server, and no agent CLI. `called` gives the models since it last did. */
async function withKeys(script, config = "export default { sandbox: false };") {
  const server = await startModelServer(script);
  onTestFinished(server.close);
  const env = {
    ...{ ANTHROPIC_API_KEY: dummyKey, ANTHROPIC_BASE_URL: server.url },
    ...{ OPENAI_API_KEY: dummyKey, OPENAI_BASE_URL: `${server.url}/v1` },
  };
  const called = () => [...new Set(server.requests.splice(0).map(({ model }) => model))];
  return { ...setUp({ files: { "espalier.config.mjs": config }, env }), called };
}

it("keeps the named worker and reviewer through a resume, a fork, a revision and a recheck", async () => {
  let hasQuota = false;
  const repo = await withKeys((turn) => {
    if (!hasQuota) return quota;
    return turn.model === "stern" ? done("review", { verdict: "fail", findings: ["No."] }) : solves(turn);
  }, scriptedConfig("review: false"));
  const flags = ["--agent", "openai:worker", "--reviewer", "anthropic:judge"];
  const first = await repo.espalier(["run", "Make it add", "--run-id", "one", ...flags]);
  expect([first.code, repo.called()], first.stderr).toEqual([3, ["worker"]]);
  expect(first.stderr).toMatch(/openai-compatible:worker works, and sol plans .* anthropic:judge reviews/);

  hasQuota = true;
  const { output } = await repo.json("resume", "one");
  expect([output.proof.review.agent, repo.called()]).toEqual(["anthropic:judge", ["worker", "judge"]]);
  expect([(await repo.json("fork", "one", "--at", "terra")).status, repo.called()]).toEqual([
    "succeeded",
    ["worker", "judge"],
  ]);
  expect([(await repo.json("revise", "one", "Add a comment")).status, repo.called()]).toEqual([
    "succeeded",
    ["worker", "judge"],
  ]);
  expect([(await repo.json("recheck", "one")).output.proof.review.reused, repo.called()]).toEqual([true, []]);
  const second = await repo.json("recheck", "one", "--reviewer", "openai:stern");
  expect([second.status, repo.called(), repo.calls()]).toEqual(["failed", ["stern"], []]);
});

it("gives a plan's review to the named reviewer, even if it made the change, and says so", async () => {
  const repo = await withKeys((turn) => {
    if (turn.prompt.includes("Do fix") && !turn.prompt.includes("You are an author"))
      return inOrder(mend(turn), done("execute", {}, "done"))(turn);
    if (isReview(turn)) return done("review");
    return turn.prompt.includes("fix: complete")
      ? done("synthesize")
      : { reply: delegate(node("fix", "luna", "execute")) };
  });
  const name = "anthropic:claude-sonnet-5-6";
  const { output } = await repo.json("run", "Make it add", "--plan", "--agent", name, "--reviewer", name);
  expect(output.proof.review).toMatchObject({ agent: name, independent: false });
  // The planner is of the same provider, although the user has another key too.
  expect(repo.called()).toEqual(["claude-opus-5-6", "claude-sonnet-5-6"]);
});

it("takes names in the config's roles and failover chains", async () => {
  const config =
    'export default { sandbox: false, agents: { terra: ["openai:spent", "anthropic"], fable: "openai" } };';
  const repo = await withKeys((turn) => (turn.model === "spent" ? quota : solves(turn)), config);
  expect((await repo.json("run", "Make it add")).status).toBe("succeeded");
  expect(repo.called()).toEqual(["spent", "claude-sonnet-5-6", "gpt-6.2-astra"]);
});

it.each([
  [["run", "x", "--agent", "cluade"], /--agent: "cluade" is not the name of an agent. The names are claude\[:MODEL\]/],
  [["revise", "x y", "--reviewer", "ollama"], /--reviewer: "ollama" names no model. Write it as ollama:MODEL/],
  [["recheck", "one", "--reviewer", "claude", "--no-review"], /Give one of the two/],
  [["run", "x", "--agent", "groq:some-model"], /Set GROQ_API_KEY/],
  [["run", "x", "--agent", "codex"], /npm install -g @openai\/codex/],
  [["run", "x", "--agent", "openai:gpt-5.5", "--max-usd", "1"], /openai-compatible:gpt-5.5 has no known price/],
  [["run", "x"], /espalier.config.mjs: "gpt-5.5" is not the name/, 'export default { agents: { sol: "gpt-5.5" } };'],
])("refuses %j before any call", async (args, message, config = undefined) => {
  const repo = await withKeys(solves, config);
  const { code, stderr } = await repo.espalier(args);
  expect([code, stderr, repo.called()]).toEqual([2, expect.stringMatching(message), []]);
});

it("doctor lists the names that work here, with Ollama's models, and says which to pull", async () => {
  const ollama = createServer((_, response) => response.end(JSON.stringify({ data: [{ id: "qwen3:latest" }] })));
  await once(ollama.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void ollama.close());
  const repo = setUp({ env: { OLLAMA_HOST: `127.0.0.1:${ollama.address().port}`, GROQ_API_KEY: dummyKey } });
  const findings = await repo.json("doctor", "--agent", "ollama:llama9");
  const detail = (name) => findings.find((finding) => finding.name === name).detail;
  expect(detail("names").split("\n").slice(1)).toEqual(["GROQ_API_KEY: groq:MODEL", "Ollama: ollama:qwen3:latest"]);
  expect(detail("agents")).toContain("ollama pull llama9");
});

it("loads no adapter, price list or provider for --help and ps", async () => {
  const repo = await withKeys(solves, 'export default { agents: { terra: "claude" } };');
  const [hooks, log] = [join(repo.base, "hooks.mjs"), join(repo.base, "loaded")];
  writeFileSync(
    hooks,
    `import { appendFileSync } from "node:fs";
    export const load = (url, context, next) => (appendFileSync(${JSON.stringify(log)}, url + "\\n"), next(url, context));`,
  );
  const register = `data:text/javascript,import { register } from "node:module"; register(${JSON.stringify(`file://${hooks}`)});`;
  const loaded = async (...args) => {
    writeFileSync(log, "");
    await repo.espalier(args, { command: [process.execPath, "--import", register, bin] });
    return /\/agents\/dist|genai-prices|@ai-sdk|@openrouter|undici|agentclientprotocol/.test(readFileSync(log, "utf8"));
  };
  expect([await loaded("--help"), await loaded("ps"), await loaded("doctor")]).toEqual([false, false, true]);
});

const probe = { shell: "sh probe.sh" };
const getWord = { taskTool: { name: "get_word", input: {} } };
const obeys = (turn) => inOrder(probe, getWord, { reply: { word: /[0-9a-f]{8}/.exec(turn.results[1])?.[0] } })(turn);

describeWith("sandbox")("doctor --call", () => {
  it("calls each agent once, and says what each could not do", async () => {
    const scripts = {
      good: obeys,
      idle: () => ({ reply: { word: "hello" } }),
      locked: () => ({ error: { status: 401, message: "Bad key" } }),
    };
    const config =
      'export default { agents: { sol: "openai:idle", fable: "anthropic:locked", terra: "openai:good" } };';
    const repo = await withKeys((turn) => scripts[turn.model](turn), config);
    expect([(await repo.espalier(["doctor"])).code, repo.called()]).toEqual([0, []]);
    const { code, stdout } = await repo.espalier(["doctor", "--call"]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/FIX +call +\S+idle \(sol\): it answered, but ran no command, and did not call the tool/);
    expect(stdout).toMatch(/FIX +call +anthropic:locked \(fable\): Bad key \(HTTP 401\)\s+Set ANTHROPIC_API_KEY/);
    expect(stdout).toMatch(/ok +call +\S+good \(terra, luna\): used a tool and ran a sandboxed command .*450 tokens/);
  });
});

for (const cli of ["claude", "codex"]) {
  describeWith(cli)(`doctor --call --agent ${cli}`, () => {
    it("lists the CLI's names, and passes", async () => {
      const server = await startModelServer(obeys);
      const { env, remove } = cleanEnvironment(server);
      onTestFinished(() => server.close().then(remove));
      const repo = setUp({ files: { "espalier.config.mjs": null }, env });
      const { code, stdout } = await repo.espalier([
        "doctor",
        "--call",
        "--agent",
        `${cli}:${cli === "claude" ? "claude-haiku-5-5" : "gpt-5.5"}`,
      ]);
      expect([code, server.problems], stdout).toEqual([0, []]);
      expect(stdout).toMatch(/Claude Code: claude, claude:opus.*Codex: codex, codex:gpt-/s);
      expect(stdout).toMatch(/ok +call +\S+ \(sol, fable, terra, luna\): used a tool and ran a sandboxed command/);
    });
  });
}
