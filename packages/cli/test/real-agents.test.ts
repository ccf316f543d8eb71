import { expect, it, onTestFinished } from "vitest";
import { createTeam } from "../../../test-support/cluster/team.js";
import { cleanEnvironment, inOrder, startModelServer } from "../../../test-support/model-server/index.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { buggy, fix } from "../../../test-support/project.js";
import { complete, delegate, node, sequence } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { mainJob, setUp } from "./harness.js";

const program = sequence(node("fix", "luna", "execute"), node("review", "terra", "review", { inputs: ["fix"] }));
const done = (work, criterion) => ({ reply: complete({ node: work, work, acceptance: [criterion] }) });

/** Passes only if the prompt holds the diff and the agent's own tool finds the result in its folder. */
function lastReview({ prompt, results }) {
  if (results.length === 0) return { read: "sum.js" };
  const seen = prompt.includes(`+${fix["sum.js"].trim()}`) && results[0].includes("a + b");
  const verdict = seen ? { summary: "The sum adds" } : { verdict: "fail", findings: ["sum.js does not add"] };
  return { reply: complete({ node: "proof", work: "review", acceptance: ["goal"] }, verdict) };
}

/** The model knows only its prompt and its tools' results. The edit is made by the agent's own tool. */
function model(turn) {
  if (turn.prompt.includes("You are the last review")) return lastReview(turn);
  if (turn.prompt.includes("Your work is execute")) {
    const edit = { path: "sum.js", oldText: buggy["sum.js"].trim(), newText: fix["sum.js"].trim() };
    return inOrder({ read: "sum.js" }, { edit }, done("execute", "done"))(turn);
  }
  if (turn.prompt.includes("Your work is review")) {
    if (turn.results.length === 0) return { shell: "npm test && echo $((6 * 7))" };
    return JSON.stringify(turn.results).includes("42") ? done("review", "done") : { text: "The tests fail" };
  }
  return turn.prompt.includes("review: complete, verdict pass")
    ? done("synthesize", "goal")
    : { reply: delegate(program) };
}

async function startModel(script = model) {
  const server = await startModelServer(script);
  const clean = cleanEnvironment(server);
  onTestFinished(async () => {
    await server.close();
    clean.remove();
  });
  return { server, clean };
}

async function runJob(configFor) {
  const { server, clean } = await startModel();
  const repo = setUp({ files: { "espalier.config.mjs": configFor(clean) }, env: clean.env });
  const { code, stdout, stderr } = await repo.espalier(mainJob);
  expect(server.problems).toEqual([]);
  expect(code, stderr + stdout).toBe(0);
  expect(repo.git("diff", "--name-only", "main", "espalier/one")).toBe("sum.js\n");
  expect(repo.git("show", "espalier/one:sum.js")).toBe(fix["sum.js"]);
  expect(repo.git("status", "--porcelain", "--ignored")).toBe("");
  const { run, tasks } = await repo.json("inspect", "one");
  expect(run.spend.outputTokens).toBeGreaterThan(0);
  const calls = tasks.filter((task) => task.descriptor.kind === "agent");
  expect(calls.map(({ attempts }) => attempts.length)).toEqual([1, 1, 1, 1, 1]);
  expect(run.output.proof).toMatchObject({ level: "demonstrated", review: { passed: true, summary: "The sum adds" } });
  return { server, stderr, tasks };
}

const configured = (client) => (clean) => {
  const { factory, options } = clean.adapter(client);
  return `import { ${factory} } from "@espalier/agents";
const agent = ${factory}(${JSON.stringify(options)});
export default { agents: { sol: agent, fable: agent, terra: agent, luna: agent } };`;
};

for (const [client, service] of Object.entries({
  claude: "claude",
  codex: "codex",
  anthropic: "sandbox",
  openaiCompatible: "sandbox",
})) {
  describeWith(service)(`the main job through ${client}, sandboxed`, () => {
    it("passes, within the prompt sizes", async () => {
      const { server, tasks } = await runJob(configured(client));
      const sent = (start) => {
        const { prompt } = tasks.flatMap((task) => task.attempts).find((attempt) => attempt.prompt?.includes(start));
        const { schema } = server.requests.find((request) => request.prompt.includes(start));
        expect(schema).toBeTypeOf("object");
        // The output of the baseline check is an input, not part of the protocol.
        return Buffer.byteLength(prompt.replace(/<agent_data>.*<\/agent_data>/s, "") + JSON.stringify(schema));
      };
      expect(sent("You are an author")).toBeLessThanOrEqual(8000);
      expect(sent("Your work is execute")).toBeLessThanOrEqual(3000);
    });

    it("fails on a review that reads a diff too large for its prompt, and objects to it", async () => {
      const table = `node -e "for (let n = 0; n < 7000; n++) console.log('row', n)" > table.txt`;
      const objection = (results) => ({
        verdict: "fail",
        findings: [`Nobody asked for ${/row 6999/.exec(results[0])}`],
      });
      const { server, clean } = await startModel((turn) => {
        const { prompt, results } = turn;
        if (prompt.includes("The proof does not hold")) return done("synthesize", "goal");
        if (prompt.includes("Your work is execute"))
          return inOrder({ shell: `${table} && sed -i 's/a - b/a + b/' sum.js` }, done("execute", "done"))(turn);
        if (!prompt.includes("You are the last review")) return model(turn);
        if (results.length === 0) return { taskTool: { name: "diff", input: { path: "table.txt", page: 1 } } };
        return { reply: complete({ node: "proof", work: "review", acceptance: ["goal"] }, objection(results)) };
      });
      const repo = setUp({ files: { "espalier.config.mjs": configured(client)(clean) }, env: clean.env });
      const { code, stdout } = await repo.espalier([...mainJob, "--json"]);
      expect(server.problems).toEqual([]);
      expect([code, JSON.parse(stdout).output.reasons]).toEqual([
        1,
        ["The review did not pass: Nobody asked for row 6999"],
      ]);
    });
  });
}

describeWith("claude")("with no config", () => {
  describeWith("codex")("and both CLIs installed", () => {
    it("the main job is shared between them", async () => {
      const { server, stderr } = await runJob(() => null);
      expect(stderr).toContain("Agents: Claude Code and Codex");
      expect(new Set(server.requests.map((request) => request.client))).toEqual(new Set(["claude", "codex"]));
    });

    describeWith("postgres")("only on a worker", () => {
      it("a user who has neither can run it there", { timeout: 240_000 }, async () => {
        const [{ server, clean }, postgres] = [await startModel(), await startPostgres()];
        const files = { ...buggy, "espalier.config.mjs": "export default {};" };
        const team = createTeam({ url: await postgres.createDatabase(), files });
        onTestFinished(() => team.close().then(postgres.stop), 60_000);
        await team.worker("a", [], clean.env);
        expect((await team.user.espalier([...mainJob, "--detach"])).code).toBe(0);
        expect((await team.user.espalier(["logs", "one", "--follow"])).stdout).toContain("run one succeeded");
        expect(team.remote("show", "espalier/one:sum.js")).toBe(fix["sum.js"].trim());
        expect(server.problems).toEqual([]);
        expect(new Set(server.requests.map((request) => request.client))).toEqual(new Set(["claude", "codex"]));
      });
    });
  });
});
